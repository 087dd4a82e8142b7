//! Work that may block, on threads that are kept for a while.

use std::io;
use std::sync::{Mutex, PoisonError, mpsc};
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::oneshot;

/// How long a thread waits for more work.
const IDLE: Duration = Duration::from_secs(2);

/// It is given a call that offers its thread for the next job.
type Job = Box<dyn FnOnce(&dyn Fn()) + Send>;

/// The way to each thread that waits, or has just given up waiting.
static WAITING: Mutex<Vec<(std::thread::ThreadId, mpsc::Sender<Job>)>> = Mutex::new(Vec::new());

/// Runs `work` on another thread, so that the event loop goes on meanwhile.
///
/// When no thread can be made, `work` runs in place. tokio's `spawn_blocking` would panic then,
/// just when a caller is trying to end the processes that have used up the limit.
/// Work that must never run in place uses `sandwire_transport::thread::run`, which fails instead.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let (sender, result) = oneshot::channel();
    let runtime = Handle::current();
    let job: Job = Box::new(move |offer_thread| {
        let _inside = runtime.enter();
        let value = work();
        offer_thread();
        _ = sender.send(value);
    });
    if let Err(job) = hand_over(job) {
        job(&|| {});
    }
    result.await.expect("the work does not panic")
}

fn hand_over(job: Job) -> Result<(), Job> {
    let waiting = WAITING.lock().unwrap_or_else(PoisonError::into_inner).pop();
    match waiting.map_or_else(start_thread, |(_, jobs)| Ok(jobs)) {
        Ok(jobs) => jobs.send(job).map_err(|refused| refused.0),
        Err(_) => Err(job),
    }
}

fn start_thread() -> io::Result<mpsc::Sender<Job>> {
    let (sender, jobs) = mpsc::channel::<Job>();
    let own_sender = sender.clone();
    std::thread::Builder::new().spawn(move || {
        let id = std::thread::current().id();
        let waiting = || WAITING.lock().unwrap_or_else(PoisonError::into_inner);
        loop {
            match jobs.recv_timeout(IDLE) {
                Ok(job) => job(&|| waiting().push((id, own_sender.clone()))),
                // If it is not listed, somebody has taken it and a job is on its way.
                Err(_) if waiting().extract_if(.., |(other, _)| *other == id).count() > 0 => return,
                Err(_) => {}
            }
        }
    })?;
    Ok(sender)
}

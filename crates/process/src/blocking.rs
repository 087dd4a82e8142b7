use std::sync::{Arc, Mutex};

use tokio::sync::oneshot;

/// Runs `work` on a thread of its own, so that the event loop goes on meanwhile.
///
/// When no thread can be made, `work` runs in place. tokio's `spawn_blocking` would panic then,
/// just when a caller is trying to end the processes that have used up the limit.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let (sender, result) = oneshot::channel();
    let task = Arc::new(Mutex::new(Some((work, sender))));
    let run = move || {
        let taken = task.lock().expect("nothing panics under this lock").take();
        if let Some((work, sender)) = taken {
            _ = sender.send(work());
        }
    };
    if std::thread::Builder::new().spawn(run.clone()).is_err() {
        run();
    }
    result.await.expect("the work does not panic")
}

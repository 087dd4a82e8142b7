//! Threads whose start can fail. tokio's `spawn_blocking` panics at a limit on processes, or waits
//! for a thread that may never be free.

use std::io;

use tokio::sync::oneshot;

/// The error for a thread or a process that could not be made, with its usual cause.
pub fn explain(what: &str, cause: io::Error) -> io::Error {
    if cause.kind() != io::ErrorKind::WouldBlock {
        return cause;
    }
    let message = format!("cannot start {what}: the limit on processes and threads is reached");
    io::Error::new(io::ErrorKind::QuotaExceeded, message)
}

/// Runs `work` on a new thread.
pub fn spawn<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<std::thread::JoinHandle<T>> {
    std::thread::Builder::new().spawn(work).map_err(|cause| explain("a thread", cause))
}

/// Runs `work` on a new thread, and waits for its result. Dropping the future does not stop it.
pub async fn run<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> io::Result<T> {
    let (sender, result) = oneshot::channel();
    spawn(move || _ = sender.send(work()))?;
    result.await.map_err(|_| io::Error::other("a thread has panicked"))
}

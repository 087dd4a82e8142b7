//! The thread on which all operations run.

use std::sync::{Mutex, OnceLock, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use pyo3::exceptions::{PyRuntimeError, PySystemExit};
use pyo3::prelude::*;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// How long the interpreter's exit waits for cancelled jobs to be stopped.
const EXIT_GRACE: Duration = Duration::from_secs(2);

static RUNTIME: OnceLock<Runtime> = OnceLock::new();

/// What a call or a handle belongs to, and ends with: a sandbox until it is closed, or the interpreter.
pub(crate) type Scope = CancellationToken;

pub(crate) struct Runtime {
    pub(crate) handle: Handle,
    /// Tasks that have something to do after they are cancelled.
    pub(crate) cleanups: TaskTracker,
    /// Cancelled when the interpreter exits.
    pub(crate) exiting: Scope,
    process: u32,
    thread: Mutex<Option<JoinHandle<()>>>,
}

/// The runtime, which is started at the first call.
pub(crate) fn runtime() -> PyResult<&'static Runtime> {
    static STARTING: Mutex<()> = Mutex::new(());
    if RUNTIME.get().is_none() {
        let _starting = STARTING.lock().unwrap_or_else(PoisonError::into_inner);
        if RUNTIME.get().is_none() {
            _ = RUNTIME.set(Runtime::start()?);
        }
    }
    match RUNTIME.get() {
        _ if is_forked() => Err(PyRuntimeError::new_err(
            "sandwire cannot be used after fork, because its thread and its connections belong to \
             the parent; start this process with multiprocessing's \"spawn\" or \"forkserver\"",
        )),
        Some(runtime) if !runtime.exiting.is_cancelled() => Ok(runtime),
        _ => Err(exiting()),
    }
}

/// A daemon thread that is still at work ends without a traceback.
fn exiting() -> PyErr {
    PySystemExit::new_err("sandwire cannot be used while the interpreter exits")
}

fn is_forked() -> bool {
    RUNTIME.get().is_some_and(|runtime| runtime.process != std::process::id())
}

impl Runtime {
    fn start() -> std::io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let handle = runtime.handle().clone();
        let cleanups = TaskTracker::new();
        let exiting = CancellationToken::new();
        let until_exit = {
            let cleanups = cleanups.clone();
            let exiting = exiting.clone();
            async move {
                exiting.cancelled().await;
                cleanups.close();
                _ = tokio::time::timeout(EXIT_GRACE, cleanups.wait()).await;
            }
        };
        let thread = sandwire::transport::thread::spawn(move || {
            runtime.block_on(until_exit);
            // Dropping the tasks ends the commands that they run.
            runtime.shutdown_background();
        })?;
        let thread = Mutex::new(Some(thread));
        Ok(Self { handle, cleanups, exiting, process: std::process::id(), thread })
    }
}

/// Ends all operations and the thread. The package calls it when the interpreter exits.
#[pyfunction]
pub(crate) fn shutdown(py: Python) {
    let Some(runtime) = RUNTIME.get().filter(|_| !is_forked()) else { return };
    runtime.exiting.cancel();
    if let Some(thread) = runtime.thread.lock().unwrap_or_else(PoisonError::into_inner).take() {
        py.detach(|| _ = thread.join());
    }
}

/// A value of the runtime's that Python holds.
///
/// It cannot be reached after a fork, where its locks may be held for ever. Nor is it dropped there,
/// which would close the parent's connections.
pub(crate) struct Owned<T>(Option<T>);

impl<T> Owned<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(Some(value))
    }

    pub(crate) fn get(&self) -> PyResult<&T> {
        runtime()?;
        self.0.as_ref().ok_or_else(exiting)
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        if is_forked() {
            std::mem::forget(self.0.take());
        } else {
            let _context = RUNTIME.get().map(|runtime| runtime.handle.enter());
            self.0 = None;
        }
    }
}

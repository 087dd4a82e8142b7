//! A call that is under way, and the two ways to wait for it.

use std::io::{Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::failure::Failure;
use crate::runtime::{Owned, Scope, runtime};
use crate::values::{Deferred, Value, defer};

/// How often a thread that waits lets Python handle a signal, such as Ctrl-C.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(20);

/// Dropping it cancels the call.
#[pyclass(frozen)]
pub(crate) struct Operation(Owned<Handle>);

struct Handle {
    slot: Arc<Slot>,
    cancellation: DropGuard,
}

#[derive(Default)]
struct Slot {
    state: Mutex<State>,
    finished: Condvar,
}

#[derive(Default)]
struct State {
    is_finished: bool,
    /// Absent after the end if the task was cancelled, or once it has been taken.
    outcome: Option<Deferred>,
    /// Whom to tell of the end, and under which number.
    listener: Option<(Arc<Mailbox>, u64)>,
}

impl Slot {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Wakes whoever waits, however the task ends.
struct Completion(Arc<Slot>);

impl Drop for Completion {
    fn drop(&mut self) {
        let listener = {
            let mut state = self.0.state();
            state.is_finished = true;
            state.listener.take()
        };
        match listener {
            Some((mailbox, number)) => mailbox.post(number),
            None => self.0.finished.notify_all(),
        }
    }
}

impl Operation {
    /// Cancelling drops `work`.
    pub(crate) fn start<T: Value>(
        scope: &Scope,
        work: impl Future<Output = Result<T, Failure>> + Send + 'static,
    ) -> PyResult<Self> {
        Self::spawn(scope, |token| async move { token.run_until_cancelled(work).await.map(defer) })
    }

    /// Cancelling only tells `work`, which then cleans up. The interpreter's exit waits for that.
    pub(crate) fn start_with_cleanup<T: Value, F>(
        scope: &Scope,
        work: impl FnOnce(CancellationToken) -> F,
    ) -> PyResult<Self>
    where
        F: Future<Output = Result<T, Failure>> + Send + 'static,
    {
        let cleanups = &runtime()?.cleanups;
        Self::spawn(scope, |token| {
            let work = work(token);
            cleanups.track_future(async move { Some(defer(work.await)) })
        })
    }

    fn spawn<F>(scope: &Scope, work: impl FnOnce(CancellationToken) -> F) -> PyResult<Self>
    where
        F: Future<Output = Option<Deferred>> + Send + 'static,
    {
        let runtime = runtime()?;
        let token = scope.child_token();
        let slot = Arc::<Slot>::default();
        let completion = Completion(slot.clone());
        let work = Box::pin(work(token.clone()));
        let cancelled = token.clone();
        runtime.handle.spawn(async move {
            let completion = completion;
            let outcome = work.await;
            let mut state = completion.0.state();
            state.outcome = outcome.filter(|_| !cancelled.is_cancelled());
        });
        Ok(Self(Owned::new(Handle { slot, cancellation: token.drop_guard() })))
    }
}

#[pymethods]
impl Operation {
    /// Blocks without the GIL, and returns the result. An exception from a signal cancels the call.
    fn wait(&self, py: Python) -> PyResult<Py<PyAny>> {
        let slot = &self.0.get()?.slot;
        let has_finished = || {
            let waited = slot
                .finished
                .wait_timeout_while(slot.state(), SIGNAL_INTERVAL, |it| !it.is_finished);
            waited.unwrap_or_else(PoisonError::into_inner).0.is_finished
        };
        while !py.detach(has_finished) {
            py.check_signals().inspect_err(|_| self.cancel())?;
        }
        self.result(py)
    }

    /// Has `notifier` give `number` once the call has ended.
    fn notify(&self, notifier: &Notifier, number: u64) -> PyResult<()> {
        let mut state = self.0.get()?.slot.state();
        if state.is_finished {
            notifier.0.post(number);
        } else {
            state.listener = Some((notifier.0.clone(), number));
        }
        Ok(())
    }

    /// The result of a call that has ended.
    fn result(&self, py: Python) -> PyResult<Py<PyAny>> {
        let handle = self.0.get()?;
        let outcome = handle.slot.state().outcome.take();
        match outcome {
            Some(outcome) => outcome(py),
            None if handle.cancellation.token().is_cancelled() => Err(Failure::Closed.into()),
            None => Err(PyRuntimeError::new_err("the call has ended without a result")),
        }
    }

    fn cancel(&self) {
        if let Ok(handle) = self.0.get() {
            handle.cancellation.token().cancel();
            // A result that nobody will take may stand for a command, which ends with it.
            handle.slot.state().outcome = None;
        }
    }
}

/// Tells an event loop which operations have ended. Its descriptor is readable while any have.
#[pyclass(frozen)]
pub(crate) struct Notifier(Arc<Mailbox>);

struct Mailbox {
    numbers: Mutex<Vec<u64>>,
    sender: UnixStream,
    receiver: UnixStream,
}

impl Mailbox {
    fn numbers(&self) -> MutexGuard<'_, Vec<u64>> {
        self.numbers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn post(&self, number: u64) {
        let is_first = {
            let mut numbers = self.numbers();
            numbers.push(number);
            numbers.len() == 1
        };
        if is_first {
            _ = (&self.sender).write(&[0]);
        }
    }
}

#[pymethods]
impl Notifier {
    #[new]
    fn new() -> PyResult<Self> {
        let (sender, receiver) = UnixStream::pair()?;
        receiver.set_nonblocking(true)?;
        Ok(Self(Arc::new(Mailbox { numbers: Mutex::default(), sender, receiver })))
    }

    fn fileno(&self) -> RawFd {
        self.0.receiver.as_raw_fd()
    }

    fn take(&self) -> PyResult<Vec<u64>> {
        runtime()?;
        _ = (&self.0.receiver).read(&mut [0; 16]);
        Ok(std::mem::take(&mut self.0.numbers()))
    }
}

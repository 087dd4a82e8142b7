//! A stream that Python reads.
//!
//! Waiting and taking are two steps, so that a wait that is cancelled loses no item.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures::{Stream, StreamExt};
use pyo3::prelude::*;
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

use crate::failure::Failure;
use crate::operation::Operation;
use crate::runtime::{Owned, Scope, runtime};
use crate::values::{Deferred, Seconds, Value, defer, within};

/// An item is a piece of output or a batch of findings. When so many wait, the stream waits too.
const ITEMS_AHEAD: usize = 4;

#[pyclass(frozen)]
pub(crate) struct Feed(Owned<(Arc<Queue>, AbortOnDropHandle<()>)>);

#[derive(Default)]
struct Queue {
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    items: VecDeque<Deferred>,
    has_ended: bool,
}

impl Queue {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.state());
        self.changed.notify_waiters();
        result
    }

    async fn until(&self, holds: impl Fn(&State) -> bool) {
        loop {
            let changed = self.changed.notified();
            if holds(&self.state()) {
                return;
            }
            changed.await;
        }
    }

    async fn fill(&self, stream: impl Stream<Item = Result<impl Value, Failure>>) {
        let mut stream = std::pin::pin!(stream);
        while let Some(item) = stream.next().await {
            let is_failure = item.is_err();
            self.change(|state| state.items.push_back(defer(item)));
            if is_failure {
                break;
            }
            self.until(|state| state.items.len() < ITEMS_AHEAD).await;
        }
    }
}

impl Feed {
    /// The feed ends after the stream's first error.
    pub(crate) fn of<T: Value>(
        scope: &Scope,
        stream: impl Stream<Item = Result<T, Failure>> + Send + 'static,
    ) -> PyResult<Self> {
        let queue = Arc::<Queue>::default();
        let filled = queue.clone();
        let scope = scope.clone();
        let task = runtime()?.handle.spawn(async move {
            if scope.run_until_cancelled(filled.fill(stream)).await.is_none() {
                filled.change(|state| state.items.push_back(defer(Err::<(), _>(Failure::Closed))));
            }
            filled.change(|state| state.has_ended = true);
        });
        Ok(Self(Owned::new((queue, AbortOnDropHandle::new(task)))))
    }
}

/// A stream as the result of an operation. It becomes a [`Feed`] when Python takes it.
pub(crate) struct Streaming<S>(pub(crate) Scope, pub(crate) S);

impl<'py, T: Value, S> IntoPyObject<'py> for Streaming<S>
where
    S: Stream<Item = Result<T, Failure>> + Send + 'static,
{
    type Target = Feed;
    type Output = Bound<'py, Feed>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        Bound::new(py, Feed::of(&self.0, self.1)?)
    }
}

#[pymethods]
impl Feed {
    /// The next item if it has come, and else `None`.
    fn take(&self, py: Python) -> PyResult<Option<Py<PyAny>>> {
        let (queue, _) = self.0.get()?;
        queue.change(|state| state.items.pop_front()).map(|item| item(py)).transpose()
    }

    #[getter]
    fn is_exhausted(&self) -> PyResult<bool> {
        let state = self.0.get()?.0.state();
        Ok(state.has_ended && state.items.is_empty())
    }

    /// Gives true once there is an item or the end, and false after `timeout`.
    fn ready(&self, timeout: Option<Seconds>) -> PyResult<Operation> {
        let queue = self.0.get()?.0.clone();
        Operation::start(&runtime()?.exiting, async move {
            let ready = queue.until(|state| state.has_ended || !state.items.is_empty());
            Ok(within(timeout, ready).await.is_some())
        })
    }

    /// Drops the stream and what has not been taken.
    fn close(&self) {
        let Ok((queue, task)) = self.0.get() else { return };
        task.abort();
        queue.change(|state| *state = State { items: VecDeque::new(), has_ended: true });
    }
}

//! A thread that makes an end's blocking calls, in order.

use std::sync::mpsc;

use futures::FutureExt;
use tokio::sync::oneshot;

use super::{Pending, TreeLock};
use crate::Error;
use crate::tree::Switch;

type Job<S> = Box<dyn FnOnce(&mut S) + Send>;

/// When it is dropped, its switch goes off, calls that have not begun are skipped, and the thread
/// drops its state.
pub(super) struct Worker<S> {
    jobs: mpsc::Sender<Job<S>>,
    switch: Switch,
    /// Why there is no thread, which every call then reports.
    start_failure: Option<Error>,
}

impl<S: Send + 'static> Worker<S> {
    pub(super) fn start(mut state: S, switch: Switch, tree_lock: TreeLock) -> Self {
        let (jobs, queue) = mpsc::channel::<Job<S>>();
        let own_switch = switch.clone();
        let started = sandwire_transport::thread::spawn(move || {
            for job in queue.iter().take_while(|_| !switch.is_off()) {
                job(&mut state);
            }
            // The next copy begins once this one has tidied up.
            drop(state);
            drop(tree_lock);
        });
        Self {
            jobs,
            switch: own_switch,
            start_failure: started.err().map(|cause| Error::NoThread(cause.into())),
        }
    }

    /// For a call that changes something.
    pub(super) fn run<T: Send + Sync + 'static>(
        &self,
        call: impl FnOnce(&mut S) -> Result<T, Error> + Send + 'static,
    ) -> Pending<T> {
        self.enqueue(|state, answer| _ = answer.send(call(state)))
    }

    /// For a call that only reads. It is skipped if nobody waits for it any more.
    pub(super) fn ask<T: Send + Sync + 'static>(
        &self,
        call: impl FnOnce(&mut S) -> Result<T, Error> + Send + 'static,
    ) -> Pending<T> {
        self.enqueue(|state, answer| {
            if !answer.is_closed() {
                _ = answer.send(call(state));
            }
        })
    }

    fn enqueue<T: Send + Sync + 'static>(
        &self,
        job: impl FnOnce(&mut S, oneshot::Sender<Result<T, Error>>) + Send + 'static,
    ) -> Pending<T> {
        if let Some(error) = &self.start_failure {
            return Box::pin(std::future::ready(Err(error.clone())));
        }
        let (answer, answered) = oneshot::channel();
        _ = self.jobs.send(Box::new(|state| job(state, answer)));
        Box::pin(answered.map(|outcome| outcome.unwrap_or(Err(Error::Interrupted))))
    }
}

impl<S> Drop for Worker<S> {
    fn drop(&mut self) {
        self.switch.turn_off();
    }
}

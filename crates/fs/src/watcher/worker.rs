//! The watcher's thread: waits for events, and answers requests between bursts.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Instant;

use super::Batch;
use super::burst::Burst;
use super::tree::{Outcome, Tree};

pub(super) type Deliver = Box<dyn FnOnce(io::Result<Batch>) + Send>;

/// Why events are no longer followed.
enum End {
    Stopped,
    RootLost,
}

pub(super) struct Worker {
    tree: Tree,
    requests: mpsc::Receiver<Deliver>,
    stopped: Arc<AtomicBool>,
}

impl Worker {
    pub(super) fn new(
        tree: Tree,
        requests: mpsc::Receiver<Deliver>,
        stopped: Arc<AtomicBool>,
    ) -> Self {
        Self { tree, requests, stopped }
    }

    pub(super) fn run(mut self) {
        loop {
            let last_answer = match self.follow_events() {
                Ok(End::Stopped) => return,
                Err(error) if !self.tree.is_root_lost() => Err(error),
                Ok(End::RootLost) | Err(_) => {
                    self.tree.pending.record_root_removed();
                    Ok(self.tree.pending.take())
                }
            };
            self.tree.release();
            let Some(deliver) = self.wait_for_request() else { return };
            deliver(last_answer);
            self.restart_on_request();
        }
    }

    fn follow_events(&mut self) -> io::Result<End> {
        let mut burst: Option<Burst> = None;
        while !self.is_stopped() {
            if burst.is_none()
                && !self.tree.pending.is_empty()
                && let Ok(deliver) = self.requests.try_recv()
            {
                deliver(Ok(self.tree.pending.take()));
                continue;
            }

            let timeout =
                burst.as_ref().map(|burst| burst.end().saturating_duration_since(Instant::now()));
            let event = self.tree.backend.next_event(timeout)?;
            let is_quiet = event.is_none();
            if let Some(event) = event {
                match self.tree.handle(&event)? {
                    Outcome::Unrelated => {}
                    Outcome::Changed => {
                        let now = Instant::now();
                        burst.get_or_insert_with(|| Burst::new(now)).add(event, now);
                    }
                    Outcome::RootLost => return Ok(End::RootLost),
                }
            }

            if let Some(current) = &burst {
                // Time that passes while events are waiting to be read is not quiet.
                let end = if is_quiet { current.end() } else { current.latest_end() };
                if Instant::now() >= end {
                    burst = None;
                    self.tree.settle()?;
                }
            }
        }
        Ok(End::Stopped)
    }

    /// Tries to watch again at each request, until that works or the watcher is dropped.
    fn restart_on_request(&mut self) {
        while let Some(deliver) = self.wait_for_request() {
            match self.tree.restart() {
                _ if self.is_stopped() => return,
                Ok(()) => return deliver(Ok(self.tree.pending.take())),
                Err(error) => {
                    self.tree.release();
                    deliver(Err(error));
                }
            }
        }
    }

    /// Returns `None` once the watcher is dropped.
    fn wait_for_request(&self) -> Option<Deliver> {
        if self.is_stopped() {
            return None;
        }
        self.requests.recv().ok().filter(|_| !self.is_stopped())
    }

    fn is_stopped(&self) -> bool {
        self.stopped.load(Ordering::Relaxed)
    }
}

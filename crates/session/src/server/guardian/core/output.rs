//! One job's output and record, as its readers see them.

use std::cell::Cell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use sandwire_session_proto::follow::Channel;
use tokio::sync::watch;
use tokio::time::Instant;

use super::recorder::Recorder;
use crate::server::reading::{Part, Reading};
use crate::server::store::{Owner, Record};

/// A job is held back when a reader is behind by this share of what the log keeps. The rest is for
/// other jobs' output, and for what a lost link had in flight.
const LAG_SHARE: u64 = 4;

/// A reader that has not been heard from for this long holds nothing back. It outlasts a client's
/// default wait on a silent link.
const READER_PATIENCE: Duration = Duration::from_secs(40);

pub(crate) struct JobOutput {
    pub(super) record: watch::Sender<Record>,
    recorder: Rc<Recorder>,
    /// By name.
    readers: watch::Sender<HashMap<String, Reader>>,
    /// What comes from now on is from processes that the job has left running.
    closed: Cell<bool>,
}

#[derive(Clone, Copy)]
struct Reader {
    offset: u64,
    heard_at: Instant,
}

impl JobOutput {
    pub(super) fn new(record: Record, recorder: Rc<Recorder>) -> Self {
        Self {
            record: watch::Sender::new(record),
            recorder,
            readers: watch::Sender::default(),
            closed: Cell::new(false),
        }
    }

    pub(crate) fn len(&self) -> u64 {
        self.record.borrow().bytes.unwrap_or(0)
    }

    pub(crate) fn watch(&self) -> watch::Receiver<Record> {
        self.record.subscribe()
    }

    pub(crate) fn read(&self, offset: u64) -> Reading {
        self.recorder.read(Part::job(self.watch()), offset)
    }

    pub(super) fn print(&self, channel: Channel, bytes: &[u8]) {
        let owner = self.record.borrow().owner;
        if self.closed.get() {
            let idle = if owner.is_main() { Owner::IDLE } else { Owner::IDLE_BACKGROUND };
            self.recorder.append(idle, 0, channel, bytes);
            return;
        }
        let len = self.len();
        self.recorder.append(owner, len, channel, bytes);
        self.record.send_modify(|record| {
            record.bytes = Some(len + bytes.len() as u64);
            record.log_end = Some(self.recorder.log_end());
        });
    }

    pub(crate) fn add_notice(&self, text: String) {
        self.record.send_modify(|record| record.notices.push(text));
    }

    pub(super) fn close(&self) {
        self.closed.set(true);
    }

    /// A reader is there, and has got to `offset`.
    pub(crate) fn note_reader(&self, name: &str, offset: u64) {
        let heard_at = Instant::now();
        self.readers.send_modify(|readers| match readers.get_mut(name) {
            Some(reader) => *reader = Reader { offset, heard_at },
            None => {
                readers.retain(|_, other| heard_at - other.heard_at < READER_PATIENCE);
                readers.insert(name.into(), Reader { offset, heard_at });
            }
        });
    }

    /// Until when a reader that is too far behind may hold the job back, if there is one.
    pub(super) fn held_until(&self) -> Option<Instant> {
        let oldest_safe = self.len().saturating_sub(self.recorder.capacity() / LAG_SHARE);
        let readers = self.readers.borrow();
        let behind = readers.values().filter(|reader| reader.offset < oldest_safe);
        let until = behind.map(|reader| reader.heard_at + READER_PATIENCE).max()?;
        (until > Instant::now() && !self.closed.get()).then_some(until)
    }

    /// Waits until more output would cost no reader any.
    pub(super) async fn room(&self) {
        while let Some(until) = self.held_until() {
            _ = tokio::time::timeout_at(until, self.readers.subscribe().changed()).await;
        }
    }
}

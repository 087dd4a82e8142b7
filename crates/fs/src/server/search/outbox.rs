//! The findings that wait for the client. When it reads slowly, the search waits.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use sandwire_fs_proto::{Finding, MAX_FOUND_BYTES, Message};

const PIECE_BYTES: usize = MAX_FOUND_BYTES as usize;
const CAPACITY_BYTES: usize = 4 * PIECE_BYTES;

/// How long findings gather before a short piece is sent. A client's 16 requests then last for
/// 80 ms, by which time it has sent more.
const GATHERING: Duration = Duration::from_millis(5);

#[derive(Default)]
pub(super) struct Outbox {
    /// Held by the thread whose findings must not be interleaved with another's.
    writer: Mutex<()>,
    queue: Mutex<Queue>,
    filled: Condvar,
    drained: Condvar,
    /// Whether nobody wants more. It is read for each block of each file, so it is outside the lock.
    is_closed: AtomicBool,
}

#[derive(Default)]
struct Queue {
    bytes: BytesMut,
    state: State,
}

#[derive(Default, PartialEq)]
pub(super) enum State {
    #[default]
    Searching,
    Finished,
    Failed,
}

impl Outbox {
    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn is_closed(&self) -> bool {
        self.is_closed.load(Relaxed)
    }

    pub(super) fn close(&self) {
        self.is_closed.store(true, Relaxed);
        self.conclude(State::Failed);
    }

    /// Only the first call counts.
    pub(super) fn conclude(&self, state: State) {
        let mut queue = self.queue();
        if queue.state == State::Searching {
            queue.state = state;
        }
        self.filled.notify_all();
        self.drained.notify_all();
    }

    fn append(&self, bytes: &[u8]) {
        for piece in bytes.chunks(PIECE_BYTES) {
            let is_full = |queue: &mut Queue| {
                queue.bytes.len() >= CAPACITY_BYTES && queue.state == State::Searching
            };
            let waited = self.drained.wait_while(self.queue(), is_full);
            let mut queue = waited.unwrap_or_else(PoisonError::into_inner);
            if queue.state != State::Searching {
                return;
            }
            let before = queue.bytes.len();
            queue.bytes.extend_from_slice(piece);
            if before == 0 || (before < PIECE_BYTES && queue.bytes.len() >= PIECE_BYTES) {
                self.filled.notify_one();
            }
        }
    }

    /// Waits for the next piece, which is empty only after the last.
    pub(super) fn take(&self) -> io::Result<Bytes> {
        let has_fewer = |len| {
            move |queue: &mut Queue| queue.bytes.len() < len && queue.state == State::Searching
        };
        let waited = self.filled.wait_while(self.queue(), has_fewer(1));
        let queue = waited.unwrap_or_else(PoisonError::into_inner);
        let gathered = self.filled.wait_timeout_while(queue, GATHERING, has_fewer(PIECE_BYTES));
        let (mut queue, _) = gathered.unwrap_or_else(PoisonError::into_inner);
        if queue.state == State::Failed {
            return Err(io::Error::other("the search has stopped before its end"));
        }
        let len = queue.bytes.len().min(PIECE_BYTES);
        self.drained.notify_all();
        Ok(queue.bytes.split_to(len).freeze())
    }
}

/// One thread's way into the outbox. What it adds between two flushes stays together.
pub(super) struct Batch<'a> {
    outbox: &'a Outbox,
    bytes: BytesMut,
    /// Once a batch is too large to hold back, the other threads wait for its end.
    write_lock: Option<MutexGuard<'a, ()>>,
}

impl<'a> Batch<'a> {
    pub(super) fn new(outbox: &'a Outbox) -> Self {
        Self { outbox, bytes: BytesMut::new(), write_lock: None }
    }

    pub(super) fn add(&mut self, finding: &Finding) {
        finding.encode(0, &mut self.bytes).expect("lines and paths have lower limits than a frame");
        if self.bytes.len() >= PIECE_BYTES {
            self.append();
        }
    }

    fn append(&mut self) {
        let writer = &self.outbox.writer;
        self.write_lock
            .get_or_insert_with(|| writer.lock().unwrap_or_else(PoisonError::into_inner));
        self.outbox.append(&self.bytes);
        self.bytes.clear();
    }

    pub(super) fn flush(&mut self) {
        if !self.bytes.is_empty() {
            self.append();
        }
        self.write_lock = None;
    }
}

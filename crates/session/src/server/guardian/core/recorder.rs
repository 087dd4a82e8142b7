//! Writes the session's log, and keeps the store within its limits meanwhile.

use std::cell::Cell;
use std::io;
use std::time::Instant;

use rustix::process::Resource;
use sandwire_process::blocking;
use sandwire_session_proto::follow::Channel;
use sandwire_session_proto::jobs::ListedJob;
use tokio::sync::watch;

use crate::server::reading::{Part, Reading};
use crate::server::store::{BLOCK_BYTES, Log, LogLimits, Owner, Record, Run, SessionDir, Store};
use crate::server::{Limits, listing, unix_ms};

/// No sweep can drop the segment that a guardian is writing. Those of this many sessions, the
/// default quota, add up to the total limit.
const LIVE_SESSIONS: u64 = 1024;
const LARGEST_SEGMENT_BYTES: u64 = 4 << 20;
const SMALLEST_SEGMENT_BYTES: u64 = 64 << 10;

/// The store is swept each time that this share of the total limit has been written.
const SWEEPS_PER_LIMIT: u64 = 64;

/// At most this share of a flood's time goes into sweeps.
const SWEEP_TIME_SHARE: u32 = 20;

pub(crate) struct Recorder {
    pub(crate) dir: SessionDir,
    pub(super) limits: Limits,
    store: Store,
    log: watch::Sender<Log>,
    log_limits: LogLimits,
    last_activity_unix_ms: Cell<u64>,
    bytes_until_sweep: Cell<u64>,
    is_sweep_due: watch::Sender<bool>,
}

impl Recorder {
    pub(crate) fn new(store: Store, dir: SessionDir, limits: Limits) -> io::Result<Self> {
        let segment_bytes = (limits.total_bytes / LIVE_SESSIONS)
            .clamp(SMALLEST_SEGMENT_BYTES, LARGEST_SEGMENT_BYTES)
            .min(limits.session_bytes / 8)
            .min(rustix::process::getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX))
            .max(BLOCK_BYTES);
        let recorder = Self {
            log: watch::Sender::new(Log::open(&dir)?),
            log_limits: LogLimits { log_bytes: limits.session_bytes, segment_bytes },
            dir,
            store,
            limits,
            last_activity_unix_ms: Cell::new(unix_ms()),
            // At random, so that many small sessions set off as many sweeps as one large one does.
            bytes_until_sweep: Cell::new(crate::random() % sweep_step(limits)),
            is_sweep_due: watch::Sender::new(false),
        };
        recorder.count_usage(Store::SESSION_BYTES);
        Ok(recorder)
    }

    pub(crate) fn log_end(&self) -> u64 {
        self.log.borrow().end()
    }

    /// How much of what comes next will be kept.
    pub(super) fn capacity(&self) -> u64 {
        self.log.borrow().capacity(self.log_limits).min(self.limits.total_bytes)
    }

    pub(crate) fn read(&self, part: Part, offset: u64) -> Reading {
        Reading::new(self.log.subscribe(), part, offset)
    }

    /// The entries of a list of jobs, for `records` of the session `name`.
    pub(crate) fn describe(&self, name: &str, records: Vec<Record>) -> io::Result<Vec<ListedJob>> {
        listing::describe(name, records, &self.log.borrow())
    }

    /// Adds `bytes`, which begin at `own_start` of their owner's output.
    pub(super) fn append(&self, owner: Owner, own_start: u64, channel: Channel, bytes: &[u8]) {
        if self.log.borrow().closed {
            return;
        }
        let run = Run { start: self.log_end(), owner, own_start, channel };
        self.log.send_modify(|log| log.append(run, bytes, self.log_limits));
        self.count_usage(bytes.len() as u64);
        self.touch();
    }

    /// The session has ended, and its log is another guardian's to write.
    pub(crate) fn close(&self) {
        self.log.send_modify(|log| log.closed = true);
    }

    /// The session is not idle.
    pub(crate) fn touch(&self) {
        self.last_activity_unix_ms.set(unix_ms());
    }

    pub(crate) fn last_activity_unix_ms(&self) -> u64 {
        self.last_activity_unix_ms.get()
    }

    /// This much more of the disk is in use.
    pub(super) fn count_usage(&self, bytes: u64) {
        let left = self.bytes_until_sweep.get().checked_sub(bytes);
        self.bytes_until_sweep.set(left.unwrap_or(sweep_step(self.limits)));
        if left.is_none() {
            self.is_sweep_due.send_replace(true);
        }
    }

    /// Sweeps whenever that is due, for ever.
    pub(crate) async fn keep_sweeping(&self) -> ! {
        loop {
            _ = self.is_sweep_due.subscribe().wait_for(|is_due| *is_due).await;
            let began = Instant::now();
            self.sweep_if_due().await;
            tokio::time::sleep(began.elapsed() * SWEEP_TIME_SHARE).await;
        }
    }

    pub(crate) async fn sweep_if_due(&self) {
        if !self.is_sweep_due.send_replace(false) {
            return;
        }
        let store = self.store.clone();
        let limit = self.limits.total_bytes;
        if let Err(error) = blocking(move || store.shrink_to(limit)).await {
            tracing::warn!("cannot keep the store within its limit: {error}");
        }
    }
}

fn sweep_step(limits: Limits) -> u64 {
    (limits.total_bytes / SWEEPS_PER_LIMIT).max(1)
}

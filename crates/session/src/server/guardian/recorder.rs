use std::cell::{Cell, Ref, RefCell};
use std::io;
use std::time::{Duration, Instant};

use tokio::sync::Notify;

use crate::server::store::{Log, Owner, SessionDir, Store};
use crate::server::{Limits, unix_ms};

/// At most this share of a flood's time goes into looking at other sessions' logs.
const SHRINK_SHARE: u32 = 20;

/// Writes the session's log, and wakes whoever waits for anything in the session.
pub(super) struct Recorder {
    pub(super) dir: SessionDir,
    store: Store,
    limits: Limits,
    log: RefCell<Log>,
    changed: Notify,
    /// The session's solitary job has ended.
    pub(super) fulfilled: Notify,
    closed: Cell<bool>,
    last_activity_unix_ms: Cell<u64>,
    next_shrink: Cell<Instant>,
}

impl Recorder {
    pub(super) fn new(store: Store, dir: SessionDir, limits: Limits) -> io::Result<Self> {
        Ok(Self {
            log: RefCell::new(Log::open(&dir)?),
            dir,
            store,
            limits,
            changed: Notify::new(),
            fulfilled: Notify::new(),
            closed: Cell::new(false),
            last_activity_unix_ms: Cell::new(unix_ms()),
            next_shrink: Cell::new(Instant::now()),
        })
    }

    pub(super) fn log(&self) -> Ref<'_, Log> {
        self.log.borrow()
    }

    pub(super) fn append(&self, owner: Owner, own_start: u64, bytes: &[u8]) {
        if self.closed.get() {
            return;
        }
        let filled =
            self.log.borrow_mut().append(owner, own_start, bytes, self.limits.session_bytes);
        if filled && Instant::now() >= self.next_shrink.get() {
            let began = Instant::now();
            _ = self.store.shrink_to(self.limits.total_bytes);
            self.next_shrink.set(began + began.elapsed() * SHRINK_SHARE);
        }
        self.touch();
        self.announce();
    }

    /// The session has ended, and its log is another guardian's to write.
    pub(super) fn close(&self) {
        self.closed.set(true);
        self.announce();
    }

    pub(super) fn is_closed(&self) -> bool {
        self.closed.get()
    }

    /// The session is not idle.
    pub(super) fn touch(&self) {
        self.last_activity_unix_ms.set(unix_ms());
    }

    pub(super) fn last_activity_unix_ms(&self) -> u64 {
        self.last_activity_unix_ms.get()
    }

    /// Something has changed.
    pub(super) fn announce(&self) {
        self.changed.notify_waiters();
    }

    /// Waits up to `patience` for a change that makes `holds` true, and returns whether it is.
    pub(super) async fn until(&self, patience: Duration, mut holds: impl FnMut() -> bool) -> bool {
        let wait = async {
            while !holds() {
                self.changed.notified().await;
            }
        };
        tokio::time::timeout(patience, wait).await.is_ok()
    }
}

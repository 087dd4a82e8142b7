use std::cell::{Cell, RefCell};
use std::path::PathBuf;
use std::time::Instant;

use sandwire_session_proto::stream::{self, End};

use super::recent::Recent;
use super::recorder::Recorder;
use crate::server::store::{Owner, Record};
use crate::server::unix_ms;

/// How much of a command's text is kept to be shown.
const TITLE_BYTES: usize = 2048;

/// A command, from its admission on.
pub(super) struct Job {
    pub(super) id: String,
    pub(super) owner: Owner,
    pub(super) title: String,
    pub(super) started: Instant,
    started_at_unix_ms: u64,
    /// A hash of its request, for a job that has a record on disk.
    request: Option<String>,
    /// Whether that record is synced.
    pub(super) durable: bool,
    /// Only a solitary job has them.
    pub(super) reports: Option<super::reports::Reports>,
    pub(super) stage: Cell<Stage>,
    /// How it will have ended, once somebody has set out to end it.
    pub(super) doom: Cell<Option<End>>,
    pub(super) bytes: Cell<u64>,
    /// What each consumer of actions has been told.
    pub(super) cursors: RefCell<Recent<Cursor>>,
    /// The spill file, and how much of the output it has seen.
    pub(super) spill: RefCell<Option<(PathBuf, u64)>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    /// The shell has not come to it yet.
    Queued,
    Running,
    Ended(End, Instant),
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Cursor {
    pub(super) offset: u64,
    pub(super) knows_the_end: bool,
}

impl Job {
    pub(super) fn new(id: String, text: &str, background: bool, request: Option<String>) -> Self {
        Self {
            id,
            owner: Owner::new(background),
            title: text[..text.floor_char_boundary(TITLE_BYTES)].into(),
            started: Instant::now(),
            started_at_unix_ms: unix_ms(),
            request,
            durable: false,
            reports: None,
            stage: Cell::new(Stage::Queued),
            doom: Cell::new(None),
            bytes: Cell::new(0),
            cursors: RefCell::default(),
            spill: RefCell::default(),
        }
    }

    pub(super) fn end(&self) -> Option<End> {
        match self.stage.get() {
            Stage::Ended(end, _) => Some(end),
            Stage::Queued | Stage::Running => None,
        }
    }

    pub(super) fn is_running(&self) -> bool {
        self.end().is_none()
    }

    pub(super) fn record(&self) -> Record {
        Record {
            job: stream::Job {
                id: self.id.clone(),
                started_at_unix_ms: self.started_at_unix_ms,
                end: self.end(),
            },
            owner: self.owner,
            request: self.request.clone().unwrap_or_default(),
            bytes: Some(self.bytes.get()),
        }
    }

    pub(super) fn print(&self, recorder: &Recorder, bytes: &[u8]) {
        recorder.append(
            self.owner,
            self.bytes.replace(self.bytes.get() + bytes.len() as u64),
            bytes,
        );
    }

    pub(super) fn finish(&self, recorder: &Recorder, end: End) {
        self.stage.set(Stage::Ended(self.doom.get().unwrap_or(end), Instant::now()));
        self.reports.iter().for_each(|reports| reports.close());
        if self.request.is_some() {
            _ = recorder.dir.write_record(&self.record(), self.durable);
        }
        recorder.touch();
        recorder.announce();
    }
}

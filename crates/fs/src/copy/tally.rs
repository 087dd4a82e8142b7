//! Counting what a copy has done, and has failed to do.

use std::sync::{Mutex, MutexGuard, PoisonError};

use sandwire_fs_proto::{Failure, Node, NodeKind};

use super::{Change, CopyOptions, Event, Report};
use crate::Error;
use crate::path::join;

/// Past this many names, each counts as [`NAME_BYTES`] against the cap on bytes. So that cap alone
/// ends a source of endless empty files.
const FREE_NAMES: u64 = 100_000;
const NAME_BYTES: u64 = 64;

/// Whose path an error names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Source,
    Sink,
}

pub(super) struct Tally<'a> {
    options: &'a CopyOptions,
    state: Mutex<State>,
}

#[derive(Default, Clone)]
pub(super) struct State {
    pub(super) report: Report,
    /// The source's and the sink's, once they are open.
    roots: Option<[String; 2]>,
    /// The path that is being worked on.
    pub(super) at: String,
    /// How many, and the first.
    failures: Option<(u64, Failure)>,
    /// Against the caps.
    files: u64,
    bytes: u64,
    /// Bytes that have been found, and not yet dealt with.
    bytes_left: u64,
}

impl<'a> Tally<'a> {
    pub(super) fn new(options: &'a CopyOptions) -> Self {
        Self { options, state: Mutex::default() }
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn begin(&self, source: &str, sink: &str) {
        let mut state = self.state();
        state.roots = Some([source.into(), sink.into()]);
        state.at.clear();
    }

    pub(super) fn tell(&self, event: Event) {
        if let Some(observer) = &self.options.observer {
            observer(event);
        }
    }

    /// Counts one of the source's nodes against the caps.
    pub(super) fn admit(&self, node: &Node) -> Result<(), Error> {
        let mut state = self.state();
        state.files += u64::from(!node.path.is_empty() || node.kind != NodeKind::Dir);
        let name_bytes = if state.files > FREE_NAMES { NAME_BYTES } else { 0 };
        state.bytes = state.bytes.saturating_add(node.size).saturating_add(name_bytes);
        if state.files > self.options.max_files {
            return Err(Error::OverLimit(self.options.max_files, "files"));
        }
        if state.bytes > self.options.max_bytes {
            return Err(Error::OverLimit(self.options.max_bytes, "bytes"));
        }
        Ok(())
    }

    /// A file has grown by `bytes` since it was counted.
    pub(super) fn grown(&self, bytes: u64) -> Result<(), Error> {
        self.found(bytes);
        self.admit(&Node { kind: NodeKind::Dir, size: bytes, ..Node::default() })
    }

    pub(super) fn found(&self, bytes: u64) {
        let mut state = self.state();
        state.bytes_left = state.bytes_left.saturating_add(bytes);
        drop(state);
        self.tell(Event::Found(bytes));
    }

    pub(super) fn advanced(&self, bytes: u64) {
        let mut state = self.state();
        state.bytes_left = state.bytes_left.saturating_sub(bytes);
        drop(state);
        self.tell(Event::Advanced(bytes));
    }

    pub(super) fn sent(&self, bytes: usize) {
        self.state().report.bytes_sent += bytes as u64;
    }

    pub(super) fn unchanged(&self) {
        self.state().report.unchanged += 1;
    }

    pub(super) fn changed(&self, change: Change, path: &str) {
        let mut state = self.state();
        state.report.copied += u64::from(change == Change::Copy);
        state.report.deleted += u64::from(change == Change::Delete);
        let path = state.whole(Side::Sink, path);
        drop(state);
        self.tell(Event::Changed(change, &path));
    }

    pub(super) fn fail(&self, side: Side, path: &str, message: impl Into<String>) {
        let path = self.state().whole(side, path);
        self.fail_whole(Failure { path, message: message.into() });
    }

    /// For a failure whose path is not relative to a root.
    pub(super) fn fail_whole(&self, failure: Failure) {
        self.tell(Event::Failed(&failure));
        self.state().failures.get_or_insert((0, failure)).0 += 1;
    }

    /// Forgets what a pass that began at `before` will count again. Returns whether it got anywhere.
    pub(super) fn rewind(&self, before: State) -> bool {
        let mut state = self.state();
        let has_progressed = state.report.bytes_sent > before.report.bytes_sent
            || state.report.copied > before.report.copied
            || state.report.deleted > before.report.deleted;
        state.report.unchanged = before.report.unchanged;
        state.failures = before.failures;
        state.files = before.files;
        state.bytes = before.bytes;
        let bytes_left = state.bytes_left;
        drop(state);
        self.advanced(bytes_left);
        has_progressed
    }

    /// Ends a round of a watching copy.
    pub(super) fn in_sync(&self) {
        let state = std::mem::take(&mut *self.state());
        self.tell(Event::InSync(state.report));
    }

    pub(super) fn conclude(self, outcome: Result<(), Error>) -> Result<Report, Error> {
        let mut state = self.state();
        let report = state.report;
        match (outcome, state.failures.take()) {
            (Err(cause @ (Error::File { .. } | Error::Refused { .. })), _) => Err(cause),
            (Err(cause), _) if state.roots.is_none() => Err(cause),
            (Err(cause), _) => {
                let path = state.whole(Side::Source, &state.at);
                Err(Error::Stopped { path, cause: Box::new(cause), report })
            }
            (Ok(()), Some((count, first))) => Err(Error::Incomplete { count, first, report }),
            (Ok(()), None) => Ok(report),
        }
    }
}

impl State {
    fn whole(&self, side: Side, path: &str) -> String {
        join(self.roots.as_ref().map_or("", |roots| &roots[side as usize]), path)
    }
}

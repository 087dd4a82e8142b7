//! What a copy has done, and has failed to do.

use std::sync::{Mutex, MutexGuard, PoisonError};

use sandwire_fs_proto::Failure;

use super::CopyOptions;
use crate::Error;

/// What a copy has done.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// Files and links that were written.
    pub copied: u64,
    /// Those that were the same already.
    pub unchanged: u64,
    /// Names that were removed.
    pub deleted: u64,
    /// Bytes of files that crossed the link, after compression.
    pub bytes_sent: u64,
    /// Directories whose mode and time a plain server could not take. Nor can it sync them.
    pub unsealed_directories: u64,
}

/// Progress. Paths are in the [form of the wire](crate::proto::name).
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Event<'a> {
    /// The scan has found this many more bytes.
    Found(u64),
    /// This many of them are dealt with.
    Advanced(u64),
    /// A path of the destination is changed, or in a dry run would be.
    Changed(Change, &'a str),
    /// A path could not be copied. The rest goes on.
    Failed(&'a Failure),
}

/// What happens to a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Change {
    /// A file or link is written.
    Copy,
    /// A directory is made.
    Mkdir,
    /// A name is removed.
    Delete,
}

/// Whose path an error names.
#[derive(Clone, Copy)]
pub(super) enum Side {
    Source,
    Sink,
}

pub(super) struct Tally<'a> {
    options: &'a CopyOptions,
    state: Mutex<State>,
}

#[derive(Default)]
pub(super) struct State {
    pub(super) report: Report,
    /// The source's and the sink's.
    roots: Option<[String; 2]>,
    sink_is_plain: bool,
    /// The path that is being worked on.
    pub(super) at: String,
    failures: Option<(u64, Failure)>,
}

impl<'a> Tally<'a> {
    pub(super) fn new(options: &'a CopyOptions) -> Self {
        Self { options, state: Mutex::default() }
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn begin(&self, source: &str, sink: &str, sink_is_plain: bool) {
        let mut state = self.state();
        (state.roots, state.sink_is_plain) = (Some([source.into(), sink.into()]), sink_is_plain);
    }

    pub(super) fn tell(&self, event: Event) {
        self.options.observer.iter().for_each(|observer| observer(event));
    }

    pub(super) fn changed(&self, change: Change, path: &str) {
        let mut state = self.state();
        state.report.copied += u64::from(change == Change::Copy);
        state.report.deleted += u64::from(change == Change::Delete);
        let path = state.whole(Side::Sink, path);
        drop(state);
        self.tell(Event::Changed(change, &path));
    }

    pub(super) fn sealed_directory(&self) {
        let mut state = self.state();
        state.report.unsealed_directories += u64::from(state.sink_is_plain);
    }

    pub(super) fn fail(&self, side: Side, path: &str, message: impl Into<String>) {
        let failure = Failure { path: self.state().whole(side, path), message: message.into() };
        self.tell(Event::Failed(&failure));
        self.state().failures.get_or_insert((0, failure)).0 += 1;
    }

    pub(super) fn conclude(self, outcome: Result<(), Error>) -> Result<Report, Error> {
        let mut state = self.state();
        match (outcome, state.failures.take()) {
            (Err(cause), _) if state.roots.is_some() => Err(Error::Stopped {
                path: state.whole(Side::Source, &state.at),
                cause: Box::new(cause),
                report: state.report,
            }),
            (Err(cause), _) => Err(cause),
            (Ok(()), Some((count, first))) => {
                Err(Error::Incomplete { count, first, report: state.report })
            }
            (Ok(()), None) => Ok(state.report),
        }
    }
}

impl State {
    fn whole(&self, side: Side, path: &str) -> String {
        super::ends::join(self.roots.as_ref().map_or("", |roots| &roots[side as usize]), path)
    }
}

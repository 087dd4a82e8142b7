//! The two files that hold a piece of a log: its bytes, and an index of whose they are.

use std::fs;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use sandwire_session_proto::follow::Channel;
use serde::{Deserialize, Serialize};

use super::entries;

/// Whose bytes these are.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Owner(u64);

impl Owner {
    /// Set for all that the main terminal does not show.
    const BACKGROUND_BIT: u64 = 1;
    /// Set for a new job, so that it is never one of the two below.
    const JOB_BIT: u64 = 2;

    /// The main shell's output that belongs to no job.
    pub(crate) const IDLE: Self = Self(0);
    /// The output of what a background job has left running.
    pub(crate) const IDLE_BACKGROUND: Self = Self(Self::BACKGROUND_BIT);

    pub(crate) fn foreground_job() -> Self {
        Self((crate::random() | Self::JOB_BIT) & !Self::BACKGROUND_BIT)
    }

    pub(crate) fn background_job() -> Self {
        Self(crate::random() | Self::JOB_BIT | Self::BACKGROUND_BIT)
    }

    pub(crate) fn is_main(self) -> bool {
        self.0 & Self::BACKGROUND_BIT == 0
    }
}

/// An entry of an index: bytes that follow each other in the log, from one owner and channel.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Run {
    /// Where it begins in the log.
    pub(crate) start: u64,
    pub(crate) owner: Owner,
    /// Where it begins in its owner's output.
    pub(crate) own_start: u64,
    pub(crate) channel: Channel,
}

impl Run {
    pub(super) const BYTES: usize = 24;

    /// The channel is in the two highest bits of `own_start`, which version 1 left zero.
    const CHANNEL_SHIFT: u32 = 62;

    pub(super) fn encode(self) -> Vec<u8> {
        let channel: u64 = match self.channel {
            Channel::Terminal => 0,
            Channel::Stdout => 1,
            Channel::Stderr => 2,
        };
        let last = channel << Self::CHANNEL_SHIFT | self.own_start;
        [self.start, self.owner.0, last].map(u64::to_le_bytes).concat()
    }

    fn decode(entry: &[u8; Self::BYTES]) -> Self {
        let number = |place: usize| u64::from_le_bytes(entry.as_chunks().0[place]);
        let channel = match number(2) >> Self::CHANNEL_SHIFT {
            0 => Channel::Terminal,
            1 => Channel::Stdout,
            _ => Channel::Stderr,
        };
        let own_start = number(2) & ((1 << Self::CHANNEL_SHIFT) - 1);
        Self { start: number(0), owner: Owner(number(1)), own_start, channel }
    }
}

/// The runs of the segment that begins at `start`: none, if a sweep has taken it.
pub(super) fn read_index(dir: &Path, start: u64) -> io::Result<Vec<Run>> {
    match fs::read(index_path(dir, start)) {
        Ok(index) => Ok(index.as_chunks().0.iter().map(Run::decode).collect()),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        Err(error) => Err(error),
    }
}

/// The segments in `dir`, oldest first.
pub(super) fn segments(dir: &Path) -> io::Result<Vec<Range<u64>>> {
    let segment = |path: PathBuf| {
        let start: u64 = path.file_name()?.to_str()?.strip_suffix(".out")?.parse().ok()?;
        Some(start..start.checked_add(path.metadata().ok()?.len())?)
    };
    let mut segments: Vec<_> = entries(dir)?.into_iter().filter_map(segment).collect();
    segments.sort_by_key(|segment| segment.start);
    Ok(segments)
}

pub(super) fn data_path(dir: &Path, start: u64) -> PathBuf {
    dir.join(format!("{start:020}.out"))
}

pub(super) fn index_path(dir: &Path, start: u64) -> PathBuf {
    data_path(dir, start).with_extension("idx")
}

pub(super) fn remove_segment(dir: &Path, start: u64) {
    _ = fs::remove_file(data_path(dir, start));
    _ = fs::remove_file(index_path(dir, start));
}

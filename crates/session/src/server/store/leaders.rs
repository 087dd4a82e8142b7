//! The session leaders that a guardian answers for: itself, and its background shells. Should it
//! stall or die, they are how control finds its processes.
//!
//! Each guardian has a file `leaders.PID`, with a line `PID START` for each leader.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use sandwire_process::tree::Member;

use super::{SessionDir, entries, private};

const PREFIX: &str = "leaders.";

/// A process that leads a session of the kernel's, whose id is so its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Leader {
    pub(crate) pid: u32,
    /// In ticks since boot.
    pub(crate) started: u64,
}

impl SessionDir {
    fn own_leaders(&self) -> PathBuf {
        self.path().join(format!("{PREFIX}{}", std::process::id()))
    }

    /// A session does without this where the disk is full.
    pub(crate) fn add_leader(&self, pid: u32) {
        if let Some(Member { started, .. }) = Member::read(pid)
            && let Ok(mut file) = private().create(true).open(self.own_leaders())
        {
            _ = file.write_all(format!("{pid} {started}\n").as_bytes());
        }
    }

    pub(crate) fn remove_own_leaders(&self) {
        _ = fs::remove_file(self.own_leaders());
    }

    /// The file of each guardian that has not ended in good order, with its leaders.
    pub(crate) fn leaders(&self) -> Vec<(PathBuf, Vec<Leader>)> {
        let parse = |line: &str| {
            let (pid, started) = line.split_once(' ')?;
            Some(Leader { pid: pid.parse().ok()?, started: started.parse().ok()? })
        };
        let read = |path: PathBuf| {
            path.file_name()?.to_str()?.strip_prefix(PREFIX)?;
            let leaders = fs::read_to_string(&path).ok()?.lines().filter_map(parse).collect();
            Some((path, leaders))
        };
        entries(self.path()).unwrap_or_default().into_iter().filter_map(read).collect()
    }
}

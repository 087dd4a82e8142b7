//! The ids of a session's newest jobs, in order, so that finding them does not take every record.
//!
//! The file may be missing or short, as it is for the jobs of earlier versions. But no job that is
//! newer than its first line is missing from it. A power cut could break that, since the file is
//! never synced, so each boot of the machine has a file of its own.

use std::collections::HashSet;
use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::LazyLock;

use super::{BLOCK_BYTES, Record, SessionDir, entries, private};

const PREFIX: &str = "recent.";

static FILE_NAME: LazyLock<String> = LazyLock::new(|| {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    format!("{PREFIX}{}", boot.trim())
});

/// An id and its newline.
const LINE_BYTES: usize = 17;

/// A file that has filled its block is cut to this many lines.
const KEPT_LINES: usize = 160;

impl SessionDir {
    fn recent(&self) -> PathBuf {
        self.path().join(&*FILE_NAME)
    }

    pub(crate) fn add_recent(&self, id: &str) {
        if self.append_recent(id).is_err() {
            // Without this job, it would name the wrong ones as the newest.
            _ = fs::remove_file(self.recent());
        }
    }

    fn append_recent(&self, id: &str) -> io::Result<()> {
        let path = self.recent();
        let mut file = private().create(true).open(&path)?;
        file.write_all(format!("{id}\n").as_bytes())?;
        let len = file.metadata()?.len();
        if len == LINE_BYTES as u64 {
            self.remove_those_of_earlier_boots()?;
        }
        if len + LINE_BYTES as u64 <= BLOCK_BYTES {
            return Ok(());
        }
        let lines = fs::read(&path)?;
        // A reader that comes in between finds too few, and so reads every record.
        file.set_len(0)?;
        file.write_all(&lines[lines.len().saturating_sub(KEPT_LINES * LINE_BYTES)..])
    }

    fn remove_those_of_earlier_boots(&self) -> io::Result<()> {
        for path in entries(self.path())? {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if name.starts_with(PREFIX) && name != *FILE_NAME {
                fs::remove_file(&path)?;
            }
        }
        Ok(())
    }

    /// The newest `count` records, or `None` if the file does not name that many.
    pub(crate) fn recent_records(&self, count: usize) -> Option<Vec<Record>> {
        let lines = fs::read_to_string(self.recent()).ok()?;
        // A key can be used again once its record has expired.
        let mut seen = HashSet::new();
        let ids = Vec::from_iter(lines.lines().rev().filter(|id| seen.insert(*id)));
        if ids.len() < count {
            return None;
        }
        let records = ids.into_iter().filter_map(|id| self.read_record(id).ok()?);
        Some(Vec::from_iter(records.take(count))).filter(|records| records.len() == count)
    }
}

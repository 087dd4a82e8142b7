//! Job records: a file a job, which only grows. Its last whole line of JSON counts, so a write that
//! is cut short changes nothing.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use sandwire_session_proto::stream::{Chunk, End, Job};
use serde::{Deserialize, Serialize};

use super::{Owner, SessionDir, entries, private};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Record {
    #[serde(flatten)]
    pub(crate) job: Job,
    /// Marks its output in the log.
    pub(crate) owner: Owner,
    /// A hash of what was asked for, which may hold secrets.
    pub(crate) request: String,
    /// How much it has printed. Unknown if it was lost.
    pub(crate) bytes: Option<u64>,
}

/// The id of the job that has `key`.
pub(crate) fn job_id(key: &str) -> String {
    super::digest(key, 8)
}

impl Record {
    /// For a job that no guardian runs.
    pub(crate) fn abandoned(mut self) -> Self {
        if self.job.end.is_none() {
            (self.job.end, self.bytes) = (Some(End::Lost), None);
        }
        self
    }

    pub(super) fn read(path: &Path) -> io::Result<Option<Self>> {
        match fs::read(path) {
            Ok(lines) => Ok(lines
                .rsplit(|&byte| byte == b'\n')
                .find_map(|line| serde_json::from_slice(line).ok())),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }
}

impl SessionDir {
    pub(crate) fn write_record(&self, record: &Record, durably: bool) -> io::Result<()> {
        let mut file = private().create(true).open(self.jobs().join(&record.job.id))?;
        // The newline comes first, to end a line that was cut short.
        file.write_all(&[b"\n", &serde_json::to_vec(record)?[..]].concat())?;
        if durably {
            file.sync_data()?;
            // Each of these may be new too.
            for directory in self.jobs().ancestors().take(3) {
                File::open(directory)?.sync_all()?;
            }
        }
        Ok(())
    }

    /// What the job of `record` has reported, from `offset` on.
    pub(crate) fn read_reports(&self, record: Record, offset: u64) -> Chunk {
        let all = bytes::Bytes::from(fs::read(self.reports()).unwrap_or_default());
        let (end, closed) = (all.len() as u64, record.job.end.is_some());
        Chunk {
            gone: 0,
            data: all.slice(offset.min(end) as usize..),
            next_offset: end,
            end_offset: end,
            closed,
            job: Some(record.job),
        }
    }

    /// The record of the job `id`, or of the latest one.
    pub(crate) fn read_record(&self, id: Option<&str>) -> io::Result<Option<Record>> {
        match id {
            Some(id) if id.len() == 16 && id.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
                Record::read(&self.jobs().join(id))
            }
            Some(_) => Ok(None),
            None => {
                let paths = entries(&self.jobs())?;
                let records = paths.iter().filter_map(|path| Record::read(path).ok()?);
                Ok(records.max_by_key(|record| record.job.started_at_unix_ms))
            }
        }
    }
}

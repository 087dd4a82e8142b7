//! Job records: a file a job, which only grows. Its last whole line of JSON counts, so a write that
//! is cut short changes nothing.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use sandwire_session_proto::stream::{End, Job};
use serde::{Deserialize, Serialize};

use super::{Owner, SessionDir, entries, private};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Record {
    #[serde(flatten)]
    pub(crate) job: Job,
    /// Marks its output in the log.
    pub(crate) owner: Owner,
    /// A hash of what was asked for, which may hold secrets. Empty if that is not known.
    pub(crate) request: String,
    /// How much it has printed. Unknown if it was lost.
    pub(crate) bytes: Option<u64>,
    /// None of its output lies before this offset of the log.
    #[serde(default)]
    pub(crate) log_start: u64,
    /// None of its output lies after this offset of the log, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) log_end: Option<u64>,
    /// The start of its text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) command: Option<String>,
    /// The key that its user gave it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) key: Option<String>,
    /// From its start to its end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) duration_ms: Option<u64>,
    /// Orders the jobs that begin within one millisecond.
    #[serde(default)]
    pub(crate) serial: u64,
    #[serde(default)]
    pub(crate) pipes: bool,
    /// Its key is not the user's own, so it may go early to keep the store within its limits.
    #[serde(default)]
    pub(crate) disposable: bool,
    /// What its user should know, such as that it got a new shell.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) notices: Vec<String>,
    /// How much a running solitary job has reported.
    #[serde(skip)]
    pub(crate) report_bytes: u64,
}

/// The id of the job that has `key`.
pub(crate) fn job_id(key: &str) -> String {
    super::digest(key, 8)
}

impl Record {
    pub(crate) fn new(id: String, owner: Owner, started: SystemTime) -> Self {
        let since_epoch = started.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        Self {
            job: Job {
                id,
                started_at_unix_ms: since_epoch.as_millis() as u64,
                end: None,
                ..Default::default()
            },
            owner,
            request: String::new(),
            bytes: Some(0),
            log_start: 0,
            log_end: None,
            command: None,
            key: None,
            duration_ms: None,
            serial: 0,
            pipes: false,
            disposable: false,
            notices: Vec::new(),
            report_bytes: 0,
        }
    }

    /// For a job of which nothing is known but that it may have run. `why` becomes a notice.
    pub(crate) fn unknown(id: String, started: SystemTime, why: &str) -> Self {
        let record = Self::new(id, Owner::foreground_job(), started);
        Self { serial: u64::MAX, notices: vec![why.into()], ..record }.abandoned()
    }

    /// Grows from each job of a session to the next.
    pub(crate) fn order(&self) -> (u64, u64) {
        (self.job.started_at_unix_ms, self.serial)
    }

    /// For a job that no guardian runs.
    pub(crate) fn abandoned(mut self) -> Self {
        if self.job.end.is_none() {
            self.job.end = Some(End::Lost);
            self.bytes = None;
        }
        self
    }

    pub(super) fn read(path: &Path) -> io::Result<Option<Self>> {
        let lines = match fs::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            lines => lines?,
        };
        let mut lines = lines.rsplit(|&byte| byte == b'\n');
        Ok(Some(lines.find_map(|line| serde_json::from_slice(line).ok()).unwrap_or_else(|| {
            let id = path.file_name().unwrap_or_default().to_string_lossy().into();
            let why = "the job's record and output could not be stored, as on a full disk";
            Self::unknown(id, super::modified(path), why)
        })))
    }
}

/// How much of a record has reached its file.
pub(crate) enum Written {
    Whole,
    /// The file exists, which is enough to keep the job from running again.
    NameOnly(io::Error),
}

impl SessionDir {
    fn record_path(&self, id: &str) -> PathBuf {
        self.jobs().join(id)
    }

    pub(crate) fn write_record(&self, record: &Record) -> io::Result<Written> {
        let mut file = private().create(true).open(self.record_path(&record.job.id))?;
        // The newline comes first, to end a line that was cut short.
        let Err(error) = file.write_all(&[b"\n", &serde_json::to_vec(record)?[..]].concat()) else {
            return Ok(Written::Whole);
        };
        // The kernel's own clock for files is too coarse to tell which job was the latest.
        _ = file.set_modified(SystemTime::now());
        Ok(Written::NameOnly(error))
    }

    /// Makes a new record last through a power cut, with the directories that may be new too.
    pub(crate) fn sync_new_record(&self, id: &str) -> io::Result<()> {
        self.sync_record(id)?;
        for directory in self.jobs().ancestors().take(3) {
            File::open(directory)?.sync_all()?;
        }
        Ok(())
    }

    /// Makes what was added to a record, and its job's reports, last through a power cut.
    pub(crate) fn sync_record(&self, id: &str) -> io::Result<()> {
        if let Ok(reports) = File::open(self.reports())
            && reports.metadata()?.len() > 0
        {
            reports.sync_data()?;
        }
        File::open(self.record_path(id))?.sync_data()
    }

    pub(crate) fn remove_record(&self, id: &str) {
        _ = fs::remove_file(self.record_path(id));
    }

    pub(crate) fn read_record(&self, id: &str) -> io::Result<Option<Record>> {
        let is_id = id.len() == 16 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        if is_id { Record::read(&self.record_path(id)) } else { Ok(None) }
    }

    /// The record of the job that has `name` as its id, or else as its key.
    pub(crate) fn find_record(&self, name: &str) -> io::Result<Option<Record>> {
        match self.read_record(name)? {
            Some(record) => Ok(Some(record)),
            None => self.read_record(&job_id(name)),
        }
    }

    /// In no order.
    pub(crate) fn all_records(&self) -> io::Result<impl Iterator<Item = Record>> {
        Ok(entries(&self.jobs())?.into_iter().filter_map(|path| Record::read(&path).ok()?))
    }

    pub(crate) fn latest_record(&self) -> io::Result<Option<Record>> {
        match self.recent_records(1) {
            Some(mut recent) => Ok(recent.pop()),
            None => Ok(self.all_records()?.max_by_key(Record::order)),
        }
    }
}

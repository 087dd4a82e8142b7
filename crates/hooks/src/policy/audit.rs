//! The audit log: a line of JSON for every event.

use std::borrow::Cow;
use std::fs::{File, Metadata, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;

use sandwire_hooks_proto::{Decision, Event, Tool, Verdict};
use serde::{Deserialize, Serialize};

use crate::Failure;

const PRIVATE: u32 = 0o600;

/// One line of the audit log.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AuditRecord<'a> {
    /// Of this format, which is 1.
    pub version: u32,
    /// In RFC 3339, and UTC.
    pub time: String,
    /// The host.
    pub provider: String,
    /// The kind of event.
    pub kind: String,
    /// The host's name for that.
    pub hook: Cow<'a, str>,
    /// The host's id for the conversation.
    pub session: Cow<'a, str>,
    /// The host's id for the call.
    pub call: Option<Cow<'a, str>>,
    /// The tool's name.
    pub tool: Option<Cow<'a, str>>,
    /// The tool's class.
    pub class: Option<Cow<'a, str>>,
    /// The command line, paths and filters, URL or prompt.
    pub subjects: Vec<String>,
    /// What the host was told.
    pub decision: Option<Verdict>,
    /// Why.
    pub reason: Cow<'a, str>,
    /// Whether a handler changed the call or its output.
    pub rewritten: bool,
    /// Why the policy could not decide.
    pub failure: Option<String>,
}

pub(super) struct Audit {
    pub(super) path: PathBuf,
    open: Mutex<Option<Log>>,
}

struct Log {
    file: File,
    opened: Metadata,
}

impl Audit {
    pub(super) fn new(path: PathBuf) -> Self {
        Self { path, open: Mutex::new(None) }
    }

    /// Gives `write` the file that has the log's name now, which rotation or removal can change.
    pub(super) fn with_log(
        &self,
        write: impl FnOnce(&File, &Metadata) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut open = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        let is_current = |log: &Log| {
            let is_same =
                |now: Metadata| now.dev() == log.opened.dev() && now.ino() == log.opened.ino();
            self.path.metadata().is_ok_and(is_same)
        };
        let log = match open.take().filter(is_current) {
            Some(log) => log,
            None => self.open().map_err(|error| {
                io::Error::new(error.kind(), format!("{}: {error}", self.path.display()))
            })?,
        };
        let log = open.insert(log);
        write(&log.file, &log.opened)
    }

    fn open(&self) -> io::Result<Log> {
        let is_special = self.path.metadata().is_ok_and(|found| !found.is_file());
        if let Some(folder) = self.path.parent() {
            std::fs::create_dir_all(folder)?;
        }
        let file = File::options()
            .read(!is_special)
            .append(true)
            .create(true)
            .mode(PRIVATE)
            .open(&self.path)?;
        let opened = file.metadata()?;
        if opened.is_file() && opened.permissions().mode() & 0o077 != 0 {
            file.set_permissions(Permissions::from_mode(PRIVATE))?;
        }
        Ok(Log { file, opened })
    }

    pub(super) fn append(
        &self,
        event: &Event,
        decision: &Decision,
        failure: Option<&Failure>,
    ) -> io::Result<()> {
        let tool = event.tool.as_ref();
        let line = serde_json::to_string(&AuditRecord {
            version: 1,
            time: humantime::format_rfc3339_millis(SystemTime::now()).to_string(),
            provider: event.provider.to_string(),
            kind: event.kind.to_string(),
            hook: (&event.hook).into(),
            session: (&event.session.id).into(),
            call: tool.map(|tool| (&tool.id).into()),
            tool: tool.map(|tool| (&tool.name).into()),
            class: tool.map(|tool| <&str>::from(tool.class).into()),
            subjects: [event.subjects(), tool.map(Tool::filters).unwrap_or_default()].concat(),
            decision: decision.verdict,
            reason: (&decision.reason).into(),
            rewritten: decision.input.is_some() || decision.output.is_some(),
            failure: failure.map(Failure::to_string),
        })?;
        let line = sandwire_framing::json::escape_controls(line) + "\n";
        self.with_log(|mut file, opened| {
            if !opened.is_file() {
                return file.write_all(line.as_bytes());
            }
            // Each `hooks run` is a process of its own.
            file.lock()?;
            let appended = append_whole(file, &line);
            file.unlock().and(appended)
        })
    }
}

/// Leaves no part of `line` behind when the disk is full, and joins it to no part of another.
fn append_whole(mut file: &File, line: &str) -> io::Result<()> {
    let length = file.metadata()?.len();
    let mut last = *b"\n";
    if length > 0 {
        file.read_at(&mut last, length - 1)?;
    }
    let line = if last == *b"\n" { Cow::Borrowed(line) } else { format!("\n{line}").into() };
    let written = file.write_all(line.as_bytes());
    if written.is_err() && file.metadata().is_ok_and(|now| now.len() > length) {
        // An append-only file refuses this, and then the next record ends the line.
        _ = file.set_len(length);
    }
    written
}

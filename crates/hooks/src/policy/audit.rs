//! A line for every event.

use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::SystemTime;

use sandwire_hooks_proto::{Class, Decision, Event, Kind, Provider, Verdict};
use serde::Serialize;

use crate::Failure;

const PRIVATE: u32 = 0o600;

pub(super) struct Audit {
    path: PathBuf,
    file: OnceLock<File>,
}

#[derive(Serialize)]
struct Record<'a> {
    version: u32,
    time: String,
    provider: Provider,
    kind: Kind,
    hook: &'a str,
    session: &'a str,
    call: Option<&'a str>,
    tool: Option<&'a str>,
    class: Option<Class>,
    subjects: Vec<String>,
    decision: Option<Verdict>,
    reason: &'a str,
    rewritten: bool,
    failure: Option<String>,
}

impl Audit {
    pub(super) fn new(path: PathBuf) -> Self {
        Self { path, file: OnceLock::new() }
    }

    pub(super) fn file(&self) -> io::Result<&File> {
        if let Some(file) = self.file.get() {
            return Ok(file);
        }
        let file = self.open().map_err(|error| {
            io::Error::new(error.kind(), format!("{}: {error}", self.path.display()))
        })?;
        Ok(self.file.get_or_init(|| file))
    }

    fn open(&self) -> io::Result<File> {
        let file = File::options().append(true).create(true).mode(PRIVATE).open(&self.path)?;
        let found = file.metadata()?;
        if found.is_file() && found.permissions().mode() & 0o077 != 0 {
            file.set_permissions(Permissions::from_mode(PRIVATE))?;
        }
        Ok(file)
    }

    pub(super) fn append(
        &self,
        event: &Event,
        decision: &Decision,
        failure: Option<&Failure>,
    ) -> io::Result<()> {
        let tool = event.tool.as_ref();
        let line = serde_json::to_string(&Record {
            version: 1,
            time: humantime::format_rfc3339_millis(SystemTime::now()).to_string(),
            provider: event.provider,
            kind: event.kind,
            hook: &event.hook,
            session: &event.session.id,
            call: tool.map(|tool| &*tool.id),
            tool: tool.map(|tool| &*tool.name),
            class: tool.map(|tool| tool.class),
            subjects: event.subjects(),
            decision: decision.verdict,
            reason: &decision.reason,
            rewritten: decision.input.is_some() || decision.output.is_some(),
            failure: failure.map(Failure::to_string),
        })?;
        let line = sandwire_framing::json::escape_controls(line) + "\n";
        // One write, so that the lines of several processes do not mix.
        self.file()?.write_all(line.as_bytes())
    }
}

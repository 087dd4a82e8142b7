//! A policy within the program that carries out the calls.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use sandwire_hooks_proto::{Decision, Event, Kind, Provider, Tool, Verdict};
use serde_json::json;
use serde_json::value::to_raw_value;
use tokio::time::Instant;

use crate::{Daemon, Fail, Failure, FarDisk, Handler, HandlerError, PolicyError, PolicyFile};

/// Judges the calls of a program whose tools work on another machine, such as an MCP server.
///
/// It decides and records as a [`Daemon`] does: it follows the edits of its file, keeps a deadline,
/// and fails closed. Give each event its [`home`](Event::home), project and directory there.
pub struct Gate {
    file: PolicyFile,
}

impl Gate {
    /// Reads the policy at `path`, which must have no mistake now.
    pub fn open(path: &Path) -> Result<Self, PolicyError> {
        Ok(Self { file: PolicyFile::open(path)? })
    }

    /// Opens the audit log now, so that a fault shows before the first call.
    pub fn open_audit(&self) -> io::Result<()> {
        self.file.policy().open_audit()
    }

    /// Decides on `event`, and records that. `disk` is asked only about a shell line that has
    /// globs, or a word that may be a file's name.
    pub async fn decide(&self, event: &Arc<Event>, disk: &dyn FarDisk) -> Decision {
        self.file.refresh();
        Daemon::new(Provider::Mcp, OnDisk { file: &self.file, disk }).decide_now(event).await
    }

    /// Records that `event` was refused before the policy could judge it.
    pub fn record_refusal(&self, event: &Event, reason: String) -> io::Result<()> {
        self.file.record(event, &Decision::deny(reason), None)
    }

    /// Records what came of asking the user about `event`.
    pub fn record_answer(&self, event: &Event, verdict: Verdict, reason: String) -> io::Result<()> {
        let mut answered = event.clone();
        answered.kind = Kind::Permission;
        let decision = Decision { verdict: Some(verdict), reason, ..Decision::default() };
        self.file.record(&answered, &decision, None)
    }

    /// What the rules say about showing the lines of the file `path` that `search` has found: the
    /// stricter of their verdicts on reading it and on searching it. Nothing is recorded.
    pub fn verdict_on_found(&self, search: &Event, path: &str) -> Option<Verdict> {
        let Ok(input) = to_raw_value(&json!({ "path": path })) else { return Some(Verdict::Deny) };
        let policy = self.file.policy();
        let mut event = search.clone();
        let verdicts = ["read", "grep"].map(|name| {
            event.tool = Some(Tool::new(&search.session, name.into(), name.into(), Some(&input)));
            policy.rule_on_file(&event)
        });
        verdicts.into_iter().max().flatten()
    }
}

struct OnDisk<'a> {
    file: &'a PolicyFile,
    disk: &'a dyn FarDisk,
}

impl Handler for OnDisk<'_> {
    async fn decide(
        &self,
        event: &Arc<Event>,
        deadline: Instant,
    ) -> Result<Decision, HandlerError> {
        self.file.decide_with(event, deadline, Some(self.disk)).await
    }

    fn record(
        &self,
        event: &Event,
        decision: &Decision,
        failure: Option<&Failure>,
    ) -> io::Result<()> {
        self.file.record(event, decision, failure)
    }

    fn fail(&self) -> Fail {
        self.file.fail()
    }

    fn timeout(&self) -> Option<Duration> {
        self.file.timeout()
    }
}

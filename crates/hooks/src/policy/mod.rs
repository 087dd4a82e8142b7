//! A policy file: rules, handler programs and an audit log.

mod audit;
mod call;
mod disk;
mod example;
mod fields;
mod file;
mod globs;
mod pairs;
mod paths;
mod pattern;
mod program;
mod reload;
mod rule;
mod rules;
mod runs;
mod trial;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use sandwire_hooks_proto::{Decision, Event, Provider, Verdict};
use tokio::sync::Semaphore;
use tokio::time::Instant;

use self::audit::Audit;
pub use self::audit::AuditRecord;
pub use self::disk::{DirEntry, FarDisk};
use self::disk::{Disk, Listings};
pub use self::example::sample_event;
pub use self::file::PolicyError;
use self::program::Program;
pub use self::reload::PolicyFile;
pub use self::rules::Finding;
use self::rules::Rules;
pub use self::trial::{Mismatch, Trial};
use crate::{Fail, Failure, Handler, HandlerError};

/// Handler programs that run at once.
const MAX_PROGRAMS: usize = 32;

/// Rules judge a larger event on another thread, so that other gates keep their deadlines. So they
/// do one that makes them look at the disk.
const INLINE_BYTES: usize = 8 << 10;

/// A [`Handler`] that a TOML file describes.
pub struct Policy {
    fail: Fail,
    timeout: Option<Duration>,
    rules: Arc<Rules>,
    programs: Vec<Program>,
    running: Semaphore,
    folder: PathBuf,
    audit: Option<Audit>,
}

impl Policy {
    /// Reads the file at `path` once. [`PolicyFile`] follows its edits.
    pub fn load(path: &Path) -> Result<Self, PolicyError> {
        Self::parse(&file::read(path)?, path)
    }

    /// The text of a commented policy to start from. It protects its own file, which is at `path`
    /// from the project or from the root.
    pub fn starter(path: &str) -> String {
        let escaped = |letter: char| {
            if "*?[]{}!\\".contains(letter) { format!("\\{letter}") } else { letter.into() }
        };
        let glob = serde_json::Value::from(path.chars().map(escaped).collect::<String>());
        include_str!("starter.toml").replacen("POLICY", &glob.to_string(), 1)
    }

    /// Reads the `text` of the file at `path`, beside which its handlers and audit log are found.
    pub fn parse(text: &str, path: &Path) -> Result<Self, PolicyError> {
        let folder = std::path::absolute(path).unwrap_or_else(|_| path.into()).with_file_name("");
        let (file, rules) = file::parse(text, path, &folder)?;
        Ok(Self {
            fail: file.fail,
            timeout: file.timeout,
            rules: Arc::new(rules),
            programs: file.handler,
            running: Semaphore::new(MAX_PROGRAMS),
            audit: file.audit.map(|audit| Audit::new(folder.join(audit))),
            folder,
        })
    }

    /// Opens the audit log now, so that a fault shows before the first event.
    pub fn open_audit(&self) -> io::Result<()> {
        self.audit.as_ref().map_or(Ok(()), |audit| audit.with_log(|_, _| Ok(())))
    }

    /// Where the audit log is, if the policy keeps one. Each of its lines is an [`AuditRecord`].
    pub fn audit_path(&self) -> Option<&Path> {
        self.audit.as_ref().map(|audit| audit.path.as_path())
    }

    /// Tries the rules' examples and counterexamples, as calls in the directory `project`.
    pub fn test(&self, project: &Path) -> Vec<Trial> {
        trial::try_all(&self.rules, &project.to_string_lossy())
    }

    /// For a shell line, why the rules that allow by `runs` do not cover it.
    pub fn why_not_allowed(&self, event: &Event) -> Option<String> {
        self.rules.why_not_allowed(event)
    }

    /// The rules that match, the deciding one first.
    pub fn explain(&self, event: &Event) -> Vec<Finding> {
        self.rules.findings(event)
    }

    /// The commands of the handlers that are asked, unless a rule denies.
    pub fn handlers(&self, event: &Event) -> impl Iterator<Item = &[String]> {
        self.asked_about(event).map(Program::command)
    }

    fn asked_about(&self, event: &Event) -> impl Iterator<Item = &Program> {
        self.programs.iter().filter(|program| program.wants(event))
    }

    /// What the rules say of a file tool's call. That never depends on a disk.
    pub(crate) fn rule_on_file(&self, event: &Event) -> Option<Verdict> {
        self.rules.decide(event, &Disk::forbidden()).verdict
    }

    /// As [`Handler::decide`]. With `far_disk`, the call's paths are on that disk.
    pub(crate) async fn decide_with(
        &self,
        event: &Arc<Event>,
        deadline: Instant,
        far_disk: Option<&dyn FarDisk>,
    ) -> Result<Decision, HandlerError> {
        let ruled = self.judge(event, far_disk).await?;
        if ruled.verdict == Some(Verdict::Deny) {
            return Ok(ruled);
        }
        let asked = self.asked_about(event).map(|program| self.consult(program, event, deadline));
        let answers = futures::future::join_all(asked).await;
        let decision = answers.into_iter().fold(ruled, Decision::and);
        let (Some(input), Some(_)) = (&decision.input, &event.tool) else { return Ok(decision) };
        // What will run is the rewritten call, so the rules must hold for that too.
        let rewritten = event.rewritten(input);
        Ok(decision.and(self.judge(&Arc::new(rewritten), far_disk).await?))
    }

    async fn judge(
        &self,
        event: &Arc<Event>,
        far_disk: Option<&dyn FarDisk>,
    ) -> Result<Decision, HandlerError> {
        let size = event.tool.as_ref().map_or(event.prompt.len(), |tool| tool.input.get().len());
        // Claude Code lets a call through if we are late, so there nothing may hold up the timer.
        if size <= INLINE_BYTES && event.provider != Provider::Claude {
            let disk = Disk::forbidden();
            let decision = self.rules.decide(event, &disk);
            if !disk.was_wanted.get() {
                return Ok(decision);
            }
        }
        if let Some(far_disk) = far_disk {
            return self.judge_by_listings(event, far_disk).await;
        }
        let rules = self.rules.clone();
        let event = event.clone();
        Ok(sandwire_transport::thread::run(move || rules.decide(&event, &Disk::allowed())).await?)
    }

    /// Each round fetches, all at once, the directories that the one before has missed. So a glob
    /// costs a round trip for each of its levels.
    async fn judge_by_listings(
        &self,
        event: &Arc<Event>,
        far_disk: &dyn FarDisk,
    ) -> Result<Decision, HandlerError> {
        let mut listings = Listings::default();
        loop {
            let rules = self.rules.clone();
            let event = event.clone();
            let round = move || {
                let disk = Disk::far(listings);
                (rules.decide(&event, &disk), disk.into_listings())
            };
            let decision;
            (decision, listings) = sandwire_transport::thread::run(round).await?;
            if listings.is_complete() || decision.verdict == Some(Verdict::Deny) {
                return Ok(decision);
            }
            listings.fetch_missed(far_disk).await?;
        }
    }

    /// One handler's failure must not erase what the others and the rules have decided.
    async fn consult(&self, program: &Program, event: &Event, deadline: Instant) -> Decision {
        let asked = program.ask(event, &self.folder, &self.running, deadline).await;
        asked.unwrap_or_else(|error| {
            let detail = error.detail();
            let decision = self.fail.decision(&Failure::Handler(error.into()));
            Decision { reason: decision.reason + &detail, ..decision }
        })
    }
}

impl Handler for Policy {
    async fn decide(
        &self,
        event: &Arc<Event>,
        deadline: Instant,
    ) -> Result<Decision, HandlerError> {
        self.decide_with(event, deadline, None).await
    }

    fn record(
        &self,
        event: &Event,
        decision: &Decision,
        failure: Option<&Failure>,
    ) -> io::Result<()> {
        self.audit.as_ref().map_or(Ok(()), |audit| audit.append(event, decision, failure))
    }

    fn fail(&self) -> Fail {
        self.fail
    }

    fn timeout(&self) -> Option<Duration> {
        self.timeout
    }
}

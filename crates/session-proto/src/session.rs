//! Params and results of the methods that manage sessions.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::{Hello, Snapshot, is_default};

/// Params that are written as `{}` and read from anything.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "IgnoredAny")]
pub struct NoParams {}

impl From<IgnoredAny> for NoParams {
    fn from(_: IgnoredAny) -> Self {
        Self {}
    }
}

/// The result of a shutdown.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct ShuttingDown {
    /// Always true.
    pub shutting_down: bool,
}

/// Names one command among all that ever ran.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Token {
    /// The guardian's process.
    pub guardian_epoch: String,
    /// Changes whenever the main shell is replaced.
    pub session_epoch: String,
    /// Counts the commands of one shell, from 1.
    pub generation: u64,
}

/// Names a session, with the conditions that a kill or an interrupt may set.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SessionParams {
    /// The session.
    pub thread_id: String,
    /// Kill it only if no command runs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub only_if_idle: bool,
    /// Interrupt only this command of the current shell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected_generation: Option<u64>,
    /// Interrupt only this command.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected_execution: Option<Token>,
    /// Interrupt only under this guardian.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected_guardian_epoch: Option<String>,
}

impl SessionParams {
    /// No conditions.
    pub fn new(thread_id: impl Into<String>) -> Self {
        Self { thread_id: thread_id.into(), ..Self::default() }
    }
}

/// The params of `session.configure`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ConfigureParams {
    /// The settings, which also name the session.
    pub snapshot: Snapshot,
    /// What to do with them.
    pub transition: Transition,
}

/// What `session.configure` does. All but the first need a session.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::VariantArray)]
#[serde(rename_all = "snake_case")]
pub enum Transition {
    /// Creates the session, or attaches to it and ignores the snapshot.
    FirstCall,
    /// Takes the snapshot but its directory, and keeps the shell.
    ModeChange,
    /// Takes the snapshot but its directory, and replaces the shell.
    Reset,
    /// Takes the whole snapshot, and leaves the shell where it is.
    WorkspaceChange,
}

/// The result of `session.configure`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Configured {
    /// A command with which a person can join; sandwire gives none.
    pub attach_hint: Option<String>,
    /// The guardian's settings, from 1.3.
    pub snapshot: Option<Snapshot>,
    /// Whether the session was there already, from 1.3.
    #[serde(default)]
    pub attached_existing: bool,
}

/// A description of a session. Its times are from 1.3.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SessionInfo {
    /// Its name.
    pub thread_id: String,
    /// The shell's directory.
    pub cwd: String,
    /// The main shell, unless it has ended.
    pub shell_pid: Option<u32>,
    /// The key of the latest command.
    pub command_id: Option<String>,
    /// Whether a foreground command runs.
    pub running: bool,
    /// The background commands that run, sorted.
    pub background_command_ids: Vec<String>,
    /// When it began.
    pub created_at_unix_ms: Option<u64>,
    /// When it last had a request or output.
    pub last_activity_unix_ms: Option<u64>,
    /// When its latest command began.
    pub last_command_at_unix_ms: Option<u64>,
    /// Whether it has had a command.
    #[serde(default)]
    pub ever_ran_command: bool,
    /// Its guardian, in a list, from 1.6.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runtime: Option<Hello>,
}

impl SessionInfo {
    /// Whether any command runs.
    pub fn is_busy(&self) -> bool {
        self.running || !self.background_command_ids.is_empty()
    }
}

/// The params of `session.read_output`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct JournalParams {
    /// The session.
    pub thread_id: String,
    /// Whose cursor to move.
    pub consumer_id: String,
}

/// The result of `session.read_output`. Read on until `output` is empty.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Journal {
    /// Raw terminal text.
    pub output: String,
    /// The number of the last chunk delivered.
    pub next_seq: u64,
    /// Whether unread chunks were dropped.
    pub gap: bool,
}

/// The params of `session.prune`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PruneParams {
    /// Replaces the daemon's own limits on idleness.
    pub idle_seconds: Option<u64>,
}

/// The result of `session.prune`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pruned {
    /// The sessions that were ended, sorted.
    pub removed_thread_ids: Vec<String>,
    /// Those past the limit but busy, sorted.
    pub skipped_active_thread_ids: Vec<String>,
    /// Sockets of dead guardians, now removed.
    pub stale_socket_count: u64,
    /// Guardians that live but do not answer.
    pub unreachable_guardian_count: u64,
}

/// The params of `shell.cancel_action`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CancelParams {
    /// The session.
    pub thread_id: String,
    /// The key to mark.
    pub cancellation_key: String,
    /// Mark it only under this guardian.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected_guardian_epoch: Option<String>,
}

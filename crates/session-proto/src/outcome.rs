//! The result of `shell.run_action`.

use serde::{Deserialize, Serialize};

use crate::{Snapshot, Token};

/// The result of `shell.run_action`. A refusal by the shell is a result too, with `error` set.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ActionResult {
    /// New output as a terminal shows it, and a trailer for people.
    pub output: Option<String>,
    /// The same without the trailer, instead, if asked for. From 1.5.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compact_output: Option<String>,
    /// The command's number in its shell, from 1.5.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command_generation: Option<u64>,
    /// The command, from 1.5.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub execution_token: Option<Token>,
    /// Where it ran.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action_context: Option<ActionContext>,
    /// A file with the output that did not fit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dropped_output_file: Option<String>,
    /// Whether the head of the output was left out.
    #[serde(default)]
    pub output_truncated: bool,
    /// The answer to `inspect` and `prompt`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workflow: Option<serde_json::Value>,
    /// Present unless `error` is, from 1.4.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<State>,
    /// The guardian's settings after the action.
    pub snapshot: Snapshot,
    /// Why nothing was done.
    pub error: Option<ActionError>,
}

impl ActionResult {
    /// A result that says nothing yet.
    pub fn new(snapshot: Snapshot) -> Self {
        Self {
            output: None,
            compact_output: None,
            command_generation: None,
            execution_token: None,
            action_context: None,
            dropped_output_file: None,
            output_truncated: false,
            workflow: None,
            state: None,
            snapshot,
            error: None,
        }
    }
}

/// Where an action ran.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ActionContext {
    /// The session.
    pub thread_id: String,
    /// Its workspace.
    pub workspace_root: String,
}

/// How a command stands.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct State {
    /// Whether it runs.
    pub process_status: ProcessStatus,
    /// Its shell, if not the main one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub background_id: Option<String>,
    /// While it runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub running_for_seconds: Option<u64>,
    /// The shell's `$?`, once it has ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    /// The shell's directory.
    pub cwd: String,
    /// What it seems to be doing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turn_state: Option<TurnState>,
}

/// Whether a command runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "the names say it all")]
pub enum ProcessStatus {
    Running,
    Exited,
}

/// What an interactive program seems to be doing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "the names say it all")]
pub enum TurnState {
    Busy,
    AwaitingInput,
    AwaitingApproval,
    Unknown,
}

/// Why the shell did nothing.
#[derive(
    Debug, Clone, PartialEq, Serialize, Deserialize, thiserror::Error, strum::EnumDiscriminants,
)]
#[serde(tag = "kind", content = "message", rename_all = "snake_case")]
#[strum_discriminants(
    name(ErrorKind),
    doc = "The `kind` of an [`ActionError`].",
    derive(strum::Display, strum::VariantArray),
    strum(serialize_all = "snake_case")
)]
pub enum ActionError {
    /// A foreground command runs.
    #[error("a command has been running for {duration_seconds:.0} s: {current_command:.200}")]
    CommandAlreadyRunning {
        /// Its text.
        current_command: String,
        /// For how long.
        duration_seconds: f64,
    },
    /// The mode forbids the command.
    #[error("{0}")]
    CommandNotAllowed(String),
    /// The command was malformed or cancelled, or could not be started.
    #[error("{0}")]
    CommandExecution(String),
    /// The action does not fit the shell's state.
    #[error("{0}")]
    InvalidInput(String),
    /// There is no session yet.
    #[error("the session is not initialized")]
    BashStateNotInitialized,
    /// The shell did not start.
    #[error("{0}")]
    ShellInitialization(String),
    /// The action names another session.
    #[error("{0}")]
    ThreadIdMismatch(String),
    /// Anything else.
    #[error("{0}")]
    Other(String),
    /// Some daemons' word for one case of `InvalidInput`.
    #[error("no command is running")]
    NoActiveCommand(Option<serde_json::Value>),
    /// Some daemons' word for one case of `InvalidInput`.
    #[error("there is no such background command")]
    BackgroundSessionNotFound(Option<serde_json::Value>),
    /// Some daemons' word for one case of `InvalidInput`.
    #[error("there is nothing to type")]
    EmptyInteractiveInput(Option<serde_json::Value>),
    /// Some daemons' word for one case of `InvalidInput`.
    #[error("the command has ended")]
    InteractiveTargetNotRunning(Option<serde_json::Value>),
}

//! The client's view of a session.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// A session's settings. The guardian's copy is the one that counts.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    /// What commands may run.
    pub bash_command_mode: CommandMode,
    /// The client's own; stored and returned.
    pub file_edit_mode: EditMode,
    /// The client's own; stored and returned.
    pub write_if_empty_mode: EditMode,
    /// The client's own; stored and returned.
    pub whitelist_for_overwrite: Map<String, Value>,
    /// The kind of session.
    pub mode: Mode,
    /// An absolute path.
    pub workspace_root: String,
    /// The session's name.
    pub chat_id: String,
    /// The shell's directory, unless that is `workspace_root`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub cwd: String,
    /// The client's own; stored and returned.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub edit_mutation_receipts: Vec<Value>,
}

impl Snapshot {
    /// A session in which anything may run.
    pub fn new(session: impl Into<String>, workspace_root: impl Into<String>) -> Self {
        let all = || EditMode { allowed_globs: Allowed::all() };
        Self {
            bash_command_mode: CommandMode {
                bash_mode: BashMode::NormalMode,
                allowed_commands: Allowed::all(),
            },
            file_edit_mode: all(),
            write_if_empty_mode: all(),
            whitelist_for_overwrite: Map::new(),
            mode: Mode::Wcgw,
            workspace_root: workspace_root.into(),
            chat_id: session.into(),
            cwd: String::new(),
            edit_mutation_receipts: Vec::new(),
        }
    }

    /// The shell's directory.
    pub fn directory(&self) -> &str {
        if self.cwd.is_empty() { &self.workspace_root } else { &self.cwd }
    }

    /// Sets the shell's directory.
    pub fn set_directory(&mut self, directory: &str) {
        self.cwd = if directory == self.workspace_root { String::new() } else { directory.into() };
    }
}

/// What commands may run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommandMode {
    /// The kind of shell.
    pub bash_mode: BashMode,
    /// Words with which a simple command may begin.
    pub allowed_commands: Allowed,
}

/// The kind of shell.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BashMode {
    /// An ordinary one.
    NormalMode,
    /// Restricted bash.
    RestrictedMode,
}

/// Which files the client may change.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct EditMode {
    /// Their globs.
    pub allowed_globs: Allowed,
}

/// Everything, nothing, or what a list names.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Allowed {
    /// `all`; any other word means nothing.
    Word(String),
    /// Only these.
    List(Vec<String>),
}

impl Allowed {
    /// Everything.
    pub fn all() -> Self {
        Self::Word("all".into())
    }
}

/// The kind of session.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// Only commands that read.
    Architect,
    /// What the allow list says.
    CodeWriter,
    /// The same, and what any unknown mode reads as.
    #[serde(other)]
    Wcgw,
}

//! The conversation that events and tool calls belong to.

use serde::Serialize;

/// A conversation.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Session {
    /// The host's id.
    pub id: String,
    /// The turn's id.
    pub turn: String,
    /// The working directory.
    pub cwd: String,
    /// The model's id.
    pub model: String,
}

//! What happened, whichever host it happened in.

use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;
use strum::{Display, EnumString, VariantArray};

use crate::json::{Json, merged};
use crate::tool::as_object;
use crate::{Inventory, Session, Tool};

/// A host, and so a dialect.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Display, EnumString, VariantArray)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Provider {
    /// OpenCode, through a shim.
    OpenCode,
    /// OpenClaw, through a shim.
    OpenClaw,
    /// Claude Code, which starts a process for each event.
    #[strum(to_string = "claude", serialize = "claude-code")]
    Claude,
    /// An MCP server that gates its own tools, within its process. It has no frames.
    Mcp,
}

macro_rules! kinds {
    ($($kind:ident = $name:literal,)*) => {
        /// What an event is.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, VariantArray)]
        pub enum Kind {
            $(#[doc = concat!("`", $name, "`")] #[serde(rename = $name)] #[strum(to_string = $name)] $kind,)*
        }
    };
}

kinds! {
    SessionStart = "session.start",
    SessionEnd = "session.end",
    Prompt = "prompt.submitted",
    ToolPre = "tool.pre",
    ToolPost = "tool.post",
    ToolError = "tool.error",
    Permission = "permission.request",
    AgentStop = "agent.stop",
    SubagentStart = "subagent.start",
    SubagentStop = "subagent.stop",
    CompactPre = "compact.pre",
    CompactPost = "compact.post",
    ModelRequest = "model.request",
    ModelResponse = "model.response",
    Notification = "notification",
    FileEdited = "file.edited",
    Inventory = "mcp.inventory",
    Other = "other",
}

impl Kind {
    /// Whether a denial stops something.
    pub fn is_gate(self) -> bool {
        matches!(self, Self::ToolPre | Self::Prompt | Self::Permission)
    }

    pub(crate) fn has_tool(self) -> bool {
        matches!(self, Self::ToolPre | Self::ToolPost | Self::ToolError | Self::Permission)
    }
}

/// One event. Text that the host did not give is empty, and is left out of the JSON.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Event {
    /// The host.
    pub provider: Provider,
    /// What happened.
    pub kind: Kind,
    /// The host's name for it.
    pub hook: String,
    /// Where it happened.
    pub session: Session,
    /// The project's root, which stays the same when the agent changes directory.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub project: String,
    /// The home directory, if it may not be that of this process.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub home: String,
    /// The subagent that it concerns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subagent: Option<Subagent>,
    /// For the tool and permission kinds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<Tool>,
    /// What the user submitted.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub prompt: String,
    /// The agent's last words of a turn.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub final_message: String,
    /// What the turn cost.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// The file that was edited.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub path: String,
    /// A notification's text.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// How a session started.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub source: String,
    /// Why it ended.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// For [`Kind::Inventory`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inventory: Option<Inventory>,
    /// The host's frame, which is JSON.
    #[serde(serialize_with = "as_json")]
    pub raw: String,
}

/// Only here is it checked again, since most events are never written.
fn as_json<S: Serializer>(text: &str, output: S) -> Result<S::Ok, S::Error> {
    serde_json::from_str::<&RawValue>(text).ok().serialize(output)
}

impl Event {
    /// An event of which nothing else is known.
    pub fn new(provider: Provider, kind: Kind) -> Self {
        Self {
            provider,
            kind,
            hook: String::new(),
            session: Session::default(),
            project: String::new(),
            home: String::new(),
            subagent: None,
            tool: None,
            prompt: String::new(),
            final_message: String::new(),
            usage: None,
            path: String::new(),
            message: String::new(),
            source: String::new(),
            reason: String::new(),
            inventory: None,
            raw: String::new(),
        }
    }

    /// The event as its host would run it, once a handler has given the tool this `input`.
    #[must_use]
    pub fn rewritten(&self, input: &RawValue) -> Self {
        let mut event = self.clone();
        if let Some(tool) = &mut event.tool {
            let given = as_object(Json::of(Some(input)));
            tool.set_input(match self.provider {
                // A member that the rewrite leaves out keeps its old value there.
                Provider::OpenClaw => merged(&tool.input, &given).unwrap_or(given),
                Provider::OpenCode | Provider::Claude | Provider::Mcp => given,
            });
        }
        event
    }

    /// What the event is about: the prompt, or its tool's [subjects](Tool::subjects).
    pub fn subjects(&self) -> Vec<String> {
        let own = || {
            [&self.prompt, &self.path]
                .into_iter()
                .filter(|text| !text.is_empty())
                .cloned()
                .collect()
        };
        self.tool.as_ref().map_or_else(own, Tool::subjects)
    }
}

/// An agent that another has started.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Subagent {
    /// The host's id.
    pub id: String,
    /// The host's name for its sort.
    pub r#type: String,
}

/// Tokens and money.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// Tokens read.
    pub input: u64,
    /// Tokens written.
    pub output: u64,
    /// Tokens read from the cache.
    #[serde(alias = "cacheRead")]
    pub cache_read: u64,
    /// Tokens written to the cache.
    #[serde(alias = "cacheWrite")]
    pub cache_write: u64,
    /// As the host counts it.
    #[serde(skip_deserializing)]
    pub cost: Option<f64>,
}

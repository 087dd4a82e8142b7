//! The params of `shell.run_action`.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use strum::VariantArray;

use crate::{Snapshot, Token, is_default};

/// The params of `shell.run_action`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ActionParams {
    /// Creates the session if there is none.
    pub snapshot: Snapshot,
    /// What to do.
    pub command: ActionCommand,
    /// An action runs once for each key; a repeat gets the same result.
    pub request_key: String,
    /// Whose place in the output to use.
    #[serde(default)]
    pub consumer_id: String,
    /// From 1.5.
    #[serde(default, skip_serializing_if = "is_default")]
    pub options: Options,
}

impl ActionParams {
    /// `action`, for the session of `snapshot`.
    pub fn new(snapshot: Snapshot, action: Action, request_key: impl Into<String>) -> Self {
        let thread_id = snapshot.chat_id.clone();
        Self {
            snapshot,
            command: ActionCommand { action_json: action, wait_for_seconds: None, thread_id },
            request_key: request_key.into(),
            consumer_id: String::new(),
            options: Options::default(),
        }
    }
}

/// An action, and how long its reply may wait.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Shorthand")]
pub struct ActionCommand {
    /// The action.
    pub action_json: Action,
    /// 15 if absent. It limits the reply, never the command.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wait_for_seconds: Option<f32>,
    /// The session.
    pub thread_id: String,
}

/// What to do. Without a `bg_command_id`, an action concerns the main shell.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, strum::EnumDiscriminants)]
#[serde(tag = "type", rename_all = "snake_case")]
#[strum_discriminants(
    name(ActionType),
    doc = "The `type` of an [`Action`].",
    derive(strum::Display, strum::VariantArray),
    strum(serialize_all = "snake_case")
)]
#[non_exhaustive]
pub enum Action {
    /// Starts a command.
    Command {
        /// Shell text.
        command: String,
        /// In a new shell, without waiting.
        #[serde(default)]
        is_background: bool,
        /// Allows several statements on one line.
        #[serde(default)]
        allow_multi: bool,
    },
    /// Waits, and returns new output.
    StatusCheck {
        /// Always true.
        #[serde(default = "yes")]
        status_check: bool,
        /// Which shell.
        bg_command_id: Option<String>,
        /// Asks for earlier lines too.
        scrollback_lines: Option<u64>,
        /// Asks for output even if none is new.
        #[serde(default)]
        verbose: bool,
    },
    /// Types text.
    SendText {
        /// The text.
        send_text: String,
        /// Which shell.
        bg_command_id: Option<String>,
        /// Then presses Enter.
        #[serde(default)]
        submit: bool,
    },
    /// Presses keys.
    SendSpecials {
        /// The keys.
        send_specials: Vec<Key>,
        /// Which shell.
        bg_command_id: Option<String>,
        /// Then presses Enter.
        #[serde(default)]
        submit: bool,
    },
    /// Types bytes.
    SendAscii {
        /// The bytes.
        send_ascii: Vec<u8>,
        /// Which shell.
        bg_command_id: Option<String>,
        /// Then presses Enter.
        #[serde(default)]
        submit: bool,
    },
    /// Returns the screen at once.
    Screen {
        /// Always true.
        #[serde(default = "yes")]
        screen: bool,
        /// Which shell.
        bg_command_id: Option<String>,
        /// Only this many last rows.
        lines: Option<usize>,
        /// Only what has changed.
        #[serde(default)]
        diff: bool,
    },
    /// Returns the screen once it is quiet.
    WaitForTurn {
        /// Always true.
        #[serde(default = "yes")]
        wait_for_turn: bool,
        /// Which shell.
        bg_command_id: Option<String>,
        /// A program whose prompts the daemon may know.
        recognizer: Option<String>,
        /// How long the screen must stay the same.
        quiet_ms: Option<u64>,
        /// The longest wait.
        timeout_seconds: Option<f32>,
        /// Only this many last rows.
        lines: Option<usize>,
        /// Waits on while a recogniser says busy.
        #[serde(default)]
        wait_through_busy: bool,
    },
    /// Needs the capability `agent_workflows`.
    Inspect(Map<String, Value>),
    /// Needs the capability `agent_workflows`.
    Prompt(Map<String, Value>),
}

fn yes() -> bool {
    true
}

impl Action {
    /// Runs any shell text in the main shell.
    pub fn command(text: impl Into<String>) -> Self {
        Self::Command { command: text.into(), is_background: false, allow_multi: true }
    }

    /// Asks for the new output of the main shell, or of a background one.
    pub fn status_check(bg_command_id: Option<String>) -> Self {
        Self::StatusCheck {
            status_check: true,
            bg_command_id,
            scrollback_lines: None,
            verbose: false,
        }
    }
}

/// A key that has no text.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum Key {
    Enter,
    #[serde(rename = "Key-up")]
    Up,
    #[serde(rename = "Key-down")]
    Down,
    #[serde(rename = "Key-right")]
    Right,
    #[serde(rename = "Key-left")]
    Left,
    #[serde(rename = "Ctrl-c")]
    CtrlC,
    #[serde(rename = "Ctrl-d")]
    CtrlD,
    #[serde(rename = "Ctrl-z")]
    CtrlZ,
}

impl Key {
    /// What a terminal sends for it.
    pub fn bytes(self) -> &'static [u8] {
        match self {
            Self::Enter => b"\r",
            Self::Up => b"\x1b[A",
            Self::Down => b"\x1b[B",
            Self::Right => b"\x1b[C",
            Self::Left => b"\x1b[D",
            Self::CtrlC => b"\x03",
            Self::CtrlD => b"\x04",
            Self::CtrlZ => b"\x1a",
        }
    }
}

/// Preconditions, checked before any effect, and the form of the result.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Options {
    /// Returns the body without its trailer.
    pub compact_output: bool,
    /// Only for this command of the current shell.
    pub expected_generation: Option<u64>,
    /// Only for this command.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected_execution: Option<Token>,
    /// Only under this guardian.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected_guardian_epoch: Option<String>,
    /// Fails unless the guardian enforces the above.
    #[serde(default, skip_serializing_if = "is_default")]
    pub require_generation_binding: bool,
    /// Lets `shell.cancel_action` keep the command from starting.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cancellation_key: Option<String>,
    /// Lets the wait end when the command seems to want input. A daemon may ignore it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub return_when_awaiting_input: bool,
}

/// Also read: an action without its `type`, as a string, or spread over the command itself.
#[derive(Deserialize)]
struct Shorthand {
    action_json: Option<Value>,
    wait_for_seconds: Option<f32>,
    thread_id: String,
    #[serde(flatten)]
    spread: Map<String, Value>,
}

impl TryFrom<Shorthand> for ActionCommand {
    type Error = serde_json::Error;

    fn try_from(shorthand: Shorthand) -> serde_json::Result<Self> {
        let mut fields = match shorthand.action_json {
            Some(Value::String(text)) => serde_json::from_str(&text)?,
            Some(value) => serde_json::from_value(value)?,
            None => shorthand.spread,
        };
        if !fields.contains_key("type") {
            let mut types = ActionType::VARIANTS.iter().map(ToString::to_string);
            let named = types.find(|name| fields.get(name).is_some_and(|value| !value.is_null()));
            fields.extend(named.map(|name| ("type".into(), name.into())));
        }
        Ok(Self {
            action_json: serde_json::from_value(fields.into())?,
            wait_for_seconds: shorthand.wait_for_seconds,
            thread_id: shorthand.thread_id,
        })
    }
}

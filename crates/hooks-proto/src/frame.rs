//! From bytes to a frame.

use std::time::Duration;

use crate::dialect::{claude, openclaw, opencode};
use crate::json::{self, Json};
use crate::{Body, Event, Fault, Kind, MAX_DEPTH, MAX_FRAME_BYTES, Provider};

/// One line from a shim, or all of Claude Code's input.
#[derive(Debug, Clone)]
pub struct Frame {
    /// What the reply must repeat.
    pub seq: i64,
    /// How long the shim will wait.
    pub timeout: Option<Duration>,
    /// What it says.
    pub body: Body,
}

/// A frame that cannot be read, with what its start reveals.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("{fault}")]
pub struct Undecodable {
    /// What is wrong.
    pub fault: Fault,
    /// What to reply to. None if nobody can be waiting.
    pub seq: Option<i64>,
    /// What it was meant to be. If that is unknown, a tool call: the kind that it is worst to miss.
    pub kind: Kind,
    /// The host's name for it, or empty if that is not one of [`Provider::hooks`].
    pub hook: &'static str,
}

impl Provider {
    /// Reads a frame. Of one that is too large, the first [`MAX_FRAME_BYTES`] are enough.
    pub fn decode(self, bytes: &[u8]) -> Result<Frame, Undecodable> {
        let repaired = json::repair(bytes);
        let text = match repaired.trim_start_matches('\u{feff}').trim_ascii() {
            "null" if self != Self::Claude => "{}",
            text => text,
        };
        let [seq, hook, first, second, timeout] = json::pick(
            text,
            match self {
                Self::OpenCode => ["seq", "hook", "input", "output", ""],
                Self::OpenClaw => ["seq", "hook", "event", "ctx", "timeoutMs"],
                Self::Claude => ["", "hook_event_name", "", "", ""],
                Self::Mcp => [""; 5],
            },
        );
        let name = hook.string();
        let known = self.hooks().iter().find(|(hook, _)| name.as_deref() == Some(hook));
        let kind = name.as_ref().map(|_| known.map_or(Kind::Other, |(_, kind)| *kind));
        let number = seq.parse::<i64>();
        let refuse = |fault| Undecodable {
            fault,
            seq: number.or((name.is_some() || self == Self::Claude).then_some(0)),
            kind: kind.unwrap_or(Kind::ToolPre),
            hook: known.map_or("", |(hook, _)| hook),
        };
        let require = |holds: bool, fault| holds.then_some(()).ok_or_else(|| refuse(fault));
        require(bytes.len() < MAX_FRAME_BYTES, Fault::TooLarge)?;
        require(!json::is_deeper_than(text, MAX_DEPTH), Fault::TooDeep)?;
        require(json::is_object(text), Fault::Malformed)?;
        require(number.is_some() || seq.0.is_none(), Fault::Mistyped("seq"))?;
        require(
            name.is_some() || hook.0.is_none() && self != Self::Claude,
            Fault::Mistyped("hook"),
        )?;

        let mut event = Box::new(Event::new(self, kind.unwrap_or(Kind::Other)));
        event.hook = name.clone().unwrap_or_default();
        event.raw = text.to_owned();
        let body = match self {
            Self::OpenCode => opencode::read(event, first, second),
            Self::OpenClaw => openclaw::read(event, first, second),
            Self::Claude => claude::read(event, text),
            Self::Mcp => Err(Fault::Malformed),
        }
        .map_err(refuse)?;
        if let Body::Event(event) = &body
            && event.kind == Kind::ToolPre
        {
            require(
                event.tool.as_ref().is_some_and(|tool| tool.is_legible()),
                Fault::Mistyped("tool name or command"),
            )?;
        }
        Ok(Frame {
            seq: number.unwrap_or(0),
            timeout: milliseconds(timeout).filter(|_| self == Self::OpenClaw),
            body,
        })
    }
}

fn milliseconds(value: Json) -> Option<Duration> {
    Duration::try_from_secs_f64(value.parse::<f64>().filter(|count| *count > 0.0)? / 1e3).ok()
}

//! What is decided, and how much of it each host can carry.

use std::io::Write;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use strum::{Display, VariantArray};

use crate::dialect::{claude, openclaw, opencode};
use crate::{Event, Kind, Provider};

/// The answer itself. A stricter one is greater.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Display,
    VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Verdict {
    /// Skips the host's own question.
    Allow,
    /// Keeps an agent that wants to stop at work.
    Continue,
    /// Shows the model the reason beside a tool's output.
    FlagOutput,
    /// Leaves it to the user.
    Ask,
    /// Blocks it.
    Deny,
}

/// A decision. The default is none, which leaves the host's own permissions in charge.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Decision {
    /// The answer.
    #[serde(rename = "decision")]
    pub verdict: Option<Verdict>,
    /// Why, for the model or the user.
    pub reason: String,
    /// The tool's input instead.
    pub input: Option<Box<RawValue>>,
    /// Text to add for the model.
    pub context: Option<String>,
    /// The tool's output instead.
    pub output: Option<Box<RawValue>>,
    /// Text for the user.
    pub system_message: Option<String>,
    /// Stops the agent, for this reason.
    pub stop: Option<String>,
}

/// What a host can do about one kind of event.
#[derive(Default)]
pub(crate) struct Powers {
    pub(crate) verdicts: &'static [Verdict],
    pub(crate) input: bool,
    pub(crate) context: bool,
    pub(crate) output: bool,
    pub(crate) system_message: bool,
    pub(crate) stop: bool,
}

impl Provider {
    fn powers(self, kind: Kind) -> Option<Powers> {
        match self {
            Self::OpenCode => opencode::powers(kind),
            Self::OpenClaw => openclaw::powers(kind),
            Self::Claude => claude::powers(kind),
            Self::Mcp => (kind == Kind::ToolPre).then(|| Powers {
                verdicts: &[Verdict::Allow, Verdict::Ask, Verdict::Deny],
                input: true,
                context: true,
                ..Powers::default()
            }),
        }
    }

    /// Whether a decision on this kind has any effect. If not, it can only be observed.
    pub fn heeds(self, kind: Kind) -> bool {
        self.powers(kind).is_some()
    }
}

impl Decision {
    /// A denial.
    pub fn deny(reason: impl Into<String>) -> Self {
        Self { verdict: Some(Verdict::Deny), reason: reason.into(), ..Self::default() }
    }

    /// Both together: the stricter verdict, both contexts, and the later of two rewrites.
    #[must_use]
    pub fn and(self, later: Self) -> Self {
        let join = |first: Option<String>, second: Option<String>| {
            first.into_iter().chain(second).reduce(|first, second| first + "\n" + &second)
        };
        Self {
            verdict: self.verdict.max(later.verdict),
            reason: if later.verdict > self.verdict { later.reason } else { self.reason },
            input: later.input.or(self.input),
            context: join(self.context, later.context),
            output: later.output.or(self.output),
            system_message: join(self.system_message, later.system_message),
            stop: self.stop.or(later.stop),
        }
    }

    /// As much as the event's host can carry. A question that it cannot ask becomes a denial, unless
    /// it is asking already.
    #[must_use]
    pub fn fitted(self, event: &Event) -> Self {
        if event.provider == Provider::Claude && event.hook == claude::SKILL_SHELL {
            return claude::fitted_to_skill(self);
        }
        let can = event.provider.powers(event.kind).unwrap_or_default();
        let verdict = match self.verdict {
            Some(Verdict::Ask)
                if !can.verdicts.contains(&Verdict::Ask) && event.kind != Kind::Permission =>
            {
                Some(Verdict::Deny)
            }
            verdict => verdict,
        };
        Self {
            verdict: verdict.filter(|verdict| can.verdicts.contains(verdict)),
            reason: self.reason,
            input: self.input.filter(|_| can.input),
            context: self.context.filter(|_| can.context),
            output: self.output.filter(|_| can.output),
            system_message: self.system_message.filter(|_| can.system_message),
            stop: self.stop.filter(|_| can.stop),
        }
    }

    /// Appends the reply to `event`, [fitted](Self::fitted), as one line.
    pub fn write(self, seq: i64, event: &Event, line: &mut Vec<u8>) {
        let (decision, start) = (self.fitted(event), line.len());
        let members = match event.provider {
            Provider::OpenCode => opencode::reply(decision, event),
            Provider::OpenClaw => [openclaw::reply(decision, event.kind), None],
            Provider::Claude => [claude::reply(decision, event), None],
            Provider::Mcp => [None, None],
        };
        if event.provider == Provider::Claude {
            line.extend(members[0].as_ref().map_or("{}", |reply| reply.get()).as_bytes());
        } else {
            _ = write!(line, r#"{{"seq":{seq}"#);
            for (name, member) in ["output", "error"].iter().zip(members) {
                _ = member.map(|member| write!(line, r#","{name}":{member}"#));
            }
            line.push(b'}');
        }
        // A rewrite may be pretty-printed. In JSON a line end can only be white space.
        line[start..]
            .iter_mut()
            .filter(|byte| matches!(byte, b'\n' | b'\r'))
            .for_each(|byte| *byte = b' ');
        line.push(b'\n');
    }

    /// The reason, if the verdict is `verdict`. A shim takes an empty one for no verdict.
    pub(crate) fn reason_for(&self, verdict: Verdict) -> Option<&str> {
        (self.verdict == Some(verdict)).then(|| match verdict {
            _ if !self.reason.is_empty() => &self.reason,
            Verdict::Ask => "Approval required",
            _ => "blocked by a sandwire hook",
        })
    }
}

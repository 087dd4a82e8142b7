//! What is decided.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use strum::{Display, VariantArray};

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
pub(crate) struct Capabilities {
    pub(crate) verdicts: &'static [Verdict],
    pub(crate) input: bool,
    pub(crate) context: bool,
    pub(crate) output: bool,
    pub(crate) system_message: bool,
    pub(crate) stop: bool,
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

    /// The reason, if the verdict is `verdict`. A shim takes an empty one for no verdict.
    pub(crate) fn reason_for(&self, verdict: Verdict) -> Option<&str> {
        (self.verdict == Some(verdict)).then(|| match verdict {
            _ if !self.reason.is_empty() => &self.reason,
            Verdict::Ask => "Approval required",
            _ => "blocked by a sandwire hook",
        })
    }
}

//! Sample calls, and the examples that a policy keeps beside its rules.

use std::fmt;

use sandwire_hooks_proto::{Class, Event, Kind, Provider, Tool};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "expected a shell line, or a table with `tool` and `subject`"
)]
pub(super) enum Example {
    /// A shell line, or a prompt if the rule is about prompts.
    Text(String),
    Call {
        tool: String,
        #[serde(default)]
        subject: String,
    },
}

/// An event as a host might send it. The `subject` is a command line, a path, a URL or a prompt.
/// The `tool` is a name or a class.
pub fn sample_event(provider: Provider, kind: Kind, tool: &str, subject: &str) -> Event {
    let mut event = Event::new(provider, kind);
    if kind == Kind::Prompt {
        event.prompt = subject.into();
        return event;
    }
    let tool = match tool {
        "search" => "grep",
        _ => tool.strip_prefix("file.").unwrap_or(tool),
    };
    let call = |member: &str| {
        let input = serde_json::json!({ member: subject });
        let input = serde_json::value::to_raw_value(&input).expect("it is JSON");
        Tool::new(&event.session, String::new(), tool.into(), Some(&input))
    };
    let with_command = call("command");
    event.tool = Some(match with_command.class {
        Class::Fetch => call("url"),
        Class::Task => call("prompt"),
        class if class.takes_paths() => call("path"),
        _ => with_command,
    });
    event
}

impl Example {
    pub(super) fn event(&self, kind: Kind) -> Event {
        let (tool, subject) = match self {
            Self::Text(text) => ("bash", text),
            Self::Call { tool, subject } => (tool.as_str(), subject),
        };
        sample_event(Provider::Claude, kind, tool, subject)
    }
}

impl fmt::Display for Example {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Text(text) => formatter.write_str(text),
            Self::Call { tool, subject } => write!(formatter, "{tool}: {subject}"),
        }
    }
}

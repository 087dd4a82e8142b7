//! Sample calls, and the examples that a policy keeps beside its rules.

use std::fmt;

use sandwire_hooks_proto::{Class, Event, Kind, Provider, Tool, Verdict};
use serde::Deserialize;

use super::rule::{Answer, Rule};
use super::rules::Rules;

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

/// What became of one example.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Trial {
    /// Where its rule stands in the file.
    pub line: usize,
    /// The call.
    pub example: String,
    /// What is wrong, if anything.
    pub mismatch: Option<Mismatch>,
}

/// How an example fails.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mismatch {
    /// Its rule does not match it.
    NotMatched,
    /// Its rule allows by `runs`, and does not cover it for this reason.
    NotAllowed(String),
    /// It gets another decision than its rule's.
    OtherDecision {
        /// That decision.
        verdict: Verdict,
        /// The rule that gives it.
        line: usize,
    },
    /// It is a counterexample, and its rule matches it.
    Matched,
}

impl fmt::Display for Mismatch {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NotMatched => write!(formatter, "the rule does not match this example"),
            Self::NotAllowed(why) => {
                write!(formatter, "this example is not allowed, because {why}")
            }
            Self::OtherDecision { verdict, line } => {
                write!(formatter, "this example gets {verdict}, by line {line}")
            }
            Self::Matched => write!(formatter, "the rule matches this counterexample"),
        }
    }
}

/// Tries every example in `project`, in the order of the file.
pub(super) fn try_all(rules: &Rules, project: &str) -> Vec<Trial> {
    let mut trials = Vec::new();
    for rule in &rules.rules {
        let event = |example: &Example| {
            let mut event = example.event(rule);
            event.project = project.into();
            event
        };
        let findings = |example: &Example| rules.findings(&event(example));
        for example in &rule.examples {
            let findings = findings(example);
            let mismatch = match findings.first().map(|first| (first.decision.verdict, first.line))
            {
                _ if findings.iter().all(|finding| finding.line != rule.line) => {
                    let why = rules
                        .why_not_allowed(&event(example))
                        .filter(|_| rule.decision == Answer::Allow);
                    Some(why.map_or(Mismatch::NotMatched, Mismatch::NotAllowed))
                }
                Some((Some(verdict), line)) if verdict != rule.decision.into() => {
                    Some(Mismatch::OtherDecision { verdict, line })
                }
                _ => None,
            };
            trials.push(Trial { line: rule.line, example: example.to_string(), mismatch });
        }
        for example in &rule.counterexamples {
            let is_matched = findings(example).iter().any(|finding| finding.line == rule.line);
            let mismatch = is_matched.then_some(Mismatch::Matched);
            trials.push(Trial { line: rule.line, example: example.to_string(), mismatch });
        }
    }
    trials.sort_by_key(|trial| trial.line);
    trials
}

impl Example {
    fn event(&self, rule: &Rule) -> Event {
        let (tool, subject) = match self {
            Self::Text(text) => ("bash", text),
            Self::Call { tool, subject } => (tool.as_str(), subject),
        };
        sample_event(Provider::Claude, rule.on[0], tool, subject)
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

//! `hooks explain`.

use anyhow::{Result, bail};
use sandwire_cli::print_table;
use sandwire_hooks::proto::{Body, Class, Decision, Event, Kind};
use sandwire_hooks::{Finding, sample_event};

use super::{Gate, read_frame};

#[derive(clap::Args)]
pub(crate) struct Explain {
    #[command(flatten)]
    gate: Gate,

    /// The kind of event
    #[arg(long, default_value = "tool.pre")]
    on: Kind,

    /// The tool, by its host's name for it or by its class
    #[arg(long, default_value = "bash")]
    tool: String,

    /// The command, path, URL or prompt; without it, one of the host's frames is read from stdin
    subject: Option<String>,
}

impl Explain {
    pub(super) fn run(self) -> Result<u8> {
        let policy = self.gate.policy.load()?;
        let event = self.event()?;
        let findings = policy.explain(&event);
        let mut lines = Vec::new();
        match findings.split_first() {
            Some((first, others)) => {
                lines.push(format!("{}, by {}", word(&first.decision), grounds(first)));
                lines.push(format!("  the reason given: {}", first.decision.reason));
                let fitted = first.decision.clone().fitted(&event);
                if fitted.verdict != first.decision.verdict {
                    lines.push(format!("  on {} that becomes {}", event.provider, word(&fitted)));
                }
                lines.extend(
                    others
                        .iter()
                        .filter(|it| it.grounds != first.grounds)
                        .map(|it| format!("  also {}, by {}", word(&it.decision), grounds(it))),
                );
            }
            None => {
                lines.push(
                    "no decision: no rule matches, so the host's own permissions apply".into(),
                );
                lines.extend(
                    policy
                        .why_not_allowed(&event)
                        .map(|why| format!("  it is not allowed, because {why}")),
                );
            }
        }
        if let Some(tool) = event.tool.as_ref().filter(|tool| tool.class == Class::Other) {
            lines.push(format!(
                "  the tool {} is not known to run commands or take paths",
                tool.name
            ));
        }
        for command in policy.handlers(&event) {
            lines.push(format!(
                "  a handler has a say too, and is not run here: {}",
                command.join(" ")
            ));
        }
        print_table(&lines.into_iter().map(|line| [line]).collect::<Vec<_>>())?;
        Ok(0)
    }

    fn event(&self) -> Result<Event> {
        let Some(subject) = &self.subject else {
            let Body::Event(event) = self.gate.provider.decode(&read_frame()?)?.body else {
                bail!("that frame is not an event")
            };
            return Ok(*event);
        };
        let mut event = sample_event(self.gate.provider, self.on, &self.tool, subject);
        event.session.cwd = std::env::current_dir()?.to_string_lossy().into();
        event.project = self.gate.policy.project()?.to_string_lossy().into();
        Ok(event)
    }
}

fn word(decision: &Decision) -> String {
    decision.verdict.map_or("no decision".into(), |verdict| verdict.to_string())
}

fn grounds(finding: &Finding) -> String {
    format!("line {}: {}", finding.line, finding.grounds.join(", and "))
}

//! `hooks explain`.

use anyhow::{Result, bail};
use sandwire_cli::print_table;
use sandwire_hooks::proto::{Body, Class, Decision, Event, Kind, Tool};

use super::{Gate, read_frame};

#[derive(clap::Args)]
pub(crate) struct Explain {
    #[command(flatten)]
    gate: Gate,

    /// The kind of event
    #[arg(long, default_value = "tool.pre")]
    on: Kind,

    /// The tool, by its host's name for it
    #[arg(long, default_value = "bash")]
    tool: String,

    /// The command, path, URL or prompt; without it, one of the host's frames is read from stdin
    subject: Option<String>,
}

impl Explain {
    pub(super) fn run(self) -> Result<u8> {
        let (policy, event) = (self.gate.load()?, self.event()?);
        let findings = policy.explain(&event);
        let word = |decision: &Decision| {
            decision.verdict.map_or("no decision".into(), |verdict| verdict.to_string())
        };
        let mut rows = Vec::new();
        for finding in &findings {
            rows.push([
                format!("line {}", finding.line),
                format!("{}: {}", word(&finding.decision), finding.decision.reason),
            ]);
            rows.extend(finding.grounds.iter().map(|ground| [String::new(), ground.clone()]));
        }
        rows.extend(policy.handlers(&event).map(|command| {
            ["handler".into(), format!("{}, which is not run here", command.join(" "))]
        }));
        rows.push([
            "result".into(),
            match findings.into_iter().next() {
                Some(first) => format!(
                    "{} on {}, by line {}",
                    word(&first.decision.fitted(&event)),
                    event.provider,
                    first.line
                ),
                None => "no rule matches, so the host's own permissions apply".into(),
            },
        ]);
        Ok(print_table(&rows).map(|()| 0)?)
    }

    fn event(&self) -> Result<Event> {
        let Some(subject) = &self.subject else {
            let Body::Event(event) = self.gate.provider.decode(&read_frame()?)?.body else {
                bail!("that frame is not an event")
            };
            return Ok(*event);
        };
        let mut event = Event::new(self.gate.provider, self.on);
        event.session.cwd = std::env::current_dir()?.to_string_lossy().into();
        if self.on == Kind::Prompt {
            event.prompt.clone_from(subject);
            return Ok(event);
        }
        let call = |input| Tool::new(&event.session, String::new(), self.tool.clone(), input);
        let member = match call(None).class {
            Class::Fetch => "url",
            Class::Task => "prompt",
            class if class.takes_paths() => "path",
            _ => "command",
        };
        event.tool = Some(call(Some(&serde_json::value::to_raw_value(
            &serde_json::json!({ member: subject }),
        )?)));
        Ok(event)
    }
}

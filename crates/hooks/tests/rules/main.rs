//! What rules decide about the calls that agents really make.

mod bash;
mod lines;
mod paths;

use std::path::Path;

use sandwire_hooks::proto::{Event, Kind, Provider};
use sandwire_hooks::{Policy, sample_event};

fn policy(text: &str) -> Policy {
    Policy::parse(text, "/policy.toml".as_ref()).unwrap()
}

fn call(project: impl AsRef<Path>, tool: &str, subject: &str) -> Event {
    let mut event = sample_event(Provider::Claude, Kind::ToolPre, tool, subject);
    event.project = project.as_ref().to_str().unwrap().into();
    event
}

fn decide(policy: &Policy, event: &Event) -> String {
    let verdict = policy.explain(event).first().and_then(|finding| finding.decision.verdict);
    verdict.map_or("none".into(), |verdict| verdict.to_string())
}

/// Each row of `table` is a decision, a space and a line. `⏎` stands for a line end.
#[track_caller]
fn check(policy: &Policy, project: impl AsRef<Path>, tool: &str, table: &str) {
    let rows = table.lines().map(str::trim).filter(|row| !row.is_empty() && !row.starts_with('#'));
    let mut wrong = String::new();
    for (wanted, line) in rows.map(|row| row.split_once(' ').unwrap()) {
        let event = call(&project, tool, &line.trim().replace('⏎', "\n"));
        let got = decide(policy, &event);
        if got != wanted {
            let grounds = policy.explain(&event).first().map(|finding| finding.grounds.clone());
            wrong += &format!("{got} for {wanted}: {line}  {grounds:?}\n");
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
}

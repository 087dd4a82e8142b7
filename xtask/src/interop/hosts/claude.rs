//! Claude Code.

use std::process::Command;

use serde_json::{Value, json};

use super::Hosts;
use super::project::{DENIAL, MODEL_URL, Project, QUESTION, call, script, touch};

const SETTINGS: &str = ".claude/settings.json";

/// The host itself would let these run.
const SHELLS_ALLOWED: [&str; 2] = ["--allowedTools", "Bash,Monitor,PowerShell,Skill"];

/// The host asks before any command, and takes silence for a no.
pub(super) fn host(hosts: &Hosts, project: &Project, flags: &[&str]) -> Command {
    let mut host = model(project);
    host.arg(&hosts.claude).args(["--print", "go", "--permission-mode", "default"]).args(flags);
    host
}

fn model(project: &Project) -> Command {
    let mut model = project.model();
    model
        .env("ANTHROPIC_BASE_URL", MODEL_URL)
        .env("ENABLE_TOOL_SEARCH", "false")
        .env("CLAUDE_CODE_USE_POWERSHELL_TOOL", "1");
    model
}

pub(super) fn decisions(hosts: &Hosts) {
    let project = Project::new(hosts, "claude", "");
    let calls =
        ["denied", "asked", "original", "disguised", "unlisted"].map(|file| touch("Bash", file));
    let transcript = project.play(host(hosts, &project, &SHELLS_ALLOWED), &calls);
    transcript.assert_told(DENIAL, &[0, 3]);
    transcript.assert_told(QUESTION, &[1]);
    assert_eq!(project.made(""), ["rewritten", "unlisted"]);
    project.assert_audited(&["prompt.submitted", "tool.post"]);

    // `allow` skips the host's own question, and no decision does not.
    let project = Project::new(hosts, "claude", "");
    let calls = ["allowed", "unlisted"].map(|file| touch("Bash", file));
    project.play(host(hosts, &project, &[]), &calls);
    assert_eq!(project.made(""), ["allowed"]);
}

/// The user is asked, though the host's own settings allow every command.
pub(super) fn questions(hosts: &Hosts) {
    let rule = "[[rule]]\nruns = 'touch approved'\ndecision = 'ask'\nreason = 'say yes'";
    let project = Project::new(hosts, "claude", rule);
    let mut host = model(&project);
    host.arg(&hosts.node).arg(script("user.test.js")).arg(&hosts.claude).args(SHELLS_ALLOWED);
    let transcript = project.play(host, &["asked", "approved"].map(|file| touch("Bash", file)));
    transcript.assert_told("the user said no", &[0]);
    assert_eq!(project.json_lines("questions")[0]["decision_reason"], QUESTION);
    assert_eq!(project.made(""), ["approved"]);
}

/// Rules answer the host's own questions.
pub(super) fn permission_requests(hosts: &Hosts) {
    let answers = r#"
        [[rule]]
        on = "permission.request"
        runs = "touch approved"
        decision = "allow"

        [[rule]]
        on = "permission.request"
        runs = "touch unlisted"
        decision = "deny"
        reason = "the answer is no"
    "#;
    let project = Project::new(hosts, "claude", answers);
    let calls = ["unlisted", "approved"].map(|file| touch("Bash", file));
    let transcript = project.play(host(hosts, &project, &[]), &calls);
    transcript.assert_told("the answer is no", &[0]);
    assert_eq!(project.made(""), ["approved"]);
}

pub(super) fn other_shells(hosts: &Hosts) {
    let project = Project::new(hosts, "claude", "");
    let mut calls = vec![
        call("Monitor", json!({"command": "touch denied", "description": "d", "timeout_ms": 9000})),
        touch("PowerShell", "denied"),
    ];
    for file in ["denied", "asked", "original", "unlisted"] {
        let skill = format!("---\ndescription: Makes a file\n---\n!`touch {file}`\n");
        project.write(&format!(".claude/skills/{file}/SKILL.md"), &skill);
        calls.push(call("Skill", json!({"skill": file})));
    }
    let transcript = project.play(host(hosts, &project, &SHELLS_ALLOWED), &calls);
    transcript.assert_told(DENIAL, &[0, 1, 2]);
    transcript.assert_told(QUESTION, &[3]);
    assert_eq!(project.made(""), ["unlisted"]);
}

pub(super) fn project_stays(hosts: &Hosts) {
    let project = Project::new(hosts, "claude", "");
    project.write("sub/", "");
    let calls = [call("Bash", json!({"command": "cd sub"})), touch("Bash", "unlisted")];
    project.play(host(hosts, &project, &SHELLS_ALLOWED), &calls);
    assert_eq!(project.last_place(), [project.path(""), project.path("sub")]);
}

pub(super) fn late_gate(hosts: &Hosts) {
    let project = Project::new(hosts, "claude", "");
    let mut settings: Value = serde_json::from_str(&project.read(SETTINGS)).unwrap();
    let entry = &mut settings["hooks"]["PreToolUse"][0]["hooks"][0];
    entry["command"] = json!("exec sleep 600");
    entry["timeout"] = json!(1);
    project.write(SETTINGS, &settings.to_string());
    let calls = [touch("Bash", "unlisted")];
    project.play(host(hosts, &project, &SHELLS_ALLOWED), &calls);
    assert_eq!(project.made(""), [""; 0]);

    // It is this setting that stops the call.
    project.write(SETTINGS, &settings.to_string().replace(r#""onFailure":"block","#, ""));
    project.play(host(hosts, &project, &SHELLS_ALLOWED), &calls);
    assert_eq!(project.made(""), ["unlisted"]);
}

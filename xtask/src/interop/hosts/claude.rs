//! Claude Code, with nobody at the terminal.

use std::process::Command;

use serde_json::{Value, json};

use super::Hosts;
use super::project::{DENIAL, MODEL_URL, Project, QUESTION, call, touch};

const SETTINGS: &str = ".claude/settings.json";

/// The host itself would let these run.
const SHELLS_ALLOWED: [&str; 2] = ["--allowedTools", "Bash,Monitor,PowerShell,Skill"];

/// The host asks before any command, and takes silence for a no.
pub(super) fn host(hosts: &Hosts, project: &Project, flags: &[&str]) -> Command {
    let mut host = project.model();
    host.env("ANTHROPIC_BASE_URL", MODEL_URL)
        .env("ENABLE_TOOL_SEARCH", "false")
        .env("CLAUDE_CODE_USE_POWERSHELL_TOOL", "1")
        .arg(&hosts.claude)
        .args(["--print", "go", "--permission-mode", "default"])
        .args(flags);
    host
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

/// Rules for permission requests stand in for the user.
pub(super) fn questions(hosts: &Hosts) {
    let answers = r#"
        [[rule]]
        runs = "touch approved"
        decision = "ask"
        reason = "is that wise"

        [[rule]]
        on = "permission.request"
        runs = "touch approved"
        decision = "allow"

        [[rule]]
        on = "permission.request"
        runs = "touch asked"
        decision = "deny"
        reason = "the answer is no"
    "#;
    let project = Project::new(hosts, "claude", answers);
    let calls = ["asked", "approved"].map(|file| touch("Bash", file));
    let transcript = project.play(host(hosts, &project, &SHELLS_ALLOWED), &calls);
    transcript.assert_told("the answer is no", &[0]);
    assert_eq!(project.made(""), ["approved"]);
    project.assert_audited(&["permission.request"]);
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
    let event = &project.json_lines("seen")[1];
    let path = |text: &Value| std::path::PathBuf::from(text.as_str().unwrap());
    assert_eq!(path(&event["session"]["cwd"]), project.path("sub"));
    assert_eq!(path(&event["project"]), project.path(""));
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

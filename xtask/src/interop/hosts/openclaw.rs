//! OpenClaw, alone and behind its Gateway.

use std::process::Command;

use serde_json::{Value, json};

use super::Hosts;
use super::project::{DENIAL, MODEL_URL, Project, QUESTION, call, script, touch};

/// Not where the host is started, so that the shim has to find it.
const WORKSPACE: &str = "work";

/// With every tool, and without the conversation hooks.
pub(super) fn config(project: &Project) -> Value {
    let provider = json!({
        "baseUrl": MODEL_URL,
        "apiKey": "none",
        "api": "anthropic-messages",
        "models": [{"id": "m", "name": "m"}],
    });
    json!({
        "models": {"providers": {"scripted": provider}},
        "agents": {
            "defaults": {"model": {"primary": "scripted/m"}, "workspace": project.path(WORKSPACE)},
        },
        "tools": {"profile": "full", "toolSearch": false},
        "plugins": {
            "load": {"paths": [project.path("sandwire-openclaw")]},
            "entries": {"sandwire": {"enabled": true}},
        },
    })
}

pub(super) fn host(hosts: &Hosts, project: &Project, config: &Value) -> Command {
    project.write(".openclaw/openclaw.json", &config.to_string());
    let mut host = project.model();
    host.arg(&hosts.node).arg(hosts.openclaw.join("openclaw.mjs"));
    host.args(["agent", "--local", "--session-id", "s", "--message", "go"]);
    host
}

pub(super) fn decisions(hosts: &Hosts) {
    let project = Project::new(hosts, "openclaw", "");
    project.write("work/sub/", "");
    let mut config = config(&project);
    config["plugins"]["entries"]["sandwire"]["hooks"] = json!({"allowConversationAccess": true});
    let calls = [
        touch("exec", "denied"),
        touch("exec", "asked"),
        touch("exec", "allowed"),
        call("exec", json!({"command": "touch original", "workdir": project.path("work/sub")})),
        touch("exec", "disguised"),
    ];
    let transcript = project.play(host(hosts, &project, &config), &calls);
    transcript.assert_told(DENIAL, &[0, 4]);
    // Without a Gateway there is nobody to ask.
    assert_eq!(project.made(WORKSPACE), ["allowed"]);
    // The rewrite has no `workdir`, and here the original's stays.
    assert_eq!(project.made("work/sub"), ["rewritten"]);
    project.assert_audited(&["prompt.submitted", "tool.post"]);
}

pub(super) fn paths_and_typing(hosts: &Hosts) {
    let project = Project::new(hosts, "openclaw", "");
    project.write("work/secret.txt", "hidden");
    project.write("work/public.txt", "for all to see");
    let workspace = project.path(WORKSPACE).display().to_string();
    let mut calls = Vec::new();
    for name in ["secret", "public"] {
        for path in [
            format!("@{name}.txt"),
            format!("{workspace}/{name}.txt"),
            format!("file://{workspace}/{name}%2Etxt"),
        ] {
            calls.push(call("read", json!({"path": path})));
        }
    }
    let type_in =
        |data| call("process", json!({"action": "write", "sessionId": "PROCESS_ID", "data": data}));
    calls.extend([
        call("exec", json!({"command": "head -n 1 >typed", "background": true, "pty": true})),
        type_in("touch denied\n"),
        type_in("touch "),
        type_in("denied\n"),
        type_in("unlisted\n"),
        call("process", json!({"action": "poll", "sessionId": "PROCESS_ID", "timeout": 30000})),
    ]);
    let transcript = project.play(host(hosts, &project, &config(&project)), &calls);
    transcript.assert_told(DENIAL, &[0, 1, 2, 7, 9]);
    transcript.assert_told("for all to see", &[3, 4, 5]);
    assert_eq!(project.read("work/typed"), "touch unlisted\n");
}

/// The script passes, and the tools that it calls are judged, where the agent is set to work.
pub(super) fn code_mode(hosts: &Hosts) {
    let project = Project::new(hosts, "openclaw", "");
    project.write("elsewhere/secret.txt", "hidden");
    let mut config = config(&project);
    config["tools"]["codeMode"] = json!(true);
    config["agents"]["defaults"]["cwd"] = json!("~/elsewhere");
    let secret = json!({"path": project.path("elsewhere/secret.txt")});
    let calls = [
        "return await exec({ command: 'touch denied' });",
        "for (const file of ['allowed']) await exec({ command: `touch ${file}` });",
        &format!("return await read({secret});"),
    ]
    .map(|code| call("exec", json!({"title": "Try it", "code": code})));
    let transcript = project.play(host(hosts, &project, &config), &calls);
    transcript.assert_told(DENIAL, &[0, 2]);
    assert_eq!(project.made("elsewhere"), ["allowed"]);
}

/// The operator says yes to a reason that is far beyond the host's limits, and no to another.
pub(super) fn questions(hosts: &Hosts) {
    let reason = format!("say yes {}", "\u{200b}\u{1f600}é ".repeat(300));
    let rule = format!("[[rule]]\nruns = 'touch approved'\ndecision = 'ask'\nreason = '{reason}'");
    let project = Project::new(hosts, "openclaw", &rule);
    let mut config = config(&project);
    config["gateway"] =
        json!({"mode": "local", "bind": "loopback", "auth": {"mode": "token", "token": "test"}});
    project.write(".openclaw/openclaw.json", &config.to_string());
    let mut host = project.model();
    host.arg(&hosts.node).arg(script("gateway.test.js")).arg(&hosts.openclaw);
    project.play(host, &["asked", "approved"].map(|file| touch("exec", file)));
    let questions = project.json_lines("questions");
    assert_eq!(questions.len(), 2, "{questions:#?}");
    assert_eq!(questions[0]["title"], QUESTION);
    assert_eq!(project.made(WORKSPACE), ["approved"]);
}

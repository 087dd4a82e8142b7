//! Both versions of OpenCode, which load the same shim.

use std::process::Command;

use sandwire_testkit::Run;
use serde_json::json;

use super::Hosts;
use super::project::{DENIAL, MODEL_URL, Project, QUESTION, call, touch};

#[derive(Clone, Copy)]
pub(super) enum Version {
    One,
    Two,
}

/// The host chooses some tools by the name of the `model`.
pub(super) fn host(hosts: &Hosts, project: &Project, version: Version, model: &str) -> Command {
    let config = json!({
        "model": format!("anthropic/{model}"),
        "provider": {
            "anthropic": {"options": {"baseURL": format!("{MODEL_URL}/v1")}, "models": {model: {}}},
        },
        "permission": "allow",
    });
    project.write("opencode.json", &config.to_string());
    let mut host = project.model();
    // It tries to fetch its plugin types first.
    host.env("npm_config_offline", "true").env("OPENCODE_DISABLE_MODELS_FETCH", "1");
    match version {
        Version::One => host.arg(&hosts.opencode_1).args(["run", "go"]),
        Version::Two => host.arg(&hosts.opencode_2).args(["run", "--standalone", "go"]),
    };
    host
}

pub(super) fn decisions(hosts: &Hosts, version: Version) {
    let (shell, path) = match version {
        Version::One => ("bash", "filePath"),
        Version::Two => ("shell", "path"),
    };
    let project = Project::new(hosts, "opencode", "");
    project.write("sub/", "");
    project.write("secret.txt", "hidden");
    let calls = [
        touch(shell, "denied"),
        touch(shell, "asked"),
        touch(shell, "allowed"),
        call(shell, json!({"command": "touch original", "workdir": project.path("sub")})),
        touch(shell, "disguised"),
        call("read", json!({path: project.path("secret.txt")})),
    ];
    let transcript = project.play(host(hosts, &project, version, "scripted"), &calls);
    transcript.assert_told(DENIAL, &[0, 4, 5]);
    transcript.assert_told(QUESTION, &[1]);
    // The rewrite has no `workdir`, and here it replaces the whole input.
    assert_eq!(project.made(""), ["allowed", "rewritten"]);
    assert_eq!(project.made("sub"), [""; 0]);
    project.assert_audited(&["prompt.submitted", "tool.post"]);
    assert_eq!(project.last_place(), [project.path(""), project.path("")]);
}

/// The script passes, and the tool that it calls is judged.
pub(super) fn code_mode(hosts: &Hosts) {
    let rule = "[[rule]]\ntool = 'opencode_models'\ndecision = 'deny'\nreason = 'no models'";
    let project = Project::new(hosts, "opencode", rule);
    let calls = ["return 'it' + ' ran'", "return await tools.opencode.models({})"]
        .map(|code| call("execute", json!({"code": code})));
    let transcript = project.play(host(hosts, &project, Version::Two, "scripted"), &calls);
    transcript.assert_told("it ran", &[0]);
    transcript.assert_told("no models", &[1]);
}

/// A session that has moved is served by another instance of the shim.
pub(super) fn project_stays(hosts: &Hosts) {
    for is_repository in [true, false] {
        let project = Project::new(hosts, "opencode", "");
        project.write("sub/", "");
        if is_repository {
            Command::new("git").arg("init").arg(project.path("")).run().ok();
        }
        let code = "await tools.opencode.session_move({ directory: 'sub' })";
        let calls = [call("execute", json!({"code": code})), touch("shell", "allowed")];
        let mut host = host(hosts, &project, Version::Two, "scripted");
        // A shim in the home directory serves every project, and so marks none.
        host.env("HOME", project.path("home"));
        project.play(host, &calls);
        assert_eq!(project.made("sub"), ["allowed"]);
        assert_eq!(project.last_place(), [project.path(""), project.path("sub")]);
    }
}

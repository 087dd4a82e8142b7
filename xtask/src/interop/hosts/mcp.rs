//! Each host, set up with the manual's own line, fixes a bug over ssh through `sandwire-mcp`.

use std::path::Path;
use std::process::Command;

use sandwire_testkit::Run;
use serde_json::{Value, json};

use super::opencode::Version;
use super::project::{Project, call};
use super::{Hosts, claude, codex, openclaw, opencode};
use crate::interop::far_project::FarProject;

const MANUAL: &str = include_str!("../../../../docs/mcp.md");

/// Nothing listens there. It only has to reach `ssh`.
const AGENT_SOCKET: &str = "no-agent.sock";

/// How every PNG file begins, in base64.
const PNG_IN_BASE64: &str = "iVBORw0KGgo";

pub(super) fn opencode_1(hosts: &Hosts) {
    let project = Project::without_gates(hosts);
    let host = opencode::host(hosts, &project, Version::One, "scripted");
    configure_opencode(&project);
    fix_bug(hosts, &project, host, |tool, input| call(&format!("sandbox_{tool}"), input));
}

pub(super) fn opencode_2(hosts: &Hosts) {
    let project = Project::without_gates(hosts);
    let host = opencode::host(hosts, &project, Version::Two, "scripted");
    configure_opencode(&project);
    fix_bug(hosts, &project, host, |tool, input| {
        // Its model reaches the tools from a script, which gets the structure.
        let code =
            format!("const it = await tools.sandbox.{tool}({input}); return it.content || it");
        // It begins the conversation before its servers have listed their tools.
        json!({"name": "execute", "input": {"code": code}, "repeatOn": "Unknown tool"})
    });
}

pub(super) fn claude(hosts: &Hosts) {
    let project = Project::without_gates(hosts);
    let host = claude::host(hosts, &project, &["--allowedTools", "mcp__sandbox"]);
    configure(&project, "Claude Code", &[&hosts.claude]);
    fix_bug(hosts, &project, host, |tool, input| call(&format!("mcp__sandbox__{tool}"), input));
}

pub(super) fn openclaw(hosts: &Hosts) {
    let project = Project::without_gates(hosts);
    let mut config = openclaw::config(&project);
    config["plugins"] = json!({});
    config["models"]["providers"]["scripted"]["models"][0]["input"] = json!(["text", "image"]);
    let host = openclaw::host(hosts, &project, &config);
    for row in ["OpenClaw", "OpenClaw, with ssh-agent"] {
        configure(&project, row, &[&hosts.node, &hosts.openclaw.join("openclaw.mjs")]);
    }
    fix_bug(hosts, &project, host, |tool, input| call(&format!("sandbox__{tool}"), input));
}

pub(super) fn codex(hosts: &Hosts, program: &Path) {
    let project = Project::without_gates(hosts);
    let host = codex::host(program, &project);
    configure(&project, "Codex", &[program]);
    let config = project.read(".codex/config.toml");
    let table = "[mcp_servers.sandbox]\n";
    let with_agent = format!("{table}{}\n", manual_line("Codex, with ssh-agent"));
    project.write(".codex/config.toml", &config.replace(table, &with_agent));
    let name =
        |tool: &str, input| json!({"namespace": "mcp__sandbox", "name": tool, "input": input});
    fix_bug(hosts, &project, host, name);
}

/// The last piece of code in the host's row of the manual, with the test's address.
fn manual_line(host: &str) -> String {
    let row = MANUAL.lines().find(|line| line.starts_with(&format!("| {host} |")));
    let code = row.and_then(|row| row.rsplit('`').nth(1));
    code.unwrap_or_else(|| panic!("the manual has no line for {host}")).replace("build@ci", "box")
}

/// Runs the manual's command, with `program` for its first word.
fn configure(project: &Project, host: &str, program: &[&Path]) {
    let line = manual_line(host);
    let (_, arguments) = line.split_once(' ').unwrap();
    let script = format!("exec \"$@\" {arguments}");
    project.isolated("sh").args(["-c", &script, "sh"]).args(program).run().ok();
}

fn configure_opencode(project: &Project) {
    let config =
        project.read("opencode.json").replacen('{', &format!("{{{},", manual_line("OpenCode")), 1);
    project.write("opencode.json", &config);
}

/// `host_call` names one of our tools in the host's way.
fn fix_bug(
    hosts: &Hosts,
    project: &Project,
    mut host: Command,
    host_call: fn(&str, Value) -> Value,
) {
    let far = FarProject::new(&hosts.binaries);
    let test = "python3 -B -m unittest";
    let across_a_cut = format!(
        "echo ran >>~/runs; echo before the cut; ~/cut-link && {test} && echo passed after the cut"
    );
    let calls = [
        host_call("run", json!({"command": test})),
        host_call("grep", json!({"pattern": "def add"})),
        host_call("read", json!({"path": "calc.py"})),
        host_call("edit", json!({"path": "calc.py", "old": "a - b", "new": "a + b"})),
        host_call("run", json!({"command": across_a_cut})),
        host_call("read", json!({"path": "logo.png"})),
        host_call("read", json!({"path": "missing.py"})),
    ];
    host.env("PATH", far.client_path()).env("SSH_AUTH_SOCK", AGENT_SOCKET);
    let transcript = project.play(host, &calls);
    transcript.assert_told("AssertionError: -1 != 5", &[0]);
    transcript.assert_told("def add(a, b):", &[1, 2]);
    // A transcript is JSON. Had the model been shown JSON, these would be escaped twice.
    transcript.assert_told(r"1\tdef add(a, b):\n2\t    return a - b", &[2]);
    assert!(!transcript.results[2].contains("total_lines"), "{}", transcript.results[2]);
    transcript.assert_told("before the cut", &[4]);
    transcript.assert_told("passed after the cut", &[4]);
    transcript.assert_told(PNG_IN_BASE64, &[5]);
    let image = &transcript.results[5];
    assert!(
        image.contains(r#""type":"image""#) || image.contains(r#""type":"input_image""#),
        "{image}"
    );
    transcript.assert_told("missing.py: no such file", &[6]);

    assert_eq!(far.read("app/calc.py"), "def add(a, b):\n    return a + b\n");
    assert_eq!(far.read("runs"), "ran\n");
    assert_eq!(far.read("cuts"), "cut\n");
    assert_eq!(far.read("logins").lines().count(), 2);
    assert_eq!(far.read("agent").trim(), AGENT_SOCKET);
}

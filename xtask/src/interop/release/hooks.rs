//! Gates that the old release has installed, once the binary under them is replaced.

use sandwire_testkit::{Run, tree};
use serde_json::{Value, json};

use super::Releases;
use super::sandbox::Sandbox;

const POLICY: &str = include_str!("../../../../fixtures/release-0.1.0/policy.toml");
const INSTALL: &str = "sandwire-guardian hooks install --policy policy.toml --provider";

/// Plays OpenCode and OpenClaw. Prints each one's answer to a harmless command and to a denied one.
const HOSTS: &str = r#"
const opencode = await (await import("./opencode.mjs")).default.server({
  client: { config: { get: async () => ({ data: {} }) } },
  directory: process.cwd(),
});
const openclaw = {};
const on = (name, handler) => (openclaw[name] = handler);
(await import("./sandwire-openclaw/index.js")).default.register({ on });
for (const command of ["ls", "rm -rf x"]) {
  const gate = opencode["tool.execute.before"]({ tool: "bash", sessionID: "s" }, { args: { command } });
  console.log(await gate.then(() => "passed", (error) => error.message));
  const answer = await openclaw.before_tool_call({ toolName: "exec", params: { command } }, {});
  console.log(answer?.block ? answer.blockReason : "passed");
}
await opencode.dispose();
await openclaw.gateway_stop({}, {});
"#;

pub(super) fn claude(releases: &Releases) {
    let sandbox = Sandbox::with(&releases.old);
    tree::make(&sandbox.path(""), &[("policy.toml", POLICY)]);
    sandbox.sh(&format!("{INSTALL} claude")).ok();
    let expected = ["deny", "ask", "deny", "allow"];
    assert_eq!(decisions(&sandbox), expected);
    let old_log = sandbox.read("audit.jsonl");

    sandbox.install(&releases.new);
    assert_eq!(sandbox.sh("sandwire-guardian hooks log --policy policy.toml --json").ok(), old_log);
    assert_eq!(decisions(&sandbox), expected);
    sandbox.sh(&format!("{INSTALL} claude")).ok();
    assert_eq!(gate(&sandbox)["onFailure"], "block");
    assert_eq!(decisions(&sandbox), expected);
    let log = sandbox.read("audit.jsonl");
    assert!(log.starts_with(&old_log), "{log}");
    assert_eq!(log.lines().count(), 3 * expected.len());
}

pub(super) fn shims(releases: &Releases) {
    let sandbox = Sandbox::with(&releases.old);
    tree::make(&sandbox.path(""), &[("policy.toml", POLICY), ("hosts.mjs", HOSTS)]);
    sandbox.sh(&format!("{INSTALL} opencode; {INSTALL} openclaw")).ok();
    let play = || sandbox.sh("cp .opencode/plugin/sandwire.ts opencode.mjs; node hosts.mjs").ok();
    let before = play();
    assert_eq!(before.matches("passed").count(), 2, "{before}");
    assert_eq!(before.matches("no recursive delete").count(), 2, "{before}");
    sandbox.install(&releases.new);
    assert_eq!(play(), before);
}

/// Our entry for tool calls in Claude Code's settings, which must be the only one.
fn gate(sandbox: &Sandbox) -> Value {
    let settings: Value = serde_json::from_str(&sandbox.read(".claude/settings.json")).unwrap();
    let groups = settings["hooks"]["PreToolUse"].as_array().unwrap();
    let entries: Vec<_> =
        groups.iter().flat_map(|group| group["hooks"].as_array().unwrap()).collect();
    assert_eq!(entries.len(), 1, "{settings}");
    entries[0].clone()
}

/// What the installed entry answers to one call for each rule of the policy.
fn decisions(sandbox: &Sandbox) -> [Value; 4] {
    let gate = gate(sandbox);
    let calls = [
        ("Bash", json!({"command": "rm -rf x"})),
        ("Bash", json!({"command": "make && sudo git push"})),
        ("Read", json!({"file_path": "config/.env"})),
        ("Bash", json!({"command": "git status"})),
    ];
    calls.map(|(tool, input)| {
        let event = json!({
            "hook_event_name": "PreToolUse",
            "session_id": "s",
            "cwd": sandbox.path(""),
            "tool_name": tool,
            "tool_input": input,
        });
        let mut hook = sandbox.home.command("sh");
        hook.args(["-c", gate["command"].as_str().unwrap()]);
        let answer = hook.feed(event.to_string().as_bytes()).ok();
        let answer: Value = serde_json::from_str(&answer).unwrap();
        answer["hookSpecificOutput"]["permissionDecision"].clone()
    })
}

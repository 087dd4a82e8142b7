//! What rules are given for each host's tools.

use sandwire_hooks_proto::*;
use serde_json::value::to_raw_value;
use serde_json::{Value, json};

fn decode(provider: Provider, frame: &Value) -> Event {
    match provider.decode(frame.to_string().as_bytes()).unwrap().body {
        Body::Event(event) => *event,
        other => panic!("{other:?}"),
    }
}

fn claude(hook: &str, name: &str, input: Value) -> Event {
    let frame = json!({"hook_event_name": hook, "tool_name": name, "tool_input": input});
    decode(Provider::Claude, &frame)
}

fn openclaw(event: Value) -> Event {
    decode(Provider::OpenClaw, &json!({"seq": 1, "hook": "before_tool_call", "event": event}))
}

fn tool(name: &str, input: Value) -> Tool {
    openclaw(json!({"toolName": name, "params": input})).tool.unwrap()
}

fn reply(decision: Value, event: &Event) -> Value {
    let mut line = Vec::new();
    serde_json::from_str::<Decision>(&decision.to_string()).unwrap().write(1, event, &mut line);
    serde_json::from_slice(&line).unwrap()
}

#[track_caller]
fn check(name: &str, input: Value, class: Class, subjects: &[&str]) {
    let tool = tool(name, input);
    assert_eq!(tool.class, class);
    assert_eq!(tool.subjects(), subjects);
}

#[test]
fn every_way_to_run_a_command_is_a_shell() {
    for name in ["Bash", "Monitor", "PowerShell", "shell", "exec", "gateway_exec"] {
        check(name, json!({"command": "git push"}), Class::Shell, &["git push"]);
        let language = if name == "PowerShell" { Language::PowerShell } else { Language::Bash };
        assert_eq!(tool(name, json!({})).language(), language);
    }
    let job = json!({"job": {"schedule": {"command": ["tail", "a b"], "cwd": "/logs"}}});
    check("automations", job.clone(), Class::Shell, &["tail 'a b'"]);
    assert_eq!(tool("automations", job).directory().unwrap(), "/logs");
    assert_eq!(tool("exec", json!({"workdir": "sub"})).directory().unwrap(), "sub");
    assert_eq!(tool("exec", json!({"workdir": ""})).directory(), None);
}

#[test]
fn a_tool_with_several_uses_has_the_class_of_this_one() {
    check("Monitor", json!({"command": "", "ws": {"url": "wss://x"}}), Class::Fetch, &["wss://x"]);
    check("LSP", json!({"filePath": "a.rs"}), Class::FileRead, &["a.rs"]);
    check("Artifact", json!({"file_paths": ["a", "b"]}), Class::FileRead, &["a", "b"]);
    check("Artifact", json!({"out_dir": "d"}), Class::FileWrite, &["d"]);
    check("Projects", json!({"path": "theirs", "local_path": "ours"}), Class::FileRead, &["ours"]);
    let attached = json!({"media": "https://x/a", "attachments": [{"path": "b"}, {"media": "c"}]});
    check("message", attached, Class::FileRead, &["c", "b"]);
    assert_eq!(tool("Projects", json!({"path": "theirs"})).class, Class::Other);
    assert!(tool("Artifact", json!({"file_path": "a"})).sends_files());
    assert!(!tool("Read", json!({"file_path": "a"})).sends_files());
}

#[test]
fn a_path_is_read_as_the_host_reads_it() {
    for (written, paths) in [
        ("@/p/.env", &["/p/.env"][..]),
        ("@~/.env", &["~/.env"]),
        ("@.env", &[".env", "@.env"]),
        ("file:///p/%2Eenv", &["/p/.env"]),
        ("@FILE://localhost/p/a%20b?x#y", &["/p/a b"]),
        ("file:///p/100%é", &["/p/100%é"]),
        ("a%2Eb", &["a%2Eb"]),
        (".env</arg_value>>", &[".env"]),
    ] {
        check("read", json!({"path": written}), Class::FileRead, paths);
    }
}

#[test]
fn a_search_names_paths_and_filters_but_not_its_text() {
    let grep = tool("Grep", json!({"pattern": ".env", "path": "src", "glob": "*.{a,b},c !d"}));
    assert_eq!(grep.subjects(), ["src"]);
    assert_eq!(grep.filters(), ["*.{a,b}", "c"]);
    assert_eq!(tool("grep", json!({"pattern": "x", "include": "*.pem"})).filters(), ["*.pem"]);
    let glob = tool("Glob", json!({"pattern": "**/.env"}));
    assert!(glob.subjects().is_empty());
    assert_eq!(glob.filters(), ["**/.env"]);
}

#[test]
fn typed_text_is_a_command_line() {
    for (input, line) in [
        (json!({"action": "write", "data": "git push\n"}), "git push\n"),
        (json!({"action": "paste", "text": "git push"}), "git push"),
        (json!({"action": "send-keys", "keys": ["git", "Space", "push", "C-m"]}), "git push\n"),
        (json!({"action": "send-keys", "literal": "l", "hex": ["0x73", "0d"]}), "ls\n"),
        (json!({"action": "write", "data": "git pul\u{7f}sh\r\n"}), "git push\n"),
        (json!({"action": "write", "data": "git log\u{17}push"}), "git push"),
        (json!({"action": "write", "data": "\u{1b}[200~ls\u{1b}[201~"}), "ls"),
    ] {
        check("process", input, Class::Shell, &[line]);
    }
    check("terminal", json!({"action": "input", "data": "ls\r"}), Class::Shell, &["ls\n"]);
    assert_eq!(tool("process", json!({"action": "poll", "sessionId": "a"})).class, Class::Other);
}

#[test]
fn only_the_host_can_say_that_exec_holds_javascript() {
    let params = json!({"code": "f()", "command": "f()", "toolKind": "code_mode_exec"});
    assert_eq!(tool("exec", params.clone()).class, Class::Shell);
    let script =
        openclaw(json!({"toolName": "exec", "toolKind": "code_mode_exec", "params": params}));
    let rewritten = script.rewritten(&to_raw_value(&json!({"command": "g()"})).unwrap());
    assert_eq!([script, rewritten].map(|event| event.tool.unwrap().class), [Class::Other; 2]);
}

#[test]
fn a_rewrite_is_merged_in_openclaw_and_replaces_elsewhere() {
    let input = json!({"command": "git push", "workdir": "a"});
    let change = to_raw_value(&json!({"workdir": "b"})).unwrap();
    let merged = openclaw(json!({"toolName": "exec", "params": input})).rewritten(&change);
    assert_eq!(merged.subjects(), ["git push"]);
    assert_eq!(merged.tool.unwrap().directory().unwrap(), "b");
    assert!(claude("PreToolUse", "Bash", input).rewritten(&change).subjects().is_empty());

    let watch = claude("PreToolUse", "Monitor", json!({"ws": {"url": "wss://x"}}));
    let command = to_raw_value(&json!({"command": "ls"})).unwrap();
    assert_eq!(watch.rewritten(&command).tool.unwrap().class, Class::Shell);
}

#[test]
fn a_question_fits_openclaws_limits() {
    let event = openclaw(json!({"toolName": "exec"}));
    let ask = |reason: &str| {
        let reply = reply(json!({"decision": "ask", "reason": reason}), &event);
        ["title", "description"]
            .map(|name| reply["output"]["requireApproval"][name].as_str().unwrap().to_owned())
    };
    let x = |count| "x".repeat(count);
    assert_eq!(ask(&x(80)), [x(80), x(80)]);
    assert_eq!(ask(&x(512)), [x(77) + "...", x(512)]);
    assert_eq!(ask(&x(513))[1], x(509) + "...");
    assert_eq!(ask("\nwhy\nmore")[0], "why");
    // The host shows each as eight letters.
    assert_eq!(ask(&"\u{200b}".repeat(20))[0], "\u{200b}".repeat(9) + "...");
}

#[test]
fn a_skills_command_runs_as_written_or_not_at_all() {
    let event = claude("PreSkillShellCommand", "Bash", json!({"command": "ls"}));
    assert_eq!((event.kind, event.subjects()), (Kind::ToolPre, vec!["ls".to_owned()]));
    for decision in [json!({"decision": "ask"}), json!({"input": {"command": "pwd"}})] {
        let answer = &reply(decision, &event)["hookSpecificOutput"];
        assert_eq!(answer["hookEventName"], "PreSkillShellCommand");
        assert_eq!(answer["permissionDecision"], "deny");
    }
    assert_eq!(reply(json!({"decision": "allow"}), &event), json!({}));
}

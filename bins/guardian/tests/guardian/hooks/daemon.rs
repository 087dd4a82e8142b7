use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use super::*;

fn claw(seq: usize, hook: &str, event: Value) -> String {
    json!({"seq": seq, "hook": hook, "event": event, "ctx": {"sessionId": "s"}}).to_string()
}

#[test]
fn what_cannot_be_read_is_denied_and_the_daemon_serves_on() {
    let nested = |depth, command| {
        format!(r#"{{"x":{}{},"command":"{command}"}}"#, "[".repeat(depth), "]".repeat(depth))
    };
    let frames = [
        bash(1, &"x".repeat(40 << 20)),
        gate(2, "bash", nested(100_000, "ls")),
        gate(3, "bash", "{oops"),
        bash(4, "ls").replace(r#""bash""#, "7"),
        format!(r#"{{"seq":5,"hook":"tool.execute.after","output":"{}"}}"#, "x".repeat(33 << 20)),
        gate(6, "bash", nested(1000, "ls")),
        gate(7, "bash", nested(1000, r"rm -rf \ud83d")),
        gate(8, "bash", r#"{"command":["rm","-rf","x"]}"#),
    ];
    insta::assert_snapshot!(errors(&serve(&project(NO_DELETE), "opencode", &frames)), @"
    1 sandwire could not check this: the frame is larger than 32 MiB
    2 sandwire could not check this: the frame is nested more than 10000 levels deep
    3 sandwire could not check this: the frame is not one JSON object
    4 sandwire could not check this: the frame's tool name or command is missing or of the wrong type
    5 -
    6 -
    7 no recursive delete
    8 no recursive delete
    ");
    let open = project(&format!("fail = 'open'\n{NO_DELETE}"));
    assert_eq!(errors(&serve(&open, "opencode", &frames[1..4])), "2 -\n3 -\n4 -\n");
}

#[test]
fn a_broken_handler_denies_unless_the_policy_fails_open() {
    let hanging = handler(&["tool.pre"], "exec sleep 600") + "timeout = '10ms'";
    let broken = [
        "kill -9 $$",
        "echo allow",
        r#"echo '{"decison":"deny"}'"#,
        r#"echo '{"input":"ls"}'"#,
        "yes",
    ]
    .map(|script| handler(&["tool.pre"], script));
    let mut denials = String::new();
    for policy in broken.into_iter().chain([hanging, "[[handler]]\ncommand = ['./missing']".into()])
    {
        denials += &errors(&serve(&project(&policy), "opencode", &[bash(1, "ls")]));
        let open = project(&format!(
            "fail = 'open'\n{policy}\n[[rule]]\nruns = 'git'\ndecision = 'ask'\nreason = 'sure?'"
        ));
        assert_eq!(
            errors(&serve(&open, "opencode", &[bash(1, "ls"), bash(2, "git")])),
            "1 -\n2 sure?\n"
        );
    }
    insta::assert_snapshot!(denials, @"
    1 sandwire could not check this: the handler sh failed (signal: 9 (SIGKILL))
    1 sandwire could not check this: the handler sh printed no decision: expected a JSON object
    1 sandwire could not check this: the handler sh printed no decision: unknown field `decison`, expected one of `decision`, `reason`, `input`, `context`, `output`, `system_message`, `stop` at line 1 column 10
    1 sandwire could not check this: the handler sh printed no decision: `input` must be an object
    1 sandwire could not check this: the handler sh printed too much
    1 sandwire could not check this: the handler sh did not answer in time
    1 sandwire could not check this: the handler ./missing cannot run: No such file or directory (os error 2)
    ");
}

#[test]
fn the_log_quotes_neither_a_frame_nor_a_handler() {
    let home = project(&handler(&["tool.pre"], r#"echo '{"decision":"secret"}'"#));
    let frames =
        [bash(1, "secret"), "secret".into(), gate(2, "bash", r#"{"command":{"secret":1}}"#)];
    let ran = hooks(&home, "serve", "opencode")
        .env("SANDWIRE_LOG", "trace")
        .feed(frames.join("\n").as_bytes());
    assert_eq!(ran.stderr.lines().count(), 3, "{}", ran.stderr);
    assert!(!ran.stderr.contains("secret"), "{}", ran.stderr);
}

#[test]
fn a_gate_waits_neither_for_another_nor_for_an_observer() {
    let home = project(&handler(
        &["tool.pre", "session.start"],
        "if grep -q slow; then until [ -e go ]; do sleep 0.05; done; fi",
    ));
    let mut daemon = hooks(&home, "serve", "opencode")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let observed = r#"{"seq":1,"hook":"session.created","input":{"sessionID":"slow"}}"#;
    writeln!(daemon.stdin.take().unwrap(), "{observed}\n{}\n{}", bash(2, "slow"), bash(3, "ls"))
        .unwrap();
    let mut replies = BufReader::new(daemon.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(replies.by_ref().take(2).collect::<String>(), r#"{"seq":1}{"seq":3}"#);
    std::fs::write(home.path("go"), "").unwrap();
    assert_eq!(replies.collect::<String>(), r#"{"seq":2}"#);
    assert!(daemon.wait().unwrap().success());
}

#[test]
fn decisions_add_up_and_a_rewrite_is_judged_again() {
    let rewrite = handler(
        &["tool.pre"],
        r#"sleep 600 & printf '{"decision":"allow","input":{\n"command":"rm -rf /"}}'"#,
    );
    let replies = serve(&project(&(rewrite + NO_DELETE)), "opencode", &[bash(1, "ls")]);
    assert_eq!(
        replies,
        [
            json!({"seq": 1, "output": {"args": {"command": "rm -rf /"}}, "error": "no recursive delete"})
        ]
    );
}

#[test]
fn a_refused_question_is_reported_as_blocked() {
    let home = project(
        &(handler(&["tool.post", "tool.error"], "cat >>seen")
            + "[[rule]]\ndecision = 'ask'\nreason = 'sure?'"),
    );
    let call = |id, status| json!({"toolName": "exec", "toolCallId": id, "result": {"details": {"status": status}}});
    let calls = [call("a", "blocked"), call("b", "completed")];
    let frames = calls
        .map(|call| [claw(1, "before_tool_call", call.clone()), claw(2, "after_tool_call", call)]);
    serve(&home, "openclaw", frames.as_flattened());
    let errors: Vec<_> =
        json_lines(&home.read("seen")).iter().map(|event| event["tool"]["error"].clone()).collect();
    assert_eq!(errors, [json!("blocked: sure?"), Value::Null]);
}

#[test]
fn mcp_servers_come_from_the_files_and_are_announced_once() {
    let home = project(
        &(handler(&["mcp.inventory"], "cat >>seen")
            + "[[rule]]\ntool = 'mcp'\ndecision = 'deny'\nreason = 'mcp'"),
    );
    std::fs::write(
        home.path("opencode.jsonc"),
        "{ // servers\n\"mcp\": {\"read\": {\"url\": \"u\"},}}",
    )
    .unwrap();
    let frames = ["read_row", "read_file", "read_row"]
        .map(|tool| gate(1, tool, "{}").replace("/p", home.dir.path().to_str().unwrap()));
    assert_eq!(errors(&serve(&home, "opencode", &frames)), "1 mcp\n1 -\n1 mcp\n");
    let inventories: Vec<_> =
        json_lines(&home.read("seen")).iter().map(|event| event["inventory"].clone()).collect();
    assert_eq!(
        inventories,
        [json!({"servers": {"read": {"command": [], "url": "u"}}, "complete": false})]
    );
}

#[test]
fn the_audit_log_is_private_and_has_one_line_an_event() {
    let (home, command) =
        (project(&format!("audit = 'audit'\n{NO_DELETE}")), "rm -rf\n\r\u{85}\u{2028}\u{1b}[2J");
    serve(&home, "opencode", &[bash(1, command), gate(2, "bash", "{")]);
    assert!(
        home.read("audit").chars().all(|letter| letter == '\n' || (' '..='~').contains(&letter))
    );
    let [denied, unread] = &json_lines(&home.read("audit"))[..] else {
        panic!("{}", home.read("audit"))
    };
    assert_eq!(
        [&denied["subjects"][0], &denied["decision"], &unread["failure"]],
        [command, "deny", "the frame is not one JSON object"]
    );
    assert_eq!(home.path("audit").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    insta::assert_snapshot!(errors(&serve(&project("audit = '/dev/full'"), "opencode", &[bash(1, "ls")])), @"1 sandwire could not check this: cannot write the audit log: No space left on device (os error 28)");
}

#[test]
fn a_line_that_is_typed_in_pieces_is_judged_whole() {
    let typed = [("a", "rm "), ("b", "-rf x\n"), ("a", "-rf x\n"), ("a", "x\n"), ("a", "-rf x\n")];
    let mut frames = Vec::new();
    for (seq, (program, data)) in typed.into_iter().enumerate() {
        let params = json!({"action": "write", "sessionId": program, "data": data});
        frames.push(claw(
            seq,
            "before_tool_call",
            json!({"toolName": "process", "params": params}),
        ));
    }
    let replies = serve(&project(NO_DELETE), "openclaw", &frames);
    let blocked: Vec<_> = replies.iter().map(|reply| reply["output"]["block"] == true).collect();
    assert_eq!(blocked, [false, false, true, false, false]);
}

/// The project of the only tool call among `frames`.
fn project_of(provider: &str, frames: &[String]) -> Value {
    let home = project(&handler(&["tool.pre"], "cat >seen"));
    serve(&home, provider, frames);
    json_lines(&home.read("seen"))[0]["project"].clone()
}

#[test]
fn openclaws_project_is_the_best_that_is_known() {
    let frame = |hook, ctx: Value| {
        json!({"seq": 1, "hook": hook, "event": {"toolName": "read"}, "ctx": ctx}).to_string()
    };
    let gateway = frame("gateway_start", json!({"workspaceDir": "/gateway"}));
    let turn = frame("llm_input", json!({"sessionId": "s", "workspaceDir": "/session"}));
    for (ctx, expected) in [
        (json!({"sessionId": "t"}), "/gateway"),
        (json!({"sessionId": "t", "agentWorkspaceDir": "/agent"}), "/agent"),
        (json!({"sessionId": "s", "agentWorkspaceDir": "/agent"}), "/session"),
        (json!({"sessionId": "s", "cwd": "/configured"}), "/configured"),
    ] {
        let frames = [gateway.clone(), turn.clone(), frame("before_tool_call", ctx)];
        assert_eq!(project_of("openclaw", &frames), expected);
    }
}

#[test]
fn opencodes_project_is_its_worktree_if_it_has_one() {
    for (worktree, expected) in [("/repo", "/repo"), ("/", "/repo/sub")] {
        let input = json!({"directory": "/repo/sub", "worktree": worktree});
        let initialize = json!({"seq": 1, "hook": "initialize", "input": input}).to_string();
        assert_eq!(project_of("opencode", &[initialize, bash(2, "ls")]), expected);
    }
}

use super::*;

#[test]
fn a_shim_is_written_once() {
    for provider in ["opencode", "openclaw"] {
        let home = project(NO_DELETE);
        assert!(hooks(&home, "install", provider).run().ok().starts_with("wrote"));
        assert!(hooks(&home, "install", provider).run().ok().starts_with("unchanged"));
    }
}

#[test]
fn claude_code_s_entry_keeps_other_settings_and_fails_closed() {
    let (home, policy) = (project(NO_DELETE), "it's $a policy");
    let mine = "{\n    \"z\": 1.50,\n    \"hooks\": {\"PreToolUse\": [{\"hooks\": [{\"command\": \"mine\"}]}]}\n}\n";
    std::fs::create_dir(home.path(".claude")).unwrap();
    std::fs::write(home.path(".claude/settings.json"), mine).unwrap();
    hooks(&home, "install", "claude").run().ok();
    std::fs::rename(home.path("policy.toml"), home.path(policy)).unwrap();
    let install =
        || home.cli(&["hooks", "install", "--provider", "claude", "--policy", policy]).run();
    assert!(install().ok().starts_with("wrote") && install().ok().starts_with("unchanged"));
    assert!(home.read(".claude/settings.json").starts_with(&mine[..16]));
    let settings: Value = serde_json::from_str(&home.read(".claude/settings.json")).unwrap();
    let [first, ours] = &settings["hooks"]["PreToolUse"].as_array().unwrap()[..] else {
        panic!("{settings}")
    };
    assert_eq!(first["hooks"][0]["command"], "mine");

    let call = |input: &str| {
        Command::new("sh")
            .args(["-c", ours["hooks"][0]["command"].as_str().unwrap()])
            .feed(input.as_bytes())
    };
    let event = |command| {
        json!({"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": command}}).to_string()
    };
    insta::assert_snapshot!([&event("ls"), &event("rm -rf x"), "", "{}"].map(|input| call(input).ok()).concat(), @r#"
    {}
    {"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"deny","permissionDecisionReason":"no recursive delete"}}
    {"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"deny","permissionDecisionReason":"sandwire could not check this: the frame is not one JSON object"}}
    {"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"deny","permissionDecisionReason":"sandwire could not check this: the frame's hook is missing or of the wrong type"}}
    "#);

    std::fs::write(home.path(".claude/settings.json"), "{\"hooks\": 1}").unwrap();
    assert!(install().fails(125).contains("expected an object"));
    assert_eq!(home.read(".claude/settings.json"), "{\"hooks\": 1}");
    std::fs::write(home.path(policy), "oops").unwrap();
    assert!(call(&event("ls")).fails(2).contains("policy:1: "));
}

#[test]
fn run_takes_its_input_for_claude_code_s() {
    let event = br#"{"hook_event_name":"UserPromptSubmit","prompt":"rm -rf"}"#;
    let home = project(NO_DELETE);
    assert!(
        home.cli(&["hooks", "run", "--policy", "policy.toml"]).feed(event).ok().contains("block")
    );
}

#[test]
fn installing_again_makes_claude_code_s_gates_block_on_failure() {
    let home = project(NO_DELETE);
    let read = || serde_json::from_str::<Value>(&home.read(".claude/settings.json")).unwrap();
    hooks(&home, "install", "claude").run().ok();
    let current = read();
    let entries = current["hooks"].as_object().unwrap().iter();
    let mut blocking: Vec<_> = entries
        .filter(|(_, groups)| groups[0]["hooks"][0]["onFailure"] == "block")
        .map(|(name, _)| name.as_str())
        .collect();
    blocking.sort_unstable();
    assert_eq!(
        blocking,
        ["PermissionRequest", "PreSkillShellCommand", "PreToolUse", "UserPromptSubmit"]
    );

    let mut old = current.clone();
    old["hooks"].as_object_mut().unwrap().remove("PreSkillShellCommand");
    old["hooks"]["PreToolUse"][0]["hooks"][0].as_object_mut().unwrap().remove("onFailure");
    std::fs::write(home.path(".claude/settings.json"), old.to_string()).unwrap();
    hooks(&home, "install", "claude").run().ok();
    assert_eq!(read(), current);
}

#[test]
fn claude_code_s_project_stays_when_the_agent_moves() {
    let home = project(&handler(&["tool.pre"], "cat >>seen"));
    let event = br#"{"hook_event_name":"PreToolUse","tool_name":"Read","cwd":"/p/sub"}"#;
    hooks(&home, "run", "claude").env("CLAUDE_PROJECT_DIR", "/p").feed(event).ok();
    hooks(&home, "run", "claude").env_remove("CLAUDE_PROJECT_DIR").feed(event).ok();
    let seen = json_lines(&home.read("seen"));
    assert_eq!([&seen[0]["project"], &seen[1]["project"]], ["/p", "/p/sub"]);
}

use sandwire_testkit::Run;
use sandwire_testkit::process::{await_end, is_running};
use serde_json::json;

use crate::support::{AWAIT_GO, Host, NEWEST, OLDER, Sandbox, transcript};

#[test]
fn the_tools_are_listed_while_the_sandbox_is_down_and_work_once_it_is_up() {
    let sandbox = Sandbox::new();
    sandbox.write("down", "");
    let mut host = sandbox.host();
    let tools = host.request("tools/list", json!({}));
    insta::assert_snapshot!(format!("{:#}", tools["result"]["tools"]));

    let error = host.call("run", json!({"command": "touch ran"})).error();
    assert!(error.starts_with("the sandbox was not reached: "), "{error}");
    std::fs::remove_file(sandbox.path("down")).unwrap();
    assert_eq!(host.run("ls"), "");
}

#[test]
fn every_revision_is_served() {
    let sandbox = Sandbox::new();
    for revision in ["2024-11-05", "2025-03-26", OLDER, "2025-11-25", NEWEST] {
        let mut host = Host::start(sandbox.command(&[]), revision, json!({}));
        assert_eq!(host.request("tools/list", json!({}))["result"]["tools"][0]["name"], "run");
        assert_eq!(host.run("echo hello"), "hello\n", "{revision}");
        host.close();
    }
}

#[test]
fn local_begins_in_the_hosts_directory() {
    let sandbox = Sandbox::new();
    let project = sandbox.host_home.join("project");
    std::fs::create_dir(&project).unwrap();
    let mut command = sandbox.bare_command();
    command.args(["--connect", "local"]).current_dir(&project);
    let mut host = Host::start(command, OLDER, json!({}));
    host.ok("write", json!({"path": "a", "content": "text\n"}));
    assert_eq!(host.run("pwd; cat a"), format!("{}\ntext\n", project.display()));
}

#[test]
fn it_does_not_start_without_an_address_or_with_a_bad_policy() {
    let sandbox = Sandbox::new();
    for mut command in [sandbox.bare_command(), sandbox.command(&["--policy", "missing.toml"])] {
        assert_eq!(command.run().code, 125);
    }
}

#[test]
fn mistakes_in_a_call_are_explained() {
    let sandbox = Sandbox::new();
    let mut host = sandbox.host();
    let unknown = host.request("tools/call", json!({"name": "bash"}));
    assert_eq!(unknown["error"]["message"], r#"there is no tool "bash""#);
    let calls = [
        ("run", json!({})),
        ("read", json!({"file_path": "a"})),
        ("run", json!({"command": "true", "cwd": "", "stdin": null, "background": null})),
        ("job_output", json!({"job": "nothing"})),
        ("edit", json!({"path": "a", "old": "x"})),
        ("write", json!({"path": "a", "content": "", "if_hash": "abc"})),
        ("read", json!({"path": "a", "first_line": -1})),
        ("run", json!({"command": "true", "background": "perhaps"})),
        ("find", json!({"glob": ["*.py"]})),
        ("write", json!({"path": "a", "content": 1.1})),
        ("grep", json!({"pattern": "a", "path": "*.py"})),
    ];
    insta::assert_snapshot!(transcript(&sandbox, &mut host, &calls));
}

#[test]
fn a_call_that_waits_reports_progress() {
    let sandbox = Sandbox::new();
    let mut host = sandbox.host();
    let id = host.begin("run", json!({"command": AWAIT_GO, "wait_seconds": 600}));
    let [first, second] = [(); 2].map(|()| {
        host.receive(|message| message["method"] == "notifications/progress")["params"].take()
    });
    assert_eq!(first["progressToken"], id);
    assert!(first["progress"].as_f64() < second["progress"].as_f64());
    sandbox.write("go", "");
    assert_eq!(host.finish(id).ok()["exit_code"], 0);
}

#[test]
fn cancelling_a_run_ends_its_command_and_keeps_the_shell() {
    let sandbox = Sandbox::new();
    let mut host = sandbox.host();
    host.run("export KEPT=yes");
    let command = "sh -c 'echo $$ >pid; exec sleep 600'; touch after";
    let id = host.begin("run", json!({"command": command, "wait_seconds": 600}));
    let pid = sandbox.await_pid("pid");
    host.cancel(id);
    await_end(pid);
    let job = host.ok("jobs", json!({}))["jobs"][1]["job"].take();
    assert_eq!(host.ok("job_wait", json!({"job": job}))["exit_code"], 143);
    assert_eq!(host.run("echo $KEPT; ls"), "yes\npid\n");
}

#[test]
fn cancelling_a_wait_leaves_the_job_running() {
    let sandbox = Sandbox::new();
    let mut host = sandbox.host();
    let command = format!("echo $$ >pid; {AWAIT_GO}");
    let job = host.ok("run", json!({"command": command, "background": true}))["job"].take();
    let id = host.begin("job_wait", json!({"job": job, "wait_seconds": 600}));
    host.receive(|message| message["params"]["progressToken"] == id);
    host.cancel(id);
    host.run("true");
    assert!(is_running(sandbox.await_pid("pid")));
    sandbox.write("go", "");
    assert_eq!(host.ok("job_wait", json!({"job": job}))["exit_code"], 0);
}

#[test]
fn an_argument_of_another_type_is_taken_if_its_meaning_is_clear() {
    let sandbox = Sandbox::new();
    sandbox.write("a", "1\n2\n3\n");
    let mut host = sandbox.host();
    let line = host.ok("read", json!({"path": "a", "first_line": "2", "line_count": 1.0}));
    assert_eq!(line["content"], "2\t2\n");
    host.ok("edit", json!({"path": "a", "edits": r#"[{"old": "1", "new": "one"}]"#}));
    host.ok("edit", json!({"path": "a", "old": 2, "new": "[2]", "all": "true"}));
    let ran = host.ok("run", json!({"command": "cat a", "wait_seconds": "60.5"}));
    assert_eq!(ran["stdout"], "one\n[2]\n3\n");
}

#[test]
fn a_host_that_would_show_its_model_json_gets_only_text() {
    let sandbox = Sandbox::new();
    for revision in [OLDER, NEWEST] {
        let mut host = Host::start_as("claude-code", sandbox.command(&[]), revision, json!({}));
        let tools = host.request("tools/list", json!({})).to_string();
        assert!(tools.contains("inputSchema") && !tools.contains("outputSchema"), "{tools}");
        let call = json!({"name": "run", "arguments": {"command": "echo hello"}});
        let result = &host.request("tools/call", call)["result"];
        assert_eq!(result["content"][0]["text"], "hello\n[exit code 0]");
        assert_eq!(result.get("structuredContent"), None);
        host.close();
    }
}

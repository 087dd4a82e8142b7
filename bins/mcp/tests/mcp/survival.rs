use sandwire_testkit::process::{Signal, await_end, signal};
use sandwire_testkit::{eventually, write_script};
use serde_json::{Value, json};

use crate::support::{AWAIT_GO, Sandbox};

fn cut_link(sandbox: &Sandbox) {
    let link = sandbox.await_pid(".link");
    signal(link, Signal::KILL);
    await_end(link);
}

#[test]
fn a_link_that_is_cut_under_a_command_loses_nothing_and_repeats_nothing() {
    let sandbox = Sandbox::new();
    let mut host = sandbox.host();
    let command = format!("echo before; echo $$ >>runs; {AWAIT_GO}; mkdir sub; cd sub; echo after");
    let id = host.begin("run", json!({"command": command, "wait_seconds": 600}));
    sandbox.await_pid("runs");
    cut_link(&sandbox);
    sandbox.write("go", "");
    let report = host.finish(id).ok();
    assert_eq!(report["stdout"], "before\nafter\n");
    assert_eq!(report["cwd"], sandbox.path("sub"));
    assert_eq!(sandbox.read("runs").lines().count(), 1);
}

#[test]
fn file_tools_work_after_each_cut() {
    let sandbox = Sandbox::new();
    let mut host = sandbox.host();
    host.run("true");
    let calls = [
        ("write", json!({"path": "a", "content": "x\n"})),
        ("read", json!({"path": "a"})),
        ("edit", json!({"path": "a", "old": "x", "new": "xx"})),
        ("grep", json!({"pattern": "x"})),
        ("find", json!({})),
    ];
    for (tool, arguments) in calls {
        cut_link(&sandbox);
        host.ok(tool, arguments);
    }
    assert_eq!(sandbox.read("a"), "xx\n");
}

#[test]
fn a_link_that_stays_down_leaves_the_model_the_jobs_id() {
    let sandbox = Sandbox::new();
    let mut host = sandbox.host_with(&["--reconnect", "1s"]);
    let run = json!({"command": format!("{AWAIT_GO}; echo done"), "wait_seconds": 0});
    let job = host.ok("run", run)["job"].take();
    sandbox.write("down", "");
    cut_link(&sandbox);
    let error = host.call("job_wait", json!({"job": job})).error();
    assert!(error.ends_with("job_output shows its state once that is back."), "{error}");
    std::fs::remove_file(sandbox.path("down")).unwrap();
    sandbox.write("go", "");
    assert_eq!(host.ok("job_wait", json!({"job": job}))["stdout"], "done\n");
}

#[test]
fn a_restarted_server_finds_its_shell_and_its_jobs() {
    let sandbox = Sandbox::new();
    sandbox.write("project/a", "text\n");
    let mut first = sandbox.host();
    first.run("cd project; export KEPT=yes");
    let command = format!("echo $$ >~/pid; {AWAIT_GO}; echo done");
    first.begin("run", json!({"command": command, "wait_seconds": 600}));
    sandbox.await_pid("pid");
    first.close();

    let mut second = sandbox.host();
    assert_eq!(second.ok("read", json!({"path": "a"}))["content"], "1\ttext\n");
    let listed = second.ok("jobs", json!({}))["jobs"][1].take();
    assert_eq!((&listed["command"], &listed["running"]), (&json!(command), &json!(true)));
    sandbox.write("go", "");
    assert_eq!(second.ok("job_wait", json!({"job": listed["job"]}))["stdout"], "done\n");
    assert_eq!(second.run("echo $KEPT"), "yes\n");
}

#[test]
fn two_windows_have_a_shell_each() {
    let sandbox = Sandbox::new();
    let mut first = sandbox.host();
    let mut second = sandbox.host();
    first.run("export WINDOW=1");
    assert_eq!(second.run("echo $WINDOW; export WINDOW=2"), "\n");
    drop(second);
    assert_eq!(sandbox.host().run("echo $WINDOW"), "2\n");
    assert_eq!(first.run("echo $WINDOW"), "1\n");
}

#[test]
fn servers_that_share_a_session_keep_their_own_directories() {
    let sandbox = Sandbox::new();
    let mut first = sandbox.host_with(&["--session", "shared"]);
    let mut second = sandbox.host_with(&["--session", "shared"]);
    first.run("mkdir a b; export KEPT=yes");
    second.run("cd b");
    first.run("cd a");
    assert_eq!(second.run("echo $KEPT $PWD"), format!("yes {}\n", sandbox.path("b")));
}

#[test]
fn a_change_whose_answer_is_lost_is_made_once() {
    let sandbox = Sandbox::new();
    let login = format!(
        "export HOME='{}'; cd; sh -c 'echo $$ >.link; exec \"$@\"' sh \"$@\" | sh -c 'echo $$ >.answers; exec cat'",
        sandbox.home.display()
    );
    write_script(&sandbox.host_home.join("login"), &login);
    let mut host = sandbox.host();
    host.ok("write", json!({"path": "a", "content": "old"}));
    host.run("true");
    let mut lose_answer = |tool: &str, arguments: Value, content: &str| {
        let answers = sandbox.await_pid(".answers");
        signal(answers, Signal::STOP);
        let id = host.begin(tool, arguments);
        eventually("the change", || sandbox.read("a") == content);
        cut_link(&sandbox);
        signal(answers, Signal::KILL);
        let outcome = host.finish(id);
        assert_eq!(sandbox.read("a"), content);
        outcome
    };
    lose_answer("write", json!({"path": "a", "content": "x"}), "x").ok();
    let edit = lose_answer("edit", json!({"path": "a", "old": "x", "new": "xy"}), "xy");
    insta::assert_snapshot!(edit.error());
    let run = lose_answer("run", json!({"command": "printf z >>a; echo done"}), "xyz");
    assert_eq!(run.ok()["stdout"], "done\n");
}

//! Creating, describing, limiting and ending sessions.

use sandwire_testkit::Run;
use sandwire_testkit::process::{self, Signal};
use serde_json::{Value, json};

use crate::support::{Home, command, pid};

#[test]
fn each_role_advertises_what_works() {
    let home = Home::new();
    let mut rpc = home.rpc();
    let hellos = [rpc.ok("winx.hello", Value::Null), rpc.session("session.negotiate")];
    let described =
        hellos.map(|hello| format!("{} {}", hello["process_role"], hello["capabilities"]));
    insta::assert_snapshot!(described.join("\n").replace('"', ""), @"
    control [typed_action_result,compact_action_output,generation_bound_actions,cancellable_action_reservations,build_identity,process_shutdown,session.negotiate,session.configure,shell.run_action,session.list,session.read_output,session.kill,multi_consumer_cursors,idempotency,sandwire.streams,sandwire.pipes,sandwire.jobs,per_session_guardians,guardian_quota,guardian_idle_ttl,guardian_activity_clock,unused_session_ttl,quota_reclaims_unused,session.prune]
    guardian [typed_action_result,compact_action_output,generation_bound_actions,cancellable_action_reservations,build_identity,process_shutdown,session.negotiate,session.configure,shell.run_action,session.list,session.read_output,session.kill,multi_consumer_cursors,idempotency,sandwire.streams,sandwire.pipes,sandwire.jobs,attach_or_create,conditional_session_kill,session_activity_timestamps]
    ");
}

#[test]
fn errors_have_their_codes_and_leave_the_connection_open() {
    let home = Home::new();
    let mut rpc = home.rpc();
    assert_eq!(rpc.code("no.such", json!({})), -32601);
    assert_eq!(rpc.code("session.info", json!({})), -32602);
    assert_eq!(rpc.code("session.info", json!({"thread_id": "--"})), -32602);
    let missing = rpc.call("session.info", json!({"thread_id": "s"}));
    assert_eq!(missing["error"], json!({"code": -32004, "message": "session not found"}));
    assert_eq!(
        rpc.code("session.configure", json!({"snapshot": rpc.snapshot, "transition": "reset"})),
        -32603
    );
    assert_eq!(rpc.session("session.kill"), false);
    rpc.send_body(br#"{"jsonrpc":"1.0","id":1,"method":"winx.hello","params":{}}"#);
    assert_eq!(rpc.receive().unwrap()["error"]["code"], -32600);
}

#[test]
fn transitions_keep_or_replace_the_shell() {
    let home = Home::new();
    let mut rpc = home.rpc();
    rpc.snapshot["chat_id"] = "my session/".repeat(20).into();
    assert_eq!(rpc.configure("first_call")["attached_existing"], false);
    rpc.act(command("cd /usr; X=kept"), 50.0);
    let shell = pid(&rpc.session("session.info")["shell_pid"]);

    rpc.snapshot["mode"] = "architect".into();
    let attached = rpc.configure("first_call");
    assert!(attached["attached_existing"] == true && attached["snapshot"]["mode"] == "wcgw");
    assert_eq!(rpc.configure("mode_change")["snapshot"]["cwd"], "/usr");
    assert_eq!(rpc.run("touch x")["error"]["kind"], "command_not_allowed");
    assert_eq!(rpc.run("echo $X")["compact_output"], "kept");

    rpc.configure("reset");
    assert!(!process::is_running(shell) && rpc.session("session.info")["command_id"].is_null());
    assert_eq!(rpc.run("echo $PWD [$X]")["compact_output"], "/usr []");
    rpc.snapshot["workspace_root"] = "/etc".into();
    assert_eq!(rpc.configure("workspace_change")["snapshot"]["workspace_root"], "/etc");
    assert_eq!(rpc.run("pwd")["compact_output"], "/usr");
}

#[test]
fn a_kill_ends_every_process_of_the_terminal() {
    let home = Home::new();
    let stubborn = "(trap '' HUP TERM; sleep 600 & echo $!)";
    let pids = [
        home.run(&format!("{stubborn}; exit")).ok(),
        home.run(stubborn).ok(),
        home.run("echo $$").ok(),
    ];
    let guardian = home.guardian_pid();
    home.cli(&["kill", "s"]).run().ok();
    assert!(pids.iter().all(|pid| !process::is_running(pid.trim().parse().unwrap())));
    process::await_end(guardian);
    assert_eq!(home.cli(&["kill", "s"]).run().fails(1), "sandwire-guardian: session not found\n");
}

#[test]
fn pruning_spares_the_busy_and_counts_the_dead_and_the_stuck() {
    let home = Home::new();
    let mut rpc = home.rpc();
    let mut guardian = |name: &str, text| {
        rpc.snapshot["chat_id"] = name.into();
        rpc.act(command(text), if text == "true" { 50.0 } else { 0.0 });
        pid(&rpc.session("session.negotiate")["daemon_pid"])
    };
    let [_, _, dead, stuck] =
        [("idle", "true"), ("busy", "sleep 600"), ("dead", "true"), ("stuck", "true")]
            .map(|(name, text)| guardian(name, text));
    assert_eq!(home.cli(&["prune"]).run().ok(), "");
    process::signal(dead, Signal::KILL);
    process::signal(stuck, Signal::STOP);
    process::await_end(dead);
    let pruned = home.cli(&["prune", "--json", "--idle", "0"]).run().ok();
    process::signal(stuck, Signal::CONT);
    insta::assert_snapshot!(pruned, @r#"{"removed_thread_ids":["idle"],"skipped_active_thread_ids":["busy"],"stale_socket_count":1,"unreachable_guardian_count":1}"#);
}

#[test]
fn at_the_quota_only_an_unused_session_makes_room() {
    let home = Home::with(&[("SANDWIRE_MAX_SESSIONS", "2")]);
    home.rpc().configure("first_call");
    ["a", "b"].into_iter().for_each(|name| _ = home.cli(&["run", name, "cd /"]).run().ok());
    insta::assert_snapshot!(home.cli(&["run", "c", "true"]).run().fails(125), @"sandwire-guardian: all 2 sessions are in use: kill or prune one, or raise --max-sessions");
    insta::assert_snapshot!(home.cli(&["list"]).run().ok(), @"
    SESSION  STATE  BACKGROUND  DIRECTORY
    a        idle   -           /
    b        idle   -           /
    ");
}

#[test]
fn a_shutdown_ends_control_alone() {
    let home = Home::new();
    home.run("X=kept").ok();
    let control = home.control_pid();
    assert_eq!(home.rpc().ok("winx.shutdown", json!({})), json!({"shutting_down": true}));
    assert_eq!(home.run("echo $X").ok(), "kept\n");
    process::await_end(control);
}

//! Keys, generations, epochs and cancellation.

use serde_json::{Value, json};

use crate::support::{Home, command};

#[test]
fn a_request_key_runs_once_and_joins_the_run_in_flight() {
    let home = Home::new();
    let (mut first, mut rpc) = (home.rpc(), home.rpc());
    let params = first.params(
        command("echo ran >>count; : >begun; until [ -e go ]; do sleep 0.01; done; echo done"),
        50.0,
    );
    first.send("shell.run_action", params.clone());
    drop(first);
    home.take("begun");
    rpc.send("shell.run_action", params.clone());
    std::fs::write(home.path("go"), "").unwrap();
    let joined = rpc.receive().unwrap()["result"].take();
    assert_eq!(joined["compact_output"], "done");
    rpc.configure("reset");
    assert_eq!(rpc.ok("shell.run_action", params.clone()), joined);

    let mut other = params.clone();
    other["consumer_id"] = "other".into();
    assert_eq!(rpc.code("shell.run_action", other.clone()), -32603);
    other["request_key"] = "k".repeat(257).into();
    assert_eq!(rpc.code("shell.run_action", other), -32603);
    assert_eq!(home.read("count"), "ran\n");
}

#[test]
fn a_late_request_never_touches_a_newer_command() {
    let home = Home::new();
    let mut rpc = home.rpc();
    let stale = rpc.run("true")["execution_token"].take();
    let current = rpc.act(command("sleep 600"), 0.0)["execution_token"].take();
    let with = |token: &Value, field: &str| {
        let mut token = token.clone();
        token[field] = "0".into();
        token
    };
    let mut ctrl_c = |options: Value| {
        let mut params = rpc.params(json!({"send_specials": ["Ctrl-c"]}), 0.0);
        params["options"].as_object_mut().unwrap().extend(options.as_object().unwrap().clone());
        let response = rpc.call("shell.run_action", params);
        json!([response["error"]["code"], response["result"]["error"]["kind"]])
    };
    assert_eq!(ctrl_c(json!({"expected_generation": 1})), json!([null, "invalid_input"]));
    assert_eq!(ctrl_c(json!({"expected_execution": stale})), json!([null, "invalid_input"]));
    assert_eq!(
        ctrl_c(json!({"expected_execution": current, "expected_generation": 1})),
        json!([-32603, null])
    );
    assert_eq!(
        ctrl_c(json!({"expected_execution": with(&current, "session_epoch")})),
        json!([-32603, null])
    );
    assert_eq!(
        ctrl_c(json!({"expected_execution": with(&current, "guardian_epoch")})),
        json!([-32602, null])
    );

    assert_eq!(
        rpc.ok("session.interrupt", json!({"thread_id": "s", "expected_execution": stale})),
        false
    );
    assert_eq!(
        rpc.code("session.interrupt", json!({"thread_id": "s", "expected_guardian_epoch": "0"})),
        -32602
    );
    assert_eq!(rpc.session("session.info")["running"], true);
    assert_eq!(
        rpc.ok("session.interrupt", json!({"thread_id": "s", "expected_execution": current})),
        true
    );
    assert_eq!(rpc.act(json!({"status_check": true}), 0.0)["state"]["exit_code"], 130);
}

#[test]
fn an_interrupt_that_fails_says_so() {
    let home = Home::new();
    let mut rpc = home.rpc();
    rpc.act(command("sh -c 'trap \"\" INT; : >begun; sleep 600'"), 0.0);
    home.take("begun");
    assert_eq!(rpc.code("session.interrupt", json!({"thread_id": "s"})), -32005);
}

#[test]
fn a_new_shell_has_a_new_epoch_and_counts_from_one() {
    let home = Home::new();
    let mut rpc = home.rpc();
    rpc.run("true");
    let ended = rpc.run("exit 3");
    assert_eq!(
        (&ended["state"]["exit_code"], &ended["command_generation"]),
        (&json!(3), &json!(2))
    );
    let (old, new) = (&ended["execution_token"], rpc.run("true")["execution_token"].take());
    assert!(new["generation"] == 1 && new["session_epoch"] != old["session_epoch"]);
    assert_eq!(new["guardian_epoch"], old["guardian_epoch"]);
}

#[test]
fn a_cancellation_mark_stops_one_later_command() {
    let home = Home::new();
    let mut rpc = home.rpc();
    let mark = json!({"thread_id": "s", "cancellation_key": "c"});
    rpc.session("session.negotiate");
    assert_eq!(rpc.ok("shell.cancel_action", mark.clone()), false);
    rpc.configure("first_call");
    assert_eq!(rpc.ok("shell.cancel_action", mark), true);
    (0..300).for_each(|n| {
        _ = rpc
            .ok("shell.cancel_action", json!({"thread_id": "s", "cancellation_key": n.to_string()}))
    });
    let kinds = [(); 2].map(|()| {
        let mut params = rpc.params(command("echo ran >>count"), 50.0);
        params["options"]["cancellation_key"] = "c".into();
        rpc.ok("shell.run_action", params)["error"]["kind"].clone()
    });
    assert_eq!(
        (kinds, home.read("count")),
        ([json!("command_execution"), Value::Null], "ran\n".into())
    );
}

//! `shell.run_action` and the journal, as a plain client sees them.

use sandwire_testkit::eventually;
use serde_json::{Value, json};

use crate::support::{Home, Rpc, command};

fn status(rpc: &mut Rpc, id: &Value) -> Value {
    rpc.act(json!({"type": "status_check", "bg_command_id": id}), 50.0)
}

#[test]
fn a_result_has_a_clean_body_a_trailer_and_a_state() {
    let home = Home::new();
    let mut rpc = home.rpc();
    let mut params = rpc
        .params(command(r"cd /usr; printf '\033[1mbold\033[0m  \n10%%\r100%%\n'; (exit 3)"), 50.0);
    params["options"]["compact_output"] = false.into();
    let result = rpc.ok("shell.run_action", params);
    insta::assert_snapshot!(result["output"].as_str().unwrap(), @"
    bold
    100%

    This is the main shell. No command running in background.

    ---

    status = process exited
    exit code = 3
    cwd = /usr
    ");
    assert_eq!(result["state"], json!({"process_status": "exited", "exit_code": 3, "cwd": "/usr"}));
    assert_eq!(
        (&result["command_generation"], &result["snapshot"]["cwd"]),
        (&json!(1), &json!("/usr"))
    );
    assert_eq!(result["error"], Value::Null);
}

#[test]
fn a_running_command_is_typed_into_and_its_end_is_reported_once() {
    let home = Home::new();
    let mut rpc = home.rpc();
    let started = rpc.act(command(r"printf '\342\202'; : >begun; read -s a; printf '\254 '; read -s b; read -s c; echo $a$b$c"), -1.0);
    assert_eq!(started["state"]["process_status"], "running");
    home.take("begun");
    let busy = rpc.run("true");
    assert_eq!(busy["error"]["kind"], "command_already_running");
    assert!(busy["error"]["message"]["duration_seconds"].is_f64());
    assert_eq!(rpc.act(json!({"send_text": ""}), 0.0)["error"]["kind"], "invalid_input");
    let inputs = [
        json!({"send_text": "x", "submit": true}),
        json!({"send_ascii": [65, 13]}),
        json!({"send_specials": ["Enter"]}),
    ];
    let mut results = Vec::from(inputs.map(|input| rpc.act(input, 0.0)));
    if results[2]["state"]["process_status"] == "running" {
        results.push(status(&mut rpc, &Value::Null));
    }
    let text: String =
        results.iter().map(|result| result["compact_output"].as_str().unwrap()).collect();
    assert_eq!(text.replace(' ', ""), "€xA");

    assert_eq!(status(&mut rpc, &Value::Null)["error"]["kind"], "invalid_input");
    assert_eq!(rpc.act(json!({"send_text": "touch ran\n"}), 0.0)["error"]["kind"], "invalid_input");
    let mut again = rpc.params(json!({"type": "status_check"}), 0.0);
    again["options"]["expected_generation"] = 1.into();
    assert_eq!(rpc.ok("shell.run_action", again)["state"]["exit_code"], 0);
}

#[test]
fn a_background_shell_has_the_directory_but_not_the_variables() {
    let home = Home::new();
    let mut rpc = home.rpc();
    rpc.run("cd /usr; export X=main");
    let background = |rpc: &mut Rpc, text| {
        rpc.act(json!({"command": text, "is_background": true, "allow_multi": true}), 50.0)
    };
    let ids: Vec<_> = (0..8)
        .map(|_| {
            background(&mut rpc, "read -s; echo $PWD [$X]; exit 2")["state"]["background_id"].take()
        })
        .collect();
    assert_eq!(background(&mut rpc, "true")["error"]["kind"], "command_execution");
    assert_eq!(rpc.session("session.info")["background_command_ids"].as_array().unwrap().len(), 8);
    assert_eq!(rpc.ok("session.kill", json!({"thread_id": "s", "only_if_idle": true})), false);

    for id in &ids {
        let ended = rpc.act(json!({"send_specials": ["Enter"], "bg_command_id": id}), 50.0);
        assert_eq!(
            (&ended["compact_output"], &ended["state"]["exit_code"]),
            (&json!("/usr []"), &json!(2))
        );
    }
    assert_eq!(status(&mut rpc, &ids[0])["state"]["exit_code"], 2);
    assert_eq!(status(&mut rpc, &json!("nope"))["error"]["kind"], "invalid_input");
    assert_eq!(rpc.ok("session.kill", json!({"thread_id": "s", "only_if_idle": true})), true);
}

#[test]
fn what_is_left_out_of_a_body_is_spilled() {
    let home = Home::new();
    let mut rpc = home.rpc();
    let whole = |count| (1..=count).map(|number| format!("{number}\n")).collect::<String>();
    assert_eq!(rpc.run("seq 2000")["compact_output"], whole(2000).trim());
    let result = rpc.run("seq 60000");
    let body = result["compact_output"].as_str().unwrap();
    assert!(
        result["output_truncated"] == true && body.len() < 101_000 && body.ends_with("\n60000")
    );
    assert!(
        std::fs::read_to_string(result["dropped_output_file"].as_str().unwrap()).unwrap()
            == whole(60_000)
    );
    let next = rpc.run("true");
    assert_eq!(
        (&next["output_truncated"], &next["dropped_output_file"]),
        (&json!(false), &Value::Null)
    );
}

#[test]
fn the_screen_answers_while_another_action_waits() {
    let home = Home::new();
    let (mut waiting, mut rpc) = (home.rpc(), home.rpc());
    waiting.send(
        "shell.run_action",
        waiting
            .params(command("echo one; printf two; : >begun; read -s; printf 2; read -s"), 600.0),
    );
    home.take("begun");
    let mut screen = |action| rpc.act(action, 0.0)["compact_output"].as_str().unwrap().to_owned();
    eventually("it is drawn", || {
        screen(json!({"screen": true})) == "--- live screen [cursor row=2 col=4] ---\none\ntwo"
    });
    screen(json!({"screen": true, "diff": true}));
    assert!(
        screen(json!({"screen": true, "diff": true}))
            .ends_with("(diff) ---\n(no change since last screen)")
    );
    screen(json!({"send_ascii": [13]}));
    eventually("it changes", || screen(json!({"screen": true, "lines": 1})).ends_with("---\ntwo2"));
    assert!(
        screen(json!({"screen": true, "diff": true})).ends_with("(changed lines only)\n2: two2")
    );
    let turn = screen(json!({"wait_for_turn": true, "timeout_seconds": 50, "lines": 1}));
    assert!(
        turn.starts_with("--- turn: unknown (ready, recognizer=auto, waited ")
            && turn.ends_with("\ntwo2"),
        "{turn}"
    );
    assert_eq!(rpc.session("session.kill"), true);
    assert_eq!(waiting.receive().unwrap()["result"]["state"]["process_status"], "exited");
}

#[test]
fn the_journal_gives_each_byte_once_or_a_gap() {
    let home = Home::new();
    let mut rpc = home.rpc();
    let read = |rpc: &mut Rpc, consumer| {
        rpc.ok("session.read_output", json!({"thread_id": "s", "consumer_id": consumer}))
    };
    rpc.configure("first_call");
    assert_eq!(read(&mut rpc, "a"), json!({"output": "", "next_seq": 0, "gap": false}));
    rpc.run(r"printf 'é\377\n'");
    assert_eq!(read(&mut rpc, "a")["output"], "é\u{fffd}\r\n");
    assert_eq!(read(&mut rpc, "b")["output"], "é\u{fffd}\r\n");

    // As JSON this takes three frames.
    rpc.run("head -c 3000000 /dev/zero");
    let pieces: Vec<_> = (0..4).map(|_| read(&mut rpc, "a")).collect();
    assert!(pieces.iter().all(|piece| piece["gap"] == false) && pieces[3]["output"] == "");
    assert_eq!(
        pieces.iter().map(|piece| piece["output"].as_str().unwrap().len()).sum::<usize>(),
        3_000_000
    );

    rpc.run("head -c 2000000 /dev/zero");
    assert_eq!(
        [read(&mut rpc, "b")["gap"].take(), read(&mut rpc, "b")["gap"].take()],
        [true, false]
    );
}

#[test]
fn the_guardians_mode_holds_whatever_an_action_claims() {
    let home = Home::new();
    let mut rpc = home.rpc();
    rpc.snapshot["bash_command_mode"] =
        json!({"bash_mode": "restricted_mode", "allowed_commands": ["echo", "cd"]});
    rpc.configure("first_call");
    rpc.snapshot["bash_command_mode"] =
        json!({"bash_mode": "normal_mode", "allowed_commands": "all"});
    rpc.snapshot["whitelist_for_overwrite"] =
        json!({"/f": {"file_hash": "h", "line_ranges_read": [[1, 2]], "total_lines": 2}});
    let refused = rpc.run("echo $(touch ran)");
    assert_eq!(refused["error"]["kind"], "command_not_allowed");
    assert_eq!(
        refused["snapshot"]["whitelist_for_overwrite"],
        rpc.snapshot["whitelist_for_overwrite"]
    );
    assert_eq!(rpc.run("echo 'a\nb'")["compact_output"], "a\nb");
    assert!(rpc.run("cd /")["compact_output"].as_str().unwrap().contains("restricted"));
    assert_eq!(
        rpc.act(json!({"command": "echo a; echo b"}), 50.0)["error"]["kind"],
        "command_execution"
    );

    rpc.configure("reset");
    assert_eq!(rpc.run("cd / && pwd")["compact_output"], "/");
    assert!(!home.path("ran").exists());
}

use sandwire_testkit::process::{bytes_read, peak_mib};
use serde_json::json;

use crate::support::{AWAIT_GO, Sandbox, transcript};

#[test]
fn what_a_model_reads_of_commands() {
    let sandbox = Sandbox::new();
    let commands = [
        "echo out; echo err >&2; false",
        "cat; read line; echo read gave $?",
        r"printf '\033[31mred\033[0m\n10%%\r100%%\ncaf\351'",
        "mkdir -p a/b; cd a; export KEPT=yes",
        "cd b",
        "cd -",
        "cd b; exit 3",
        "set -e; echo $KEPT; false; echo never",
        "rmdir \"$PWD\"",
        "echo lost",
        "pwd",
    ];
    let calls = commands.map(|command| ("run", json!({"command": command})));
    insta::assert_snapshot!(transcript(&sandbox, &mut sandbox.host(), &calls));
}

#[test]
fn a_result_has_its_parts_apart() {
    let sandbox = Sandbox::new();
    let command = json!({"command": "cat; echo err >&2; (exit 7)", "stdin": "in\n"});
    let report = sandbox.host().ok("run", command);
    let expected = json!({"job": report["job"], "running": false, "exit_code": 7, "stdout": "in\n",
        "stderr": "err\n", "next_offset": 7, "cwd": sandbox.home});
    assert_eq!(report, expected);
}

#[test]
fn cwd_holds_for_one_command() {
    let sandbox = Sandbox::new();
    sandbox.write("project/src/a", "");
    let mut host = sandbox.host_with(&["--cwd", "project"]);
    for _ in 0..2 {
        assert_eq!(host.ok("run", json!({"command": "ls", "cwd": "src"}))["stdout"], "a\n");
    }
    assert_eq!(host.ok("run", json!({"command": "touch b", "cwd": "gone"}))["exit_code"], 125);
    assert_eq!(host.run("ls"), "src\n");
}

#[test]
fn parallel_commands_run_beside_a_long_one_and_beside_each_other() {
    const COUNT: usize = 20;
    let sandbox = Sandbox::new();
    let mut host = sandbox.host();
    host.run("mkdir project; cd project; export KEPT=yes");
    let long = host.ok("run", json!({"command": AWAIT_GO, "wait_seconds": 0}));
    assert_eq!(long["running"], true);

    // None can end before all have begun.
    let meet = format!("until set -- *; [ $# = {COUNT} ]; do sleep 0.05; done; echo $KEPT $PWD");
    let ids: Vec<_> = (0..COUNT)
        .map(|number| {
            host.begin("run", json!({"command": format!(">{number}; {meet}"), "wait_seconds": 600}))
        })
        .collect();
    for id in ids {
        assert_eq!(host.finish(id).ok()["stdout"], format!("yes {}\n", sandbox.path("project")));
    }
    let calls = [("run", json!({"command": "cd .."})), ("run", json!({"command": "ls"}))];
    insta::assert_snapshot!(transcript(&sandbox, &mut host, &calls));

    sandbox.write("go", "");
    let ended = host.ok("job_wait", json!({"job": long["job"]}));
    assert_eq!((&ended["exit_code"], &ended["cwd"]), (&json!(0), &json!(sandbox.home)));
}

#[test]
fn the_cd_of_a_long_command_takes_effect_when_its_end_is_reported() {
    let sandbox = Sandbox::new();
    let mut host = sandbox.host();
    let command = format!("mkdir project; cd project; {AWAIT_GO}");
    let job = host.ok("run", json!({"command": command, "wait_seconds": 0}))["job"].take();
    sandbox.write("go", "");
    assert_eq!(host.ok("job_wait", json!({"job": job}))["cwd"], sandbox.path("project"));
}

#[test]
fn a_flood_costs_little_memory_and_little_transfer() {
    let sandbox = Sandbox::new();
    let mut host = sandbox.host();
    host.run("true");
    let pid = host.server.id();
    let read_before = bytes_read(pid);
    let peak_before = peak_mib(pid);
    let command = "echo first; yes filler | head -c 70000000; echo last";
    let report = host.ok("run", json!({"command": command, "wait_seconds": 600}));
    let stdout = report["stdout"].as_str().unwrap();
    assert!(stdout.starts_with("first\nfiller\n") && stdout.ends_with("filler\nlast\n"));
    assert!((29_000..30_200).contains(&stdout.len()), "{}", stdout.len());
    assert!((29_000..200_000).contains(&(bytes_read(pid) - read_before)));
    assert!(peak_mib(pid) - peak_before < 10.0);
}

#[test]
fn what_is_left_out_can_be_read_in_pages() {
    let sandbox = Sandbox::new();
    let mut host = sandbox.host();
    let mut report = host.ok("run", json!({"command": "seq 30000"}));
    let stdout = report["stdout"].as_str().unwrap();
    let marker = stdout.lines().find(|line| line.starts_with('[')).unwrap();
    insta::assert_snapshot!(sandbox.redact(marker), @"[138898 bytes left out; job_output with job JOB and offset 9998 reads on from here]");

    let mut whole = String::new();
    loop {
        whole += report["stdout"].as_str().unwrap().split('[').next().unwrap();
        let Some(offset) = report["omitted"]["offset"].as_u64() else { break };
        report = host.ok("job_output", json!({"job": report["job"], "offset": offset}));
    }
    assert!(whole == (1..=30000).map(|number| format!("{number}\n")).collect::<String>());
}

#[test]
fn a_command_that_never_stops_printing_is_handed_back() {
    let sandbox = Sandbox::new();
    let mut host = sandbox.host();
    let report = host.ok("run", json!({"command": "yes", "wait_seconds": 0.2}));
    assert_eq!(report["running"], true);
    assert_eq!(host.ok("job_kill", json!({"job": report["job"]}))["exit_code"], 143);
}

#[test]
fn input_that_is_not_read_within_the_wait_still_arrives_whole() {
    let sandbox = Sandbox::new();
    let mut host = sandbox.host();
    let command = format!("{AWAIT_GO}; wc -c");
    let run = json!({"command": command, "stdin": "x".repeat(3_000_000), "wait_seconds": 0.1});
    let job = host.ok("run", run)["job"].take();
    sandbox.write("go", "");
    assert_eq!(host.ok("job_wait", json!({"job": job}))["stdout"], "3000000\n");
}

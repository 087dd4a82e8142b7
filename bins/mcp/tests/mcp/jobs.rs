use sandwire_testkit::process::is_running;
use serde_json::json;

use crate::support::{AWAIT_GO, Sandbox, transcript};

#[test]
fn what_a_model_reads_of_a_job() {
    let sandbox = Sandbox::new();
    let mut host = sandbox.host();
    assert_eq!(host.call("jobs", json!({})).text(), "[no command has run yet]");
    let command = format!("{AWAIT_GO}; echo Listening on 80; sort");
    let started = host.call("run", json!({"command": command, "background": true}));
    insta::assert_snapshot!(sandbox.redact(&started.text()), @"[still running as job JOB; job_wait waits for it, and job_kill ends it]");
    let job = &started.ok()["job"];
    sandbox.write("go", "");
    let calls = [
        ("job_wait", json!({"job": job, "pattern": r"on \d+$"})),
        ("job_wait", json!({"job": job, "pattern": "never", "wait_seconds": 0})),
        ("job_wait", json!({"job": job, "pattern": "("})),
        ("job_input", json!({"job": job, "text": "b", "wait_seconds": 0})),
        ("job_input", json!({"job": job, "text": "c\n", "wait_seconds": 0})),
        ("job_input", json!({"job": job, "text": "a", "eof": true, "wait_seconds": 60})),
        ("job_output", json!({"job": job})),
        ("job_output", json!({"job": job, "offset": 0})),
        ("job_input", json!({"job": job, "text": "late"})),
        ("job_kill", json!({"job": job})),
    ];
    insta::assert_snapshot!(transcript(&sandbox, &mut host, &calls));
}

#[test]
fn a_prompt_on_a_terminal_can_be_answered() {
    let sandbox = Sandbox::new();
    let mut host = sandbox.host();
    let command = format!("{AWAIT_GO}; [ -t 1 ] && read -p 'Name? ' name && echo Hello $name");
    let run = json!({"command": command, "terminal": true, "wait_seconds": 0});
    let job = host.ok("run", run)["job"].take();
    sandbox.write("go", "");
    assert_eq!(host.ok("job_wait", json!({"job": job, "pattern": "Name"}))["stdout"], "Name? ");
    let report = host.ok("job_input", json!({"job": job, "text": "Ada", "wait_seconds": 60}));
    assert_eq!((&report["stdout"], &report["exit_code"]), (&json!("Ada\nHello Ada\n"), &json!(0)));
}

#[test]
fn a_kill_ends_the_jobs_processes() {
    let sandbox = Sandbox::new();
    let mut host = sandbox.host();
    let run = json!({"command": "sleep 600 & echo $! >pid; wait", "background": true});
    let job = host.ok("run", run)["job"].take();
    let pid = sandbox.await_pid("pid");
    assert_eq!(
        host.call("job_kill", json!({"job": job})).text(),
        "[exit code 143]\n[it was killed]"
    );
    assert!(!is_running(pid));
}

#[test]
fn too_many_background_jobs_leave_other_commands_working() {
    let sandbox = Sandbox::new();
    let mut host = sandbox.host();
    let sleeper = json!({"command": "sleep 600", "background": true});
    for _ in 0..8 {
        host.ok("run", sleeper.clone());
    }
    insta::assert_snapshot!(host.call("run", sleeper).error());
    host.ok("run", json!({"command": "sleep 600", "wait_seconds": 0}));
    assert_eq!(host.run("echo fine"), "fine\n");
}

#[test]
fn python_is_unbuffered_in_the_background_alone() {
    let sandbox = Sandbox::new();
    let mut host = sandbox.host();
    let show = "echo \"<$PYTHONUNBUFFERED>\"";
    let before = host.run(&format!("unset PYTHONUNBUFFERED; {show}"));
    let job = host.ok("run", json!({"command": show, "background": true, "wait_seconds": 60}));
    assert_eq!(job["stdout"], "<1>\n");
    assert_eq!(host.run(show), before);
}

#[test]
fn a_vain_wait_for_a_silent_job_suggests_a_terminal() {
    let sandbox = Sandbox::new();
    let mut host = sandbox.host();
    let job = host.ok("run", json!({"command": "cat", "background": true}))["job"].clone();
    let waited = host.call("job_wait", json!({"job": job, "pattern": "ready", "wait_seconds": 0}));
    assert!(waited.text().contains("unless they have a `terminal`"), "{}", waited.text());
}

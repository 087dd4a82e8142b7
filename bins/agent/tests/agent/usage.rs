use std::process::Stdio;

use sandwire_testkit::{Run, write_script};
use serde_json::{Value, json};

use crate::support::Agent;

#[test]
fn usage_has_the_time_the_memory_and_the_end() {
    let agent = Agent::start();
    let measure = |flags: &[&str], script| {
        let ran = agent
            .exec()
            .arg("--usage")
            .arg(agent.path("usage"))
            .args(flags)
            .args(["sh", "-c", script])
            .run();
        assert!(!ran.stderr.contains("memory"), "{}", ran.stderr);
        serde_json::from_slice::<Value>(&std::fs::read(agent.path("usage")).unwrap()).unwrap()
    };
    let number = |usage: &Value, name| usage[name].as_u64().unwrap();
    let end = |usage: Value| {
        json!([usage["exit_code"], usage["signal"], usage["timed_out"], usage["out_of_memory"]])
    };

    // The limit ends it after about a second of CPU time, however busy the machine is.
    let busy = measure(&[], "(ulimit -t 1; while :; do :; done); exit 3");
    assert!(number(&busy, "user_us") + number(&busy, "system_us") > 300_000, "{busy}");
    assert!(number(&busy, "elapsed_us") > 300_000 && number(&busy, "peak_memory_bytes") < 64 << 20);
    assert_eq!(end(busy), json!([3, null, false, false]));

    let large = measure(&[], "dd if=/dev/zero of=/dev/null bs=100M count=1");
    assert!((100 << 20..140 << 20).contains(&number(&large, "peak_memory_bytes")), "{large}");
    assert_eq!(end(measure(&[], "kill -9 $$")), json!([137, 9, false, false]));
    assert_eq!(end(measure(&["--timeout", "10ms"], "sleep 60"))[2], true);

    let refused = agent.exec().args(["--usage", "/nowhere/usage", "touch", "ran"]).run().fails(125);
    assert!(refused.contains("cannot write /nowhere/usage") && !agent.path("ran").exists());
}

#[test]
fn usage_on_stderr_joins_a_log() {
    let agent = Agent::start();
    std::fs::write(agent.path("log"), "old\n").unwrap();
    let log = std::fs::File::options().append(true).open(agent.path("log")).unwrap();
    let mut exec = agent.exec();
    exec.args(["--usage", "/dev/stderr", "sh", "-c", "echo new >&2"]).stdin(Stdio::null());
    assert!(exec.stderr(log).status().unwrap().success());
    let logged = std::fs::read_to_string(agent.path("log")).unwrap();
    assert!(logged.starts_with("old\nnew\n{\"exit_code\":0,"), "{logged}");
}

#[test]
fn the_kernel_would_take_a_command_before_the_agent() {
    let agent = Agent::start();
    let scores = agent
        .exec()
        .args(["sh", "-c", "cat /proc/$PPID/oom_score_adj /proc/self/oom_score_adj"])
        .run()
        .ok();
    let scores: Vec<i32> = scores.lines().map(|line| line.parse().unwrap()).collect();
    assert!(scores[1] >= (scores[0] + 100).min(1000), "{scores:?}");
}

#[test]
fn a_path_that_is_given_decides_which_program_runs() {
    let agent = Agent::start();
    std::fs::create_dir_all(agent.path("project/bin")).unwrap();
    write_script(&agent.path("project/bin/uname"), "echo mine");
    let run = |flags: &[&str], path: &str| {
        agent.exec().args(flags).args(["--env", &format!("PATH={path}"), "uname"]).run()
    };
    let absolute = format!("{}:/usr/bin:/bin", agent.path("project/bin").display());
    assert_eq!(run(&[], &absolute).ok(), "mine\n");
    assert_eq!(run(&["--cwd", "project"], "bin:/usr/bin:/bin").ok(), "mine\n");
    assert_eq!(run(&[], "bin:/usr/bin:/bin").ok(), "Linux\n");
    run(&[], "/nowhere").fails(127);
    assert_eq!(run(&["--plain"], &absolute).ok(), "Linux\n");
}

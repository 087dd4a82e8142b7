//! `wait` by key, for a line, and with a timeout.

use std::process::{Child, Stdio};

use sandwire_testkit::{Run, process};

use crate::support::{AWAIT_GO, Home, MODES, finish};

/// Starts `wait --for`, and checks with a second one that no line matches yet.
fn begin_waiting(home: &Home, pattern: &str, job: &str) -> Child {
    let mut wait = home.cli(&["wait", "--for", pattern, "s", job]);
    let child = wait.stdout(Stdio::piped()).spawn().unwrap();
    home.cli(&["wait", "--for", pattern, "--timeout", "100ms", "s", job]).run().fails(124);
    child
}

#[test]
fn a_key_names_its_job_for_every_command() {
    let home = Home::new();
    // The second looks like an id.
    for key in ["dev server", "0123456789abcdef"] {
        home.spawn(&["--key", key], "read line; echo $line; exit 4");
        home.run("echo later").ok();
        home.cli(&["send", "--job", key, "s", "hello"]).run().ok();
        for _live_and_then_stored in 0..2 {
            let ran = home.wait(key);
            assert_eq!((ran.code, &ran.stdout[..]), (4, &b"hello\n"[..]));
            assert_eq!(home.cli(&["logs", "--job", key, "s"]).run().ok(), "hello\n");
            home.cli(&["kill", "s", key]).run().ok();
            home.cli(&["kill", "s"]).run();
        }
    }
    assert_eq!(home.wait("other").fails(125), "sandwire-guardian: job not found\n");
}

#[test]
fn a_line_is_found_across_writes_and_the_job_runs_on() {
    for mode in MODES {
        let home = Home::new();
        let text = format!(
            r"printf 'listening on'; : >begun; {AWAIT_GO}; printf ' \033[1m:80\033[m\tnow\n'; sleep 600"
        );
        let id = home.spawn(&[mode], &text);
        home.take("begun");
        home.run("echo listening on :81 now").ok();
        let wait = begin_waiting(&home, r"^listening on :\d+\snow$", &id);
        home.write("go", "");
        assert_eq!(finish(wait), (0, "listening on :80\\tnow\n".into()));
        assert_eq!(home.cli(&["wait", "-q", "--for", ":80", "s", &id]).run().ok(), "");
        assert_eq!(home.jobs(&["s"])[0]["state"], "running");
    }
}

#[test]
fn a_prompt_matches_before_its_line_has_ended() {
    let home = Home::new();
    home.spawn(&[], "printf 'Password: ' >&2; read answer");
    assert_eq!(home.cli(&["wait", "--for", "^Password:", "s"]).run().ok(), "Password: \n");
    home.cli(&["wait", "--for", "Password: $", "--timeout", "0", "s"]).run().fails(124);
}

#[test]
fn a_job_that_ends_first_is_a_failure_even_if_it_succeeds() {
    let home = Home::new();
    let id = home.spawn(&[], &format!("{AWAIT_GO}; printf done"));
    let wait = begin_waiting(&home, "ready", &id);
    home.write("go", "");
    assert_eq!(finish(wait), (1, String::new()));
    home.cli(&["kill", "s"]).run().ok();
    let complaint = home.cli(&["wait", "--for", "ready", "s"]).run().fails(1);
    insta::assert_snapshot!(complaint, @"sandwire-guardian: the job has ended (exit 0), and no line has matched");
    assert_eq!(home.cli(&["wait", "--for", "^done$", "s"]).run().ok(), "done\n");
}

#[test]
fn a_timeout_leaves_the_job_alone_and_does_not_cut_an_ended_one_short() {
    let home = Home::new();
    let id = home.spawn(&[], &format!("{AWAIT_GO}; seq 500000; exit 5"));
    for options in [&[][..], &["--quiet"], &["--for", "never"]] {
        let ran = home.cli(&["wait", "--timeout", "50ms", "s", &id]).args(options).run();
        assert!(ran.fails(124).contains("the job is left alone"));
    }
    home.write("go", "");
    home.cli(&["wait", "--timeout", "1h", "s", &id]).run().fails(5);
    let ran = home.cli(&["wait", "--timeout", "0", "s", &id]).run();
    assert!(ran.code == 5 && ran.stdout.ends_with(b"\n500000\n"));
}

#[test]
fn a_wait_outlasts_control_and_keeps_to_its_job() {
    let home = Home::new();
    let id = home.spawn(&[], &format!("{AWAIT_GO}; echo ready; sleep 600"));
    let wait = begin_waiting(&home, "ready", &id);
    process::signal(home.control_pid(), process::Signal::KILL);
    home.run("echo ready too early; : >go").ok();
    assert_eq!(finish(wait), (0, "ready\n".into()));
}

#[test]
fn an_endless_line_costs_no_memory() {
    let home = Home::new();
    let id = home.spawn(&[], "head -c 100000000 /dev/zero; echo needle; sleep 600");
    let line = home.cli(&["wait", "--for", "needle$", "s", &id]).run().ok();
    assert!(line.ends_with("needle\n") && line.len() < 400_000);
    assert!(process::peak_mib(home.guardian_pid()) < 50.0);
}

#[test]
fn output_that_is_gone_is_not_taken_for_output_without_a_match() {
    let home = Home::with(&[("SANDWIRE_SESSION_LOG_LIMIT", "1MiB")]);
    home.run("echo ready; seq 500000").ok();
    let complaint = home.cli(&["wait", "--for", "ready", "s"]).run().fails(125);
    assert!(complaint.contains("were not searched"), "{complaint}");
}

#[test]
fn a_bad_pattern_is_refused_with_its_fault() {
    let home = Home::new();
    home.run("true").ok();
    let patterns = ["(", r"a\nb", r"(\w{1000}){1000}", &"a".repeat(1025)];
    let complaints = patterns.map(|it| home.cli(&["wait", "--for", it, "s"]).run().fails(125));
    insta::assert_snapshot!(complaints.concat(), @"
    sandwire-guardian: the pattern is no regular expression: unclosed group
    sandwire-guardian: the pattern has a newline, but it is matched against one line at a time
    sandwire-guardian: the pattern is too complex: compiled, it may take 4 MiB
    sandwire-guardian: the pattern is longer than 1024 bytes
    ");
}

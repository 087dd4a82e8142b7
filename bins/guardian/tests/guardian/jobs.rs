//! Keys, background jobs, and what stays on disk.

use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use sandwire_testkit::Run;

use crate::support::{Home, files, finish};

fn stored_output(home: &Home) -> u64 {
    let segments = files(&home.state())
        .into_iter()
        .filter(|path| path.extension().is_some_and(|it| it == "out"));
    segments.map(|path| path.metadata().unwrap().len()).sum()
}

/// The sum of the gaps that a client has reported.
fn gone(stderr: &str) -> usize {
    let gaps = stderr.lines().filter(|line| line.contains("are gone"));
    gaps.map(|line| line.split(' ').nth(1).unwrap().parse::<usize>().unwrap()).sum()
}

#[test]
fn a_key_runs_once_however_it_is_repeated() {
    let home = Home::new();
    let keyed = |text| home.cli(&["run", "--key", "deploy", "s", text]);
    let text = "echo ran >>count; echo out; (exit 3)";
    let racers: Vec<_> =
        (0..8).map(|_| keyed(text).stdout(Stdio::piped()).spawn().unwrap()).collect();
    racers.into_iter().for_each(|racer| assert_eq!(finish(racer), (3, "out\n".into())));
    home.run("echo other").ok();
    home.cli(&["kill", "s"]).run().ok();
    let again = keyed(text).run();
    assert_eq!((again.code, &again.stdout[..]), (3, &b"out\n"[..]));
    insta::assert_snapshot!(keyed("echo ran >>count").run().fails(125), @"sandwire-guardian: that key was used before for another command, or with other options");
    assert_eq!(home.read("count"), "ran\n");
}

#[test]
fn jobs_that_print_at_once_are_kept_apart() {
    let home = Home::new();
    let chatter = |word| {
        format!(
            "until [ -e go ]; do sleep 0.01; done; for n in $(seq 5000); do echo {word}$n; done"
        )
    };
    let lines = |word| (1..=5000).map(|n| format!("{word}{n}\n")).collect::<String>();
    let ids =
        ["a", "b"].map(|word| home.cli(&["run", "--background", "s", &chatter(word)]).run().ok());
    assert!(home.run(&format!("touch go; {}", chatter("c"))).ok() == lines("c"));
    for (id, word) in ids.iter().zip(["a", "b"]) {
        assert!(home.cli(&["wait", "s", id.trim()]).run().ok() == lines(word));
    }
    assert_eq!(home.cli(&["logs", "s"]).run().ok().matches('\n').count(), 15_000);
}

#[test]
fn a_background_job_outlasts_its_session_and_its_daemon() {
    let home = Home::new();
    let id =
        home.cli(&["run", "--background", "night-build", "echo one; echo two; exit 6"]).run().ok();
    assert_eq!(home.cli(&["wait", "--quiet", "night-build", id.trim()]).run().code, 6);
    assert!(home.cli(&["prune", "--idle", "0"]).run().ok().starts_with("nightbuild_"));
    home.cli(&["shutdown"]).run().ok();

    for arguments in [&["wait", "night-build", id.trim()][..], &["wait", "night-build"]] {
        let ran = home.cli(arguments).run();
        assert_eq!((ran.code, &ran.stdout[..]), (6, &b"one\ntwo\n"[..]));
    }
    assert_eq!(home.cli(&["logs", "--follow", "night-build"]).run().ok(), "one\ntwo\n");
    assert_eq!(home.cli(&["logs", "--from", "4", "night-build"]).run().ok(), "two\n");
    assert_eq!(home.cli(&["list", "--json"]).run().ok(), "[]\n");
    assert_eq!(
        home.cli(&["wait", "night-build", "../x"]).run().fails(125),
        "sandwire-guardian: job not found\n"
    );
    assert_eq!(
        home.cli(&["logs", "nobody"]).run().fails(125),
        "sandwire-guardian: session not found\n"
    );
    for path in files(&home.state()) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
}

#[test]
fn one_job_can_be_typed_into_and_stopped() {
    let home = Home::new();
    let id = home
        .cli(&["run", "--background", "s", "trap '' HUP TERM; read x; touch $x; sleep 600"])
        .run()
        .ok();
    home.cli(&["send", "--job", id.trim(), "s", "typed"]).run().ok();
    home.take("typed");
    assert!(home.cli(&["list"]).run().ok().contains(id.trim()));
    home.cli(&["kill", "s", id.trim()]).run().ok();
    insta::assert_snapshot!(home.cli(&["wait", "s", id.trim()]).run().fails(143), @"sandwire-guardian: the command was stopped, or its session was killed");
}

#[test]
fn a_reader_past_the_limit_is_told_exactly_what_is_gone() {
    let home = Home::with(&[("SANDWIRE_SESSION_LOG_LIMIT", "1MiB")]);
    let flood = |key| home.cli(&["run", "--key", key, "s", "head -c 5000000 /dev/zero"]).run();
    let first = flood("k");
    assert_eq!(first.stdout.len() + gone(&first.stderr), 5_000_000);
    for late in [flood("k"), home.cli(&["logs", "s"]).run()] {
        assert_eq!((late.code, late.stdout.len() + gone(&late.stderr)), (125, 5_000_000));
        assert!((800_000..=1 << 20).contains(&late.stdout.len()));
    }
    flood("later");
    insta::assert_snapshot!(flood("k").fails(125), @"
    sandwire-guardian: 5000000 bytes of output are gone: they were past the limits of what is kept, or the disk was full
    sandwire-guardian: the command exited with 0, but its output is not whole
    ");
    assert!(stored_output(&home) <= 1 << 20);
}

#[test]
fn all_sessions_together_are_bounded_and_the_oldest_output_goes() {
    let home =
        Home::with(&[("SANDWIRE_SESSION_LOG_LIMIT", "2MiB"), ("SANDWIRE_TOTAL_LOG_LIMIT", "3MiB")]);
    for session in ["old", "middle", "new"] {
        home.cli(&["run", session, "head -c 1800000 /dev/zero"]).run().ok();
        home.cli(&["kill", session]).run().ok();
    }
    home.cli(&["prune"]).run().ok();
    assert!(stored_output(&home) <= 3 << 20);
    assert_eq!(gone(&home.cli(&["logs", "old"]).run().fails(125)), 1_800_000);
    assert_eq!(home.cli(&["logs", "new"]).run().ok().len(), 1_800_000);
}

#[test]
fn what_has_expired_goes_and_what_runs_stays() {
    let home = Home::with(&[("SANDWIRE_RETENTION", "0")]);
    home.cli(&["run", "--background", "over", "echo old"]).run().ok();
    home.cli(&["kill", "over"]).run().ok();
    let run = home.begin_on_terminal("echo early; : >begun; read x");
    home.cli(&["prune"]).run().ok();
    home.cli(&["logs", "over"]).run().fails(125);
    assert_eq!(home.cli(&["logs", "s"]).run().ok(), "early\r\n");
    home.cli(&["send", "s", ""]).run().ok();
    assert_eq!(finish(run).0, 0);
}

#[test]
fn files_of_format_1_stay_readable_and_newer_ones_untouched() {
    let home = Home::with(&[("SANDWIRE_RETENTION", "1000years")]);
    let session = home.store_format_1();
    let ran = home.cli(&["wait", "s", "00000000000000aa"]).run();
    assert_eq!((ran.code, &ran.stdout[..]), (3, &b"abcd"[..]));

    std::fs::write(session.join("session.json"), r#"{"version":4,"thread_id":"s"}"#).unwrap();
    insta::assert_snapshot!(home.run("true").fails(125), @"sandwire-guardian: cannot reach or start the session's guardian: its files have version 4, from a newer sandwire");
}

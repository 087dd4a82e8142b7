//! `logs --job` and `logs --tail`.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use sandwire_testkit::{Run, process};

use crate::support::{AWAIT_GO, Home};

fn last_lines(text: &str, count: usize) -> String {
    let lines = Vec::from_iter(text.split_inclusive('\n'));
    lines[lines.len().saturating_sub(count)..].concat()
}

#[test]
fn a_tail_is_the_end_of_the_whole_output() {
    // In many segments, with the lines of two jobs cut into each other.
    let home = Home::with(&[("SANDWIRE_TOTAL_LOG_LIMIT", "64MiB")]);
    home.run_with(&["--key", "silent"], "true").ok();
    home.spawn(&["--key", "a"], &format!("{AWAIT_GO}; seq 60000; printf 'no end'; sleep 600"));
    home.run_with(&["--key", "b"], ": >go; seq -f b%g 60000; echo; echo").ok();
    home.cli(&["wait", "--for", "no end", "s", "a"]).run().ok();
    for _live_and_then_stored in 0..2 {
        for job in [&[][..], &["--job", "a"], &["--job", "b"], &["--job", "silent"]] {
            let whole = home.cli(&["logs", "s"]).args(job).run().ok();
            for count in [0, 1, 3, 50_000, 60_001, 1_000_000] {
                let tail = home.cli(&["logs", "--tail", &count.to_string(), "s"]).args(job).run();
                assert!(tail.ok() == last_lines(&whole, count), "{count} lines of {job:?}");
            }
        }
        home.cli(&["kill", "s"]).run();
    }
}

#[test]
fn a_tail_reads_little_of_a_long_log() {
    let home = Home::new();
    home.spawn(&["--key", "long"], "yes | head -n 20000000; echo last; sleep 600");
    home.cli(&["wait", "--for", "last", "s"]).run().ok();
    let guardian = home.guardian_pid();
    let before = process::bytes_read(guardian);
    assert_eq!(home.cli(&["logs", "--tail", "2", "s"]).run().ok(), "y\nlast\n");
    assert_eq!(home.cli(&["logs", "--tail", "2", "--job", "long", "s"]).run().ok(), "y\nlast\n");
    assert!(process::bytes_read(guardian) - before < 200_000);
}

#[test]
fn a_followed_tail_goes_on_where_it_was_after_a_lost_link() {
    let home = Home::new();
    let id = home.spawn(&[], &format!("seq 3; {AWAIT_GO}; seq 4 9"));
    home.cli(&["wait", "--for", "^3$", "s"]).run().ok();
    let mut logs = home.cli(&["logs", "--follow", "--tail", "1", "--job", &id, "s"]);
    let mut logs = logs.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(logs.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(lines.next().unwrap(), "3");
    process::signal(logs.id(), process::Signal::STOP);
    process::signal(home.control_pid(), process::Signal::KILL);
    home.write("go", "");
    home.wait(&id).ok();
    process::signal(logs.id(), process::Signal::CONT);
    assert_eq!(lines.collect::<String>(), "456789");
    assert!(logs.wait().unwrap().success());
}

#[test]
fn a_tail_fails_only_if_its_own_lines_are_gone() {
    let home = Home::with(&[("SANDWIRE_SESSION_LOG_LIMIT", "1MiB")]);
    home.run("seq 500000").ok();
    assert_eq!(home.cli(&["logs", "--tail", "1", "s"]).run().ok(), "500000\n");
    assert!(home.cli(&["logs", "--tail", "400000", "s"]).run().fails(125).contains("are gone"));
}

//! Faults of the machine: guardians that stall or die, files that vanish, and a disk that takes no
//! more.

use std::path::PathBuf;
use std::process::Command;

use sandwire_testkit::link::{self, Fate};
use sandwire_testkit::process::{self, Signal};
use sandwire_testkit::{Run, eventually};
use serde_json::Value;

use crate::support::{Home, files, finish, numbers};

/// Leaves processes that ignore a hangup, in the main shell and in a background job.
fn stubborn_processes(home: &Home) -> Vec<u32> {
    let text = "sh -c 'trap \"\" HUP; echo $$ >>pids; : >begun; exec sleep 600'";
    home.run(&format!("{text} &")).ok();
    home.take("begun");
    home.spawn(&[], text);
    home.take("begun");
    let mut run = home.begin(text);
    run.kill().unwrap();
    run.wait().unwrap();
    home.read("pids").lines().map(|pid| pid.parse().unwrap()).collect()
}

fn assert_ended(pids: &[u32]) {
    for &pid in pids {
        assert!(!process::is_running(pid), "{pid} of {pids:?} still runs");
    }
}

fn listed_fault(home: &Home) -> Value {
    let list: Value = serde_json::from_str(&home.cli(&["list", "--json"]).run().ok()).unwrap();
    let session = list.as_array().unwrap().iter().find(|session| session["thread_id"] == "s");
    session.unwrap()["fault"].clone()
}

#[test]
fn a_stalled_guardian_is_listed_and_can_be_killed() {
    let home = Home::new();
    let mut pids = stubborn_processes(&home);
    let guardian = home.guardian_pid();
    pids.push(guardian);
    process::signal(guardian, Signal::STOP);
    assert_eq!(home.cli(&["run", "other", "echo fine"]).run().ok(), "fine\n");
    assert_eq!(listed_fault(&home), "stalled");
    home.cli(&["kill", "s"]).run().ok();
    assert_ended(&pids);
    assert_eq!(home.run("echo new").ok(), "new\n");
}

#[test]
fn a_killed_guardians_processes_are_listed_and_can_be_ended() {
    let home = Home::new();
    let pids = stubborn_processes(&home);
    let guardian = home.guardian_pid();
    process::signal(guardian, Signal::KILL);
    process::await_end(guardian);
    home.cli(&["prune"]).run().ok();
    home.cli(&["shutdown"]).run().ok();
    assert_eq!(listed_fault(&home), "orphaned");
    assert!(home.cli(&["list"]).run().ok().contains("orphaned"));
    home.cli(&["kill", "s"]).run().ok();
    assert_ended(&pids);
    assert_eq!(home.cli(&["list", "--json"]).run().ok(), "[]\n");
}

#[test]
fn a_kill_also_ends_what_the_sessions_earlier_guardian_left() {
    let home = Home::new();
    let pids = stubborn_processes(&home);
    let guardian = home.guardian_pid();
    process::signal(guardian, Signal::KILL);
    process::await_end(guardian);
    home.run("true").ok();
    home.cli(&["kill", "s"]).run().ok();
    assert_ended(&pids);
}

#[test]
fn a_full_shutdown_ends_stalled_and_orphaned_sessions() {
    for signal in [Signal::STOP, Signal::KILL] {
        let home = Home::new();
        let mut pids = stubborn_processes(&home);
        let guardian = home.guardian_pid();
        pids.push(guardian);
        process::signal(guardian, signal);
        home.cli(&["shutdown", "--all"]).run().ok();
        assert_ended(&pids);
    }
}

#[test]
fn daemons_end_when_their_state_directory_is_removed() {
    let home = Home::new();
    let mut pids = stubborn_processes(&home);
    pids.extend([home.guardian_pid(), home.control_pid()]);
    eventually("it is removed", || std::fs::remove_dir_all(home.state()).is_ok());
    for pid in pids {
        process::await_end(pid);
    }
    assert_eq!(home.run("echo new").ok(), "new\n");
}

#[test]
fn a_guardian_logs_its_start_and_why_it_ends() {
    let home = Home::new();
    home.run("SECRET=hunter2").ok();
    let guardian = home.guardian_pid();
    home.cli(&["kill", "s"]).run().ok();
    process::await_end(guardian);
    let log = guardian_log(&home);
    assert!(log.contains(&format!("guardian {guardian} holds the session s")), "{log}");
    assert!(log.contains("it ends, because") && !log.contains("hunter2"), "{log}");
}

fn guardian_log(home: &Home) -> String {
    let path = files(&home.state()).into_iter().find(|path| path.ends_with("guardian.log"));
    std::fs::read_to_string(path.unwrap()).unwrap()
}

/// Stands in for a full disk, which would take root: the guardian can make files, but they hold
/// less than a job's record. Short commands still fit the files in memory that bring them to the shell.
fn fill_disk(home: &Home) {
    limit_file_size(home, "64");
}

fn limit_file_size(home: &Home, bytes: &str) {
    let pid = home.guardian_pid().to_string();
    Command::new("prlimit").args(["--pid", &pid, &format!("--fsize={bytes}:")]).run().ok();
}

#[test]
fn a_limit_on_file_size_does_not_cost_the_session() {
    let home = Home::new();
    home.script(r#"ulimit -f 1000; "$0" run s X=kept"#).ok();
    assert!(home.run("seq 400000").ok() == numbers(400_000));
    assert_eq!(home.run("echo $X").ok(), "kept\n");
}

#[test]
fn on_a_full_disk_a_live_reader_gets_all_and_later_ones_are_told_what_is_missing() {
    let home = Home::new();
    home.run("echo old job").ok();
    fill_disk(&home);
    let live = home.run("seq 10000; (exit 9)");
    assert!(live.code == 9 && live.stdout == numbers(10_000).as_bytes(), "{}", live.stderr);
    home.cli(&["wait", "--quiet", "s"]).run().fails(9);
    home.cli(&["kill", "s"]).run().ok();

    let waited = home.cli(&["wait", "s"]).run();
    assert!(!waited.stdout.starts_with(b"old job"));
    assert!(waited.fails(125).contains("full"));
    let complaint = home.cli(&["logs", "s"]).run().fails(125);
    assert!(complaint.contains("are gone"), "{complaint}");
}

#[test]
fn on_a_full_disk_a_command_whose_answer_is_lost_runs_once() {
    let home = std::sync::Arc::new(Home::new());
    home.run("true").ok();
    fill_disk(&home);
    let shared = std::sync::Arc::downgrade(&home);
    link::answerless_once(&home.path("link.sock"), home.socket(), move || {
        let home = shared.upgrade().unwrap();
        home.take("begun");
        home.run_with(&["--queue"], "true").ok();
    });
    let text = "echo ran >>count; : >begun; (exit 9)";
    home.run_with(&["--connect", "unix:link.sock"], text).fails(9);
    assert_eq!(home.read("count"), "ran\n");
}

#[test]
fn on_a_full_disk_a_keyed_command_waits_for_room() {
    let home = Home::new();
    home.run("true").ok();
    fill_disk(&home);
    let keyed = || home.run_with(&["--key", "k"], "echo ran >>count; echo out");
    assert!(keyed().fails(125).contains("cannot store the job's record"));
    assert_eq!(home.read("count"), "");
    limit_file_size(&home, "unlimited");
    assert_eq!(keyed().ok(), "out\n");
    home.cli(&["kill", "s"]).run().ok();
    assert_eq!(keyed().ok(), "out\n");
    assert_eq!(home.read("count"), "ran\n");
}

/// What the sessions' files and directories take, in whole blocks of 4 KiB.
fn stored_bytes(home: &Home) -> u64 {
    let paths = files(&home.state().join("sessions"));
    let sizes = paths.iter().filter_map(|path| path.metadata().ok());
    sizes.map(|file| file.len().next_multiple_of(4096)).sum()
}

#[test]
fn many_small_sessions_stay_within_the_total_limit() {
    let home = Home::with(&[("SANDWIRE_TOTAL_LOG_LIMIT", "512KiB")]);
    for (prefix, count, text) in [("loud", 10, "head -c 100000 /dev/zero"), ("mute", 35, "true")] {
        for number in 0..count {
            let session = format!("{prefix}{number}");
            home.cli(&["run", &session, text]).run().ok();
            home.cli(&["kill", &session]).run().ok();
        }
        eventually("the store shrinks", || stored_bytes(&home) <= 640 << 10);
    }
    home.cli(&["wait", "mute34"]).run().ok();
}

#[test]
fn records_are_bounded_but_a_users_key_is_never_forgotten() {
    let home = Home::with(&[("SANDWIRE_SESSION_LOG_LIMIT", "256KiB")]);
    let keyed = || home.run_with(&["--key", "k"], "echo ran >>count; (exit 3)").fails(3);
    home.run("true").ok();
    let is_record = |path: &&PathBuf| path.parent().unwrap().ends_with("jobs");
    let stored = files(&home.state());
    let early = stored.iter().find(is_record).unwrap().file_name().unwrap().to_str().unwrap();
    keyed();
    for _ in 0..60 {
        home.run("true").ok();
    }
    assert!(home.records() <= 20, "{}", home.records());
    assert!(home.wait(early).fails(125).contains("past the limits"));
    keyed();
    assert_eq!(home.read("count"), "ran\n");
}

#[test]
fn a_cut_link_and_a_killed_guardian_never_run_a_command_again() {
    let home = Home::new();
    home.run("true").ok();
    link::relay(&home.path("link.sock"), home.socket(), |_| Fate::CutAfter(20_000));
    let text = "echo ran >>count; seq 9000; : >begun; sleep 600";
    let run = home.begin_with(&["--connect", "unix:link.sock"], text);
    process::signal(home.guardian_pid(), Signal::KILL);
    let (code, output) = finish(run);
    assert!(code == 125 && numbers(9000).starts_with(&output));
    assert_eq!(home.read("count"), "ran\n");
}

//! `jobs`, and what a record holds.

use std::path::{Path, PathBuf};
use std::process::Command;

use sandwire_testkit::{Run, eventually, process};
use serde_json::{Value, json};

use crate::support::{Home, files, finish, in_both_shells};

fn column(jobs: &[Value], field: &str) -> Value {
    jobs.iter().map(|job| job[field].clone()).collect()
}

/// Has a child use at least 200 ms of CPU time, by the kernel's own count.
const BURN: &str = r#"sh -c 'until read -r _ _ _ _ _ _ _ _ _ _ _ _ _ user system _ </proc/$$/stat
    [ $((user + system)) -ge 20 ]; do :; done; : >begun; read -r line; :'"#;

#[test]
fn jobs_are_listed_while_they_run_and_when_their_session_is_gone() {
    let home = Home::new();
    home.run_with(&["--key", "build"], "echo four; (exit 3)").fails(3);
    home.run_with(&["--timeout", "1s"], "sleep 600").fails(124);
    home.run_with(&["--cwd", "missing"], "true").fails(125);
    let server = home.spawn(&[], "echo up; sleep 600");
    home.cli(&["wait", "--for", "up", "s", &server]).run().ok();
    home.cli(&["run", "other", "true"]).run().ok();

    let jobs = home.jobs(&["s"]);
    assert_eq!(column(&jobs, "state"), json!(["exited", "timed_out", "not_started", "running"]));
    assert_eq!(column(&jobs, "exit_code"), json!([3, 124, 125, null]));
    assert_eq!(column(&jobs, "key"), json!(["build", null, null, null]));
    assert_eq!(column(&jobs, "background"), json!([false, false, false, true]));
    assert_eq!(jobs[0]["command"], "echo four; (exit 3)");
    assert_eq!([&jobs[0]["kept_bytes"], &jobs[3]["kept_bytes"]], [5, 3]);
    assert!(jobs[1]["duration_ms"].as_u64().unwrap() >= 1000);
    assert_eq!((&jobs[2]["cpu_ms"], &jobs[3]["id"]), (&Value::Null, &json!(server)));

    home.cli(&["shutdown", "--all"]).run().ok();
    let later = home.jobs(&[]);
    assert_eq!(later[..3], jobs[..3]);
    assert_eq!(column(&later, "session"), json!(["s", "s", "s", "s", "other"]));
    assert_eq!(later[3]["state"], "stopped");
    assert_eq!(home.cli(&["list", "--json"]).run().ok(), "[]\n");
    assert!(home.cli(&["jobs", "nobody"]).run().fails(125).contains("session not found"));
}

#[test]
fn a_queued_job_is_told_from_a_running_one_and_a_lost_one() {
    let home = Home::new();
    let first = home.begin("echo some; : >begun; sleep 600");
    let second = home.cli(&["run", "-n", "--queue", "s", "true"]).spawn().unwrap();
    eventually("it is queued", || home.records() == 2);
    eventually("its output is kept", || home.jobs(&[])[0]["kept_bytes"] == 5);
    assert_eq!(column(&home.jobs(&[]), "state"), json!(["running", "queued"]));

    let guardian = home.guardian_pid();
    process::signal(guardian, process::Signal::STOP);
    assert_eq!(column(&home.jobs(&[]), "state"), json!(["running", "running"]));
    process::signal(guardian, process::Signal::KILL);
    assert_eq!([finish(first).0, finish(second).0], [125, 125]);
    let jobs = home.jobs(&[]);
    assert_eq!(column(&jobs, "state"), json!(["lost", "lost"]));
    assert_eq!(column(&jobs, "kept_bytes"), json!([5, 0]));
}

#[test]
fn a_record_has_the_start_of_the_text_and_no_variable() {
    let home = Home::new();
    let text = format!(": '\x1b[2J' $TOKEN\n: {} tail-of-the-text", "é".repeat(200));
    home.run_with(&["--env", "TOKEN=hunter2", "--key", "\x07"], &text).ok();
    let command = home.jobs(&["s"])[0]["command"].as_str().unwrap().to_owned();
    assert!(text.starts_with(&command) && (255..=256).contains(&command.len()));
    for path in files(&home.state()).iter().filter(|path| path.is_file()) {
        let stored = String::from_utf8_lossy(&std::fs::read(path).unwrap()).into_owned();
        assert!(!stored.contains("hunter2") && !stored.contains("tail-of"), "{path:?}");
    }
    let table = home.cli(&["jobs"]).run().ok();
    assert!(table.lines().count() == 2 && !table.contains(['\x1b', '\x07']), "{table}");
}

#[test]
fn the_newest_are_listed_with_all_that_still_run() {
    let home = Home::new();
    home.spawn(&[], "sleep 600");
    // More than the list of recent jobs holds.
    home.script(r#"for n in $(seq 260); do "$0" run s ": $n" || exit; done"#).ok();
    let commands = |arguments| column(&home.jobs(arguments), "command");
    assert_eq!(commands(&["--last", "2"]), json!(["sleep 600", ": 259", ": 260"]));
    assert_eq!(commands(&["--last", "0", "s"]), json!(["sleep 600"]));
    assert_eq!(home.jobs(&["--last", "250", "s"])[1]["command"], ": 11");
    let ran = home.cli(&["jobs", "s"]).run();
    assert_eq!(ran.stderr, "sandwire-guardian: earlier jobs are left out; --all lists them\n");
    assert_eq!(ran.ok().lines().count(), 1 + 1 + 50);
    let all = home.cli(&["jobs", "--all", "s"]).run();
    assert_eq!(all.stderr, "");
    assert_eq!(all.ok().lines().count(), 1 + 261);

    // Once the hourly sweep is behind it, control reads nothing else.
    home.cli(&["prune"]).run().ok();
    let control = home.control_pid();
    let bytes_read = |arguments| {
        let before = process::bytes_read(control);
        home.jobs(arguments);
        process::bytes_read(control) - before
    };
    assert!(bytes_read(&["--last", "2", "s"]) * 10 < bytes_read(&["--all", "s"]));
}

#[test]
fn a_list_of_recent_jobs_from_before_a_power_cut_hides_none() {
    let home = Home::new();
    for text in [": 1", ": 2", ": 3"] {
        home.run(text).ok();
    }
    home.cli(&["kill", "s"]).run().ok();
    let is_list = |path: &PathBuf| path.file_stem().is_some_and(|stem| stem == "recent");
    let list = files(&home.state()).into_iter().find(is_list).unwrap();
    let ids = std::fs::read_to_string(&list).unwrap();
    let cut_short = list.with_extension("an-earlier-boot");
    std::fs::write(&cut_short, String::from_iter(ids.split_inclusive('\n').take(2))).unwrap();
    std::fs::remove_file(list).unwrap();
    assert_eq!(column(&home.jobs(&["--last", "1"]), "command"), json!([": 3"]));
    home.run(": 4").ok();
    assert_eq!(column(&home.jobs(&["--last", "2"]), "command"), json!([": 3", ": 4"]));
    assert!(!cut_short.exists());
}

#[test]
fn more_jobs_than_fit_a_frame_are_all_listed_once() {
    let home = Home::with(&[("SANDWIRE_RETENTION", "1000years")]);
    let session = home.store_format_1();
    let text = "\u{1}".repeat(256);
    for number in 0x100..0x100 + 3000u64 {
        let id = format!("{number:016x}");
        let record = json!({"id": id, "started_at_unix_ms": 2, "serial": number, "owner": 6,
            "end": {"how": "stopped"}, "request": "", "bytes": 0, "command": text, "key": text});
        std::fs::write(session.join("jobs").join(id), record.to_string()).unwrap();
    }
    let jobs = home.jobs(&["--all"]);
    assert_eq!(jobs.len(), 3001);
    assert!(jobs.is_sorted_by(|a, b| a["id"].as_str() < b["id"].as_str()));
}

#[test]
fn what_is_kept_is_what_can_be_read() {
    let home = Home::with(&[("SANDWIRE_SESSION_LOG_LIMIT", "1MiB")]);
    for key in ["a", "b", "c"] {
        home.run_with(&["--key", key], "head -c 700000 /dev/zero").ok();
    }
    let kept = ["a", "b", "c"].map(|key| home.wait(key).stdout.len());
    assert!(kept[0] == 0 && (1..700_000).contains(&kept[1]) && kept[2] == 700_000, "{kept:?}");
    let jobs = home.jobs(&["s"]);
    assert_eq!(column(&jobs, "kept_bytes"), json!(kept));
    assert_eq!(column(&jobs, "output_bytes"), json!([700_000, 700_000, 700_000]));
}

#[test]
fn each_job_is_charged_its_own_cpu_time() {
    in_both_shells(|home| {
        let cpu_ms = || home.jobs(&["--last", "1", "s"])[0]["cpu_ms"].as_u64().unwrap();
        home.run(BURN).ok();
        home.take("begun");
        assert!(cpu_ms() >= 180);
        home.run("true").ok();
        assert!(cpu_ms() < 100);
        home.wait(&home.spawn(&["-n"], BURN)).ok();
        home.take("begun");
        assert!(cpu_ms() >= 180);

        for kill in [&["kill", "s", "burn"][..], &["kill", "s"]] {
            home.spawn(&["--key", if kill.len() == 3 { "burn" } else { "again" }], BURN);
            home.take("begun");
            home.cli(kill).run().ok();
            assert!(cpu_ms() >= 180, "{kill:?}");
        }
        home.spawn(&[], BURN);
        home.take("begun");
        assert!(cpu_ms() >= 180);
    });
}

#[test]
fn a_background_job_has_a_peak_and_a_plain_kill_is_not_blamed_on_memory() {
    let home = Home::new();
    let text = "dd if=/dev/zero of=/dev/null bs=40M count=1 status=none";
    home.run(text).ok();
    home.wait(&home.spawn(&[], text)).ok();
    assert_eq!(home.wait(&home.spawn(&[], "kill -9 $$")).fails(137), "");
    let jobs = home.jobs(&["s"]);
    assert_eq!(jobs[0]["peak_memory_bytes"], Value::Null);
    assert!((40 << 20..80 << 20).contains(&jobs[1]["peak_memory_bytes"].as_u64().unwrap()));
    assert_eq!(column(&jobs, "out_of_memory"), json!([false, false, false]));
}

#[test]
fn the_kernel_would_take_a_job_before_a_daemon() {
    let home = Home::new();
    let score = |text: String| text.trim().parse::<i32>().unwrap();
    let job = score(home.run("cat /proc/self/oom_score_adj").ok());
    for daemon in [home.control_pid(), home.guardian_pid()] {
        let own = score(std::fs::read_to_string(format!("/proc/{daemon}/oom_score_adj")).unwrap());
        assert!(own < job, "{own} and {job}");
    }
}

/// The session `s` as each version of the files has stored it: a job with the key `build` that has
/// exited with 3, and a background job whose guardian was killed.
#[test]
fn the_files_of_every_version_open_whole() {
    for version in 1..=3 {
        let home = Home::with(&[("SANDWIRE_RETENTION", "1000years")]);
        let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures/store");
        let session = home.state().join("sessions/043a718774c572bd8a25adbe");
        std::fs::create_dir_all(session.parent().unwrap()).unwrap();
        Command::new("cp")
            .arg("-r")
            .arg(sample.join(format!("v{version}")))
            .arg(session)
            .run()
            .ok();

        let text = "echo built; (exit 3)";
        let newest_only = |value: Value| if version == 3 { value } else { Value::Null };
        let line_end = if version == 1 { "\r\n" } else { "\n" };
        for _stored_and_then_live in 0..2 {
            let jobs = &home.jobs(&["s"])[..2];
            assert_eq!(column(jobs, "state"), json!(["exited", "lost"]), "version {version}");
            assert_eq!(column(jobs, "background"), json!([false, true]));
            let kept = ["built", "serving"].map(|line| line.len() + line_end.len());
            assert_eq!(column(jobs, "kept_bytes"), json!(kept));
            assert_eq!(jobs[0]["command"], newest_only(json!(text)));
            assert_eq!(jobs[0]["key"], newest_only(json!("build")));
            assert_eq!(jobs[0]["cpu_ms"].is_u64(), version == 3);
            assert_eq!(home.cli(&["jobs", "s"]).run().ok().lines().count(), 3);

            let lost = jobs[1]["id"].as_str().unwrap();
            let tail = home.cli(&["logs", "--tail", "1", "--job", lost, "s"]).run().ok();
            assert_eq!(tail, format!("serving{line_end}"));
            assert_eq!(home.cli(&["wait", "--for", "^built$", "s", "build"]).run().ok(), "built\n");
            for ran in [home.wait("build"), home.run_with(&["--key", "build"], text)] {
                assert_eq!((ran.code, &ran.stdout[..]), (3, &b"built\n"[..]));
            }
        }
    }
}

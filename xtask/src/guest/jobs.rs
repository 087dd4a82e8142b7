//! A guardian's jobs under limits, and when the machine's memory runs out.

use sandwire_testkit::{Ran, Run};
use serde_json::Value;

use super::{Check, Vm};

pub(super) const CHECKS: &[Check] = &[
    ("a job is killed at its memory limit", memory_limit),
    ("a job cannot pass its limit on processes", process_limit),
    ("a timeout or a kill reaches the daemons of a job with limits", daemons),
    ("a job does not run where its limits cannot be enforced", unenforceable),
    ("when memory runs out the kernel takes a job, and no daemon", out_of_memory),
];

/// Holds all of its input, which is one endless line.
const HOG: &str = "tail /dev/zero";

/// Runs the guardian's client on the host, for the guest's `user`.
fn guardian(vm: &Vm, user: &str, arguments: &[&str]) -> Ran {
    vm.host("sandwire-guardian").args(arguments).env("SANDWIRE_USER", user).run()
}

/// Only root may make cgroups here, and it needs a home for its daemon.
fn as_root(vm: &Vm, arguments: &[&str]) -> Ran {
    vm.sh("grep -q ^root: /etc/passwd || { mkdir -p /root; echo root:x:0:0::/root:/bin/sh >>/etc/passwd; }").ok();
    guardian(vm, "root", arguments)
}

/// Starts `text` in the background of the session `limits`.
fn start(vm: &Vm, key: &str, options: &[&str], text: &str) {
    as_root(vm, &[&["run", "--background", "--key", key], options, &["limits", text]].concat())
        .ok();
}

fn latest(listed: Ran) -> Value {
    let mut jobs: Vec<Value> = serde_json::from_str(&listed.ok()).unwrap();
    jobs.pop().unwrap()
}

fn memory_limit(vm: &Vm) {
    start(vm, "fits", &["--memory", "64M"], "dd if=/dev/zero of=/dev/null bs=20M count=1");
    as_root(vm, &["wait", "limits", "fits"]).ok();
    let job = latest(as_root(vm, &["jobs", "--json", "limits"]));
    let peak = job["peak_memory_bytes"].as_u64().unwrap();
    assert!((20 << 20..40 << 20).contains(&peak) && job["out_of_memory"] == false, "{job}");
    assert!(job["cpu_ms"].as_u64().unwrap() > 0, "{job}");

    start(vm, "hog", &["--memory", "32M"], &format!("{HOG}; echo went on"));
    for _live_and_then_stored in 0..2 {
        let ran = as_root(vm, &["wait", "limits", "hog"]);
        assert!(ran.stdout.is_empty(), "{ran:?}");
        let complaint = ran.fails(137);
        assert!(complaint.contains("reached its memory limit of 32.0 MiB"), "{complaint}");
        assert!(as_root(vm, &["jobs", "limits"]).ok().contains("exit 137, out of memory"));
        as_root(vm, &["kill", "limits"]);
    }
}

fn process_limit(vm: &Vm) {
    let text = "sh -c 'for n in 1 2 3 4 5 6; do sleep 771 & echo $n; done'";
    start(vm, "forks", &["--pids", "5"], text);
    let ran = as_root(vm, &["wait", "limits", "forks"]);
    // The job's shell and `sh` are two of the five.
    assert!(ran.stdout == b"1\n2\n3\n" && ran.stderr.contains("can't fork"), "{ran:?}");
    as_root(vm, &["kill", "limits", "forks"]).ok();
    assert!(!vm.sh("ps").ok().contains("sleep 771"));
}

fn daemons(vm: &Vm) {
    let daemon = r#"(setsid sh -c 'trap "" HUP TERM; echo up; exec sleep 772' &)"#;
    let is_running = || vm.sh("ps").ok().contains("sleep 772");
    let text = format!("{daemon}; sleep 600");
    start(vm, "late", &["--pids", "50", "--timeout", "5s"], &text);
    let ran = as_root(vm, &["wait", "limits", "late"]);
    assert!(ran.code == 124 && ran.stdout == b"up\n" && !is_running(), "{ran:?}");

    let kills: [(&str, &[&str]); 4] = [
        ("job", &["kill", "limits", "job"]),
        ("grace", &["kill", "--grace", "200ms", "limits", "grace"]),
        ("session", &["kill", "limits"]),
        ("both", &["kill", "--grace", "200ms", "limits"]),
    ];
    for (key, kill) in kills {
        start(vm, key, &["--pids", "50"], &text);
        as_root(vm, &["wait", "--for", "up", "limits", key]).ok();
        assert!(is_running());
        as_root(vm, kill).ok();
        assert!(!is_running(), "{kill:?}");
    }

    start(vm, "ended", &["--pids", "50"], daemon);
    as_root(vm, &["wait", "limits", "ended"]).ok();
    assert!(is_running());
    as_root(vm, &["kill", "limits"]).ok();
    assert!(!is_running());
    assert!(!vm.sh("ls /sys/fs/cgroup").ok().contains("sandwire-job"));
}

fn unenforceable(vm: &Vm) {
    let run = ["run", "--background", "--key", "k", "--memory", "64M", "denied", ": >~/ran"];
    let complaint = guardian(vm, "ci", &run).fails(125);
    assert!(complaint.contains("nothing ran, because the limits cannot be"), "{complaint}");
    assert_eq!(guardian(vm, "ci", &["jobs", "--json", "denied"]).ok(), "[]\n");
    let complaint = as_root(vm, &["run", "--pids", "9", "limits", ": >/home/ci/ran"]).fails(125);
    assert!(complaint.contains("--background"), "{complaint}");
    vm.sh("test ! -e /home/ci/ran").ok();
}

/// As a user who may not make a cgroup.
fn out_of_memory(vm: &Vm) {
    let as_ci = |arguments: &[&str]| guardian(vm, "ci", arguments);
    let daemons = "echo $PPID $(cut -d' ' -f4 /proc/$PPID/stat)";
    let before = as_ci(&["run", "memory", daemons]).ok();
    let complaint = as_ci(&["run", "memory", HOG]).fails(137);
    assert!(
        complaint.contains("the kernel killed the command, because memory ran out"),
        "{complaint}"
    );

    as_ci(&["run", "--background", "memory", HOG]).ok();
    let complaint = as_ci(&["wait", "memory"]).fails(137);
    assert!(complaint.contains("memory ran out while it held"), "{complaint}");
    let job = latest(as_ci(&["jobs", "--json", "memory"]));
    assert!(
        job["out_of_memory"] == true && job["peak_memory_bytes"].as_u64() > Some(100 << 20),
        "{job}"
    );
    assert_eq!(as_ci(&["run", "memory", daemons]).ok(), before);

    // By the kernel's own ranking, even the idle shell goes before them.
    let scores = format!("for pid in $$ {}; do cat /proc/$pid/oom_score; done", before.trim());
    let scores = as_ci(&["run", "memory", &scores]).ok();
    let scores = Vec::from_iter(scores.lines().map(|score| score.parse::<u32>().unwrap()));
    assert!(scores[0] > scores[1] && scores[0] > scores[2], "{scores:?}");
}

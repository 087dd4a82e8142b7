//! Limits and the end of memory, for `exec`. Only a guest may be put through these.

use sandwire_testkit::{Ran, Run, eventually};
use serde_json::Value;

use super::{Check, Vm};

pub(super) const CHECKS: &[Check] = &[
    ("a memory limit kills the whole command, and says so", memory_limit),
    ("a limit on processes holds", pids_limit),
    ("under a limit, a timeout reaches a daemon", daemon),
    ("where a limit cannot be enforced, nothing runs", unenforceable),
    ("limits hold in a container, and keep its own", container),
    ("when memory runs out the kernel takes a command", exhaustion),
];

/// `tail` keeps its one endless line in memory.
const HOG: &str = "tail /dev/zero";

fn exec(vm: &Vm, flags: &str, script: &str) -> Ran {
    vm.host("sandwire-agent").arg("exec").args(flags.split(' ')).args(["sh", "-c", script]).run()
}

fn usage(vm: &Vm) -> Value {
    serde_json::from_slice(&std::fs::read(vm.dir.path().join("usage")).unwrap()).unwrap()
}

fn memory_limit(vm: &Vm) {
    let said =
        exec(vm, "--memory 32M --usage usage", &format!("{HOG}; touch /tmp/survived")).fails(137);
    assert!(
        said.contains(
            "the kernel killed the command, because it reached its memory limit of 32.0 MiB"
        ),
        "{said}"
    );
    let used = usage(vm);
    assert_eq!(used["out_of_memory"], true);
    assert!((30 << 20..34 << 20).contains(&used["peak_memory_bytes"].as_u64().unwrap()), "{used}");
    vm.sh("test ! -e /tmp/survived").ok();

    exec(vm, "--memory 32M --user ci --usage usage", "head -c 8000000 /dev/zero | tail | wc -c")
        .ok();
    assert_eq!(usage(vm)["out_of_memory"], false);
    exec(vm, "--usage usage", "kill -9 $$").fails(137);
    assert_eq!(usage(vm)["out_of_memory"], false);
}

fn pids_limit(vm: &Vm) {
    let forks = |count| format!("for n in $(seq {count}); do sleep 1 & done; wait");
    exec(vm, "--pids 5", &forks(3)).ok();
    assert!(exec(vm, "--pids 5", &forks(9)).stderr.contains("can't fork"));
}

fn daemon(vm: &Vm) {
    let script = "(setsid sleep 555 </dev/null >/dev/null 2>&1 &); sleep 60";
    exec(vm, "--pids 50 --timeout 3s", script).fails(124);
    assert!(!vm.sh("ps").ok().contains("555"));
    eventually("no cgroup is left", || !vm.sh("ls /sys/fs/cgroup").ok().contains("sandwire"));
}

fn unenforceable(vm: &Vm) {
    let inner = "sandwire-agent exec --connect local --memory 32M touch /tmp/ran";
    let as_user = exec(vm, "--user ci", inner).fails(125);
    assert!(as_user.contains("nothing ran") && as_user.contains("permission denied"), "{as_user}");
    let unmounted =
        vm.sh(&format!("unshare -m sh -c 'umount -l /sys/fs/cgroup; {inner}'")).fails(125);
    assert!(unmounted.contains("cgroup v2 is not mounted"), "{unmounted}");
    vm.sh("test ! -e /tmp/ran").ok();
}

/// A container sees its own cgroup as the root, and that has processes in it.
fn container(vm: &Vm) {
    let show = "cd /sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup); cat memory.max pids.max";
    let nested =
        format!("sandwire-agent exec --connect local --memory 1G --pids 20 sh -c '{show}'");
    assert_eq!(exec(vm, "--memory 64M", &nested).ok(), "67108864\n20\n");

    let script = format!(
        "cd /sys/fs/cgroup; mkdir box; echo $$ >box/cgroup.procs; cd /
        cat >/tmp/in-box <<'END'\numount -l /sys/fs/cgroup; mount -t cgroup2 none /sys/fs/cgroup; {nested}\nEND
        util-unshare --cgroup --mount sh /tmp/in-box"
    );
    assert_eq!(vm.sh(&script).ok(), "1073741824\n20\n");
}

fn exhaustion(vm: &Vm) {
    // Unlike PID 1, a second agent has only its score to protect it.
    let inner = format!("sandwire-agent exec --connect local --usage /tmp/usage {HOG}");
    let said = vm.sh(&inner).fails(137);
    assert!(
        said.contains("the kernel killed the command, because memory ran out while it held"),
        "{said}"
    );
    assert!(vm.sh("cat /tmp/usage").ok().contains(r#""out_of_memory":true"#));
    assert_eq!(vm.sh("cat /proc/1/oom_score_adj /proc/self/oom_score_adj").ok(), "-900\n100\n");
}

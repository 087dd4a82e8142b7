//! The agent as a machine's whole init.

use std::io::Write;
use std::os::unix::net::UnixStream;
use std::process::Command;

use sandwire_testkit::{Run, eventually};

use super::{Check, Vm};

pub(super) const CHECKS: &[Check] = &[("the usual file systems are there", mounts)];

/// Each of these is a guest's last.
pub(super) const ENDINGS: [Check; 2] = [
    ("SIGTERM powers off with a clean disk", |vm| shut_down(vm, |vm| _ = vm.sh("kill 1"))),
    ("Ctrl-Alt-Del does too", |vm| shut_down(vm, press_ctrl_alt_del)),
];

fn mounts(vm: &Vm) {
    let as_user =
        "touch /tmp/mine /dev/shm/mine; stat -fc %T /dev/shm /sys/fs/cgroup; stat -c %a /tmp";
    let seen =
        vm.host("sandwire-agent").args(["exec", "--user", "ci", "sh", "-c", as_user]).run().ok();
    assert!(seen.starts_with("tmpfs\n") && seen.ends_with("\n1777\n"), "{seen}");
    let mounts = vm.sh("cat /proc/mounts").ok();
    assert!(
        mounts.contains(" /run tmpfs ") && mounts.contains(" /sys/fs/cgroup cgroup2 "),
        "{mounts}"
    );
    // It has a file from before the agent started.
    assert_eq!(vm.sh("cat /tmp/early").ok(), "early\n");
    assert!(vm.console().contains(r#"ignoring the kernel parameter "earlycon=pl011""#));
}

fn press_ctrl_alt_del(vm: &Vm) {
    let mut monitor = UnixStream::connect(vm.dir.path().join("monitor.sock")).unwrap();
    monitor.write_all(b"sendkey ctrl-alt-delete\n").unwrap();
    eventually("the keys arrive", || vm.console().contains("shutting down"));
}

fn shut_down(vm: &Vm, ask: fn(&Vm)) {
    // Nothing here syncs, and the daemon writes only when it is told to end.
    let script = r#"
        grep -qw sandwire_test_guest=1 /proc/cmdline && mkdir /disk && mount -t ext4 /dev/vda /disk || exit
        setsid sh -c 'trap "echo last >/disk/goodbye; exit" TERM; touch /tmp/armed; while :; do sleep 0.1; done' >/dev/null 2>&1 &
        until [ -e /tmp/armed ]; do sleep 0.1; done
        seq 100000 >/disk/dirty
    "#;
    vm.sh(script).ok();
    ask(vm);
    vm.await_end();
    let console = vm.console();
    assert!(
        console.contains("reboot: Power down") && !console.contains("Kernel panic"),
        "{console}"
    );
    let inspect = |request| {
        Command::new("/sbin/debugfs").args(["-R", request, "disk"]).current_dir(&vm.dir).run().ok()
    };
    assert!(inspect("cat /dirty").ends_with("\n99999\n100000\n"));
    assert_eq!(inspect("cat /goodbye"), "last\n");
    let features = inspect("features");
    assert!(features.contains("has_journal") && !features.contains("needs_recovery"), "{features}");
}

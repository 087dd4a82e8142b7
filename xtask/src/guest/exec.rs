use std::io::{BufRead, BufReader};
use std::process::Stdio;

use sandwire_testkit::{Daemon, Run, eventually, noise};

use super::{Check, Vm};

pub(super) const CHECKS: &[Check] = &[
    ("output and exit code", output_and_exit_code),
    ("32 MiB through cat", bulk_data),
    ("the agent as PID 1", pid_1),
    ("a disconnect kills the command", disconnect),
    ("reseed", reseed),
    ("a guest-local peer is refused", local_peer),
    ("the client dials vsock", vsock_client),
];

fn output_and_exit_code(vm: &Vm) {
    let ran = vm.sh("echo out; echo err >&2; exit 7");
    assert_eq!((ran.code, &ran.stdout[..], &ran.stderr[..]), (7, &b"out\n"[..], "err\n"));
}

fn bulk_data(vm: &Vm) {
    let data = noise(32 << 20);
    let ran = vm.host("sandwire-agent").args(["exec", "cat"]).feed(&data);
    assert!(ran.code == 0 && ran.stdout == data, "{} bytes; {}", ran.stdout.len(), ran.stderr);
}

fn pid_1(vm: &Vm) {
    assert_eq!(vm.sh("echo $PPID; cat /proc/1/comm").ok(), "1\nsandwire-agent\n");
    assert!(vm.sh("xargs -0 </proc/$$/environ").ok().contains("PATH=/usr/local/sbin:"));
    vm.sh("ping -c 1 127.0.0.1").ok();
    let orphans =
        vm.sh("for n in $(seq 200); do (sleep 0.1 >/dev/null 2>&1 & echo /proc/$!); done").ok();
    let any_left = format!("ls -d {} 2>/dev/null", orphans.replace('\n', " "));
    eventually("every orphan is reaped", || vm.sh(&any_left).stdout.is_empty());
}

fn disconnect(vm: &Vm) {
    let mut client = vm.host("sandwire-agent");
    client.args(["exec", "sh", "-c", "sleep 600 & echo $!; wait"]);
    let mut client = client.stdin(Stdio::null()).stdout(Stdio::piped()).spawn().unwrap();
    let pid = BufReader::new(client.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    client.kill().unwrap();
    client.wait().unwrap();
    eventually("the group is gone", || vm.sh(&format!("test ! -e /proc/{pid}")).code == 0);
}

fn reseed(vm: &Vm) {
    vm.sh("grep -qw sandwire_test_guest=1 /proc/cmdline").ok();
    vm.sh("mkdir -p /var/lib/systemd; echo old | tee /etc/machine-id /var/lib/systemd/random-seed")
        .ok();
    let reseed = |flags: &[&str]| {
        vm.host("sandwire-agent").arg("reseed").args(flags).run().ok();
        vm.sh("test ! -e /var/lib/systemd/random-seed && cat /etc/machine-id").ok()
    };
    assert_eq!(reseed(&[]), "old\n");
    let id = reseed(&["--machine-id"]);
    assert_eq!(id.len(), 33);
    assert_ne!(reseed(&["--machine-id"]), id);
}

fn local_peer(vm: &Vm) {
    for cid in [1, 3] {
        let refusal =
            vm.sh(&format!("sandwire-agent exec --cid {cid} touch /tmp/intruded")).fails(125);
        // A connection was made, and then closed.
        assert!(refusal.contains("connection lost"), "{refusal}");
    }
    eventually("both are logged", || {
        vm.console().matches("refused a connection from CID").count() == 2
    });
    vm.sh("test ! -e /tmp/intruded").ok();
}

/// The back end turns the guest's call to the host's port 5000 into one to a Unix socket.
fn vsock_client(vm: &Vm) {
    let mut agent = vm.host("sandwire-agent");
    let _agent = Daemon::listening(
        agent.args(["serve", "--listen", "unix:v.sock_5000"]).env("WHERE", "host"),
    );
    assert_eq!(vm.sh("sandwire-agent exec --connect vsock:2:5000 printenv WHERE").ok(), "host\n");
}

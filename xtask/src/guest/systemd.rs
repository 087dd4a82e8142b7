//! The units of the archive, under Debian's systemd.

use std::path::Path;

use anyhow::{Context, Result};
use sandwire_testkit::{Run, eventually};
use xshell::{Shell, cmd};

use super::{Check, Vm};
use crate::tools;

const CHECKS: &[Check] = &[
    ("a session outlives the agent's unit", agent_restarts),
    ("sessions outlive the guardian's unit, and its upgrade", guardian_restarts),
    ("limits work beside the agent's unit, which can still restart", limits),
];

const USER: &str = "XDG_RUNTIME_DIR=/run/user/0";

pub(crate) fn run(sh: &Shell) -> Result<()> {
    tools::debian_packages(sh, &["mmdebstrap"])?;
    let debian = tools::cached("guest-systemd", |folder| {
        let release = cmd!(sh, "sh -c '. /etc/os-release; echo $VERSION_CODENAME'").read()?;
        let flags = ["--quiet", "--variant=extract", "--include=systemd"];
        let sources = cmd!(sh, "find /etc/apt -name *.list -o -name *.sources").read()?;
        let sources = sources.lines();
        Ok(cmd!(sh, "mmdebstrap {flags...} {release} {folder}/root {sources...}").run()?)
    })?;
    let vm = Vm::boot(sh, &|root: &Path| {
        cmd!(sh, "cp -an {debian}/root/. {root}").run()?;
        Ok(cmd!(sh, "cp -r").arg(crate::root().join("deploy")).arg(root).run()?)
    })?;
    crate::checks::run("systemd", &vm, CHECKS).with_context(|| vm.logs())
}

fn in_session(vm: &Vm, session: &str, text: &str) -> String {
    vm.host("sandwire-guardian").args(["run", session, text]).run().ok()
}

fn agent_restarts(vm: &Vm) {
    in_session(vm, "first", "KEPT=1");
    let agent = || vm.sh("echo $PPID").stdout;
    let before = agent();
    vm.sh("systemctl --no-block restart sandwire-agent");
    eventually("another agent answers", || ![vec![], before.clone()].contains(&agent()));
    assert_eq!(in_session(vm, "first", "echo $KEPT"), "1\n");
}

fn limits(vm: &Vm) {
    let hog = ["exec", "--memory", "32M", "tail", "/dev/zero"];
    assert!(vm.host("sandwire-agent").args(hog).run().fails(137).contains("memory limit"));
    agent_restarts(vm);
}

fn guardian_restarts(vm: &Vm) {
    let systemctl = |verb: &str| {
        vm.sh(&format!("{USER} systemctl --user {verb} sandwire-guardian")).ok();
        // Or the next client would start a control of its own, outside the unit.
        let listens =
            "sandwire-guardian list --connect unix:$HOME/.local/state/sandwire/control.sock";
        eventually("the unit listens", || vm.sh(listens).code == 0);
    };
    let manager = "-p Type=notify -p Delegate=yes /lib/systemd/systemd --user";
    vm.sh(&format!("mkdir -p /run/user/0; systemd-run -E {USER} -p User=root {manager}")).ok();
    in_session(vm, "before", "KEPT=before");
    systemctl("start");
    let cgroup = in_session(vm, "inside", "KEPT=inside; cat /proc/self/cgroup");
    assert!(cgroup.contains("sandwire-guardian.service"), "{cgroup}");
    vm.host("sandwire-remote").args(["install", "--dir", "/root/.local/bin"]).run().ok();
    systemctl("restart");
    let running =
        format!("readlink /proc/$({USER} systemctl --user show -P MainPID sandwire-guardian)/exe");
    assert_eq!(vm.sh(&running).ok(), "/root/.local/bin/sandwire-guardian\n");
    for session in ["before", "inside"] {
        assert_eq!(in_session(vm, session, "echo $KEPT"), format!("{session}\n"));
    }
}

//! Our binaries where the kernel withholds something: a mount's answer, or another process.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use sandwire_testkit::{Daemon, Run, eventually, process};

use super::Home;

pub(super) fn run(home: &Home) -> anyhow::Result<()> {
    crate::checks::run(
        "starved",
        home,
        &[
            ("a mount that hangs holds up only its own commands", hung_mount),
            ("at a limit on processes", process_limit),
        ],
    )
}

fn hung_mount(home: &Home) {
    // Nobody answers on the descriptor, and the mount ends with the agent's namespace.
    let serve = "mkdir hang; exec 7<>/dev/fuse
        mount -i -t fuse -o fd=7,rootmode=40000,user_id=0,group_id=0 none hang
        exec sandwire-agent serve --listen unix:agent.sock";
    let mut agent =
        Daemon::listening(home.command("unshare").args(["--mount", "sh", "-ec", serve]));
    let exec = |words: &str| {
        let mut command = home.command("sandwire-agent");
        command.args(["exec", "--connect", "unix:agent.sock"]).args(words.split(' '));
        command
    };
    let hanging = ["--cwd hang/a true", "hang/program", "--tty --cwd hang/b true"];
    let clients = hanging.map(|words| Daemon::spawn(&mut exec(words)));
    eventually("all three hang", || process::children(agent.id()).len() == 3);
    assert_eq!(exec("cat").feed(b"alive").ok(), "alive");
    for words in ["--cwd hang/c true", "--env PATH=hang true"] {
        exec(&format!("--timeout 100ms {words}")).run().fails(124);
    }
    drop(clients);
    eventually("they end with their clients", || process::children(agent.id()).is_empty());
    assert!(agent.stop(process::Signal::TERM).success());
}

/// Root is above the limit, so each trial has a user of its own.
fn process_limit(home: &Home) {
    let copy = home.path("bin");
    fs::create_dir(&copy).unwrap();
    for binary in crate::tools::BINARIES {
        fs::copy(home.binaries.join(binary), copy.join(binary)).unwrap();
    }
    fs::set_permissions(home.dir.path(), Permissions::from_mode(0o777)).unwrap();
    let mut user = 1_000_000 + std::process::id() * 100;
    for words in [
        "sandwire-agent exec true",
        "sandwire-agent ports",
        "sandwire-remote put file copy",
        "sandwire-guardian run s true",
    ] {
        let mut outcomes = Vec::new();
        for limit in [1, 2, 3, 4, 5, 6, 8, 40] {
            user += 1;
            let script = format!(
                "mkdir {user}; cd {user}; export HOME=$PWD PATH={}:/usr/bin:/bin; echo >file
                prlimit --nproc={limit} {words}; status=$?
                sandwire-guardian shutdown --all >/dev/null 2>&1; exit $status",
                copy.display()
            );
            let identity = format!("--reuid={user} --regid={user} --clear-groups");
            let ran =
                home.command("setpriv").args(identity.split(' ')).args(["sh", "-c", &script]).run();
            let is_explained = ran.code == 125 && ran.stderr.contains("limit on processes");
            assert!(
                ran.code == 0 || is_explained,
                "{words}, limit {limit}: {} {}",
                ran.code,
                ran.stderr
            );
            assert!(!ran.stderr.contains("panicked"), "{words}, limit {limit}: {}", ran.stderr);
            outcomes.push(ran.code);
        }
        assert_eq!([outcomes[0], outcomes[7]], [125, 0], "{words}");
    }
}

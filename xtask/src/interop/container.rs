//! `cmd:` into a real container, under crun with cgroups off.

use std::process::{Command, Stdio};

use sandwire_testkit::{Run, Terminal, noise, tree};
use xshell::Shell;

use super::Home;

/// It has the host's `/usr`, and no network. Its own files are in `rootfs`.
const CONFIG: &str = r#"{
    "ociVersion": "1.0.0",
    "root": { "path": "rootfs" },
    "process": {
        "user": { "uid": 0, "gid": 0 },
        "cwd": "/root",
        "env": ["HOME=/root", "PATH=/root/.local/bin:/usr/bin"],
        "args": ["sleep", "600"]
    },
    "mounts": [
        { "destination": "/proc", "type": "proc", "source": "proc" },
        { "destination": "/dev", "type": "tmpfs", "source": "tmpfs" },
        { "destination": "/dev/pts", "type": "devpts", "source": "devpts", "options": ["newinstance", "ptmxmode=0666"] },
        { "destination": "/usr", "type": "bind", "source": "/usr", "options": ["rbind", "ro"] }
    ],
    "linux": { "namespaces": [{ "type": "pid" }, { "type": "mount" }, { "type": "network" }] }
}"#;

/// crun refuses a machine with both kinds of cgroups, even with cgroups off, so it sees none.
const CRUN: &str = r#"exec unshare --mount sh -c 'mount -t tmpfs none /sys/fs/cgroup && exec crun --cgroup-manager=disabled --root "$HOME/crun" "$@"' sh "$@""#;

struct Container<'a>(&'a Home);

pub(super) fn run(sh: &Shell, home: &Home) -> anyhow::Result<()> {
    crate::tools::debian_packages(sh, &["crun"])?;
    tree::make(home.dir.path(), &[("config.json", CONFIG), ("rootfs/root/name", "inside\n")]);
    for name in ["bin", "lib", "lib64"] {
        std::os::unix::fs::symlink(format!("usr/{name}"), home.path("rootfs").join(name))?;
    }
    sandwire_testkit::write_script(&home.path("runtime"), CRUN);
    let container = Container(home);
    let mut start = container.crun(&["run", "--detach", "--no-new-keyring", "box"]);
    let started = start.stdin(Stdio::null()).stdout(Stdio::null()).status()?;
    anyhow::ensure!(started.success(), "crun: {started}");
    crate::checks::run(
        "container",
        &container,
        &[("install", install), ("commands, sessions and files", work), ("Ctrl-C", interrupt)],
    )
}

impl Container<'_> {
    fn crun(&self, arguments: &[&str]) -> Command {
        let mut command = self.0.command(self.0.path("runtime"));
        command.args(arguments);
        command
    }

    fn client(&self, binary: &str, arguments: &[&str]) -> Command {
        let mut command = self.0.command(self.0.binaries.join(binary));
        command.args(arguments).env("SANDWIRE_CONNECT", "cmd:./runtime exec box");
        command
    }
}

impl Drop for Container<'_> {
    fn drop(&mut self) {
        self.crun(&["delete", "--force", "box"]).run();
    }
}

fn install(container: &Container) {
    let complaint = container.client("sandwire-agent", &["exec", "true"]).run().fails(125);
    assert!(complaint.contains("sandwire-remote install"), "{complaint}");
    container.client("sandwire-remote", &["install"]).run().ok();
}

fn work(container: &Container) {
    let data = noise(5 << 20);
    assert!(container.client("sandwire-agent", &["exec", "cat"]).feed(&data).stdout == data);
    let run = |text| container.client("sandwire-guardian", &["run", "s", text]).run().ok();
    run("NAME=$(cat name)");
    assert_eq!(run("echo $NAME"), "inside\n");
    assert_eq!(container.client("sandwire-remote", &["cat", "name"]).run().ok(), "inside\n");
}

fn interrupt(container: &Container) {
    let script = "trap 'echo cleaned; exit 3' INT; echo begun; while :; do sleep 0.05; done";
    let mut terminal =
        Terminal::open(&container.client("sandwire-agent", &["exec", "sh", "-c", script]));
    terminal.expect("begun").press("\x03").expect("cleaned");
    assert_eq!(terminal.wait(), Some(3));
}

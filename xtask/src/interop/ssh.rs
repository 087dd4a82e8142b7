//! All three binaries through a real `sshd` on loopback.

use std::process::Command;

use sandwire_testkit::{Ran, Run, Sshd, tree};
use xshell::Shell;

use super::Home;

const PROJECT_TEST: &str = "\
import unittest, calc

class Add(unittest.TestCase):
    def test_add(self):
        self.assertEqual(calc.add(2, 3), 5)
";

/// Adds two numbers a line: first for one TCP client, and then for its stdin.
const PROJECT_SERVER: &str = "\
import socket, sys, calc

def answer(line):
    return f'{calc.add(*map(int, line.split()))}\\n'

listener = socket.create_server(('127.0.0.1', 0))
print('port', listener.getsockname()[1], flush=True)
with listener.accept()[0].makefile('rw') as client:
    client.write(answer(client.readline()))
for line in sys.stdin:
    sys.stdout.write(answer(line))
print('prefix', sys.prefix, file=sys.stderr)
";

struct Host<'a> {
    sshd: Sshd,
    home: &'a Home,
}

pub(super) fn run(sh: &Shell, home: &Home) -> anyhow::Result<()> {
    crate::tools::debian_packages(
        sh,
        &["openssh-server", "openssh-client", "git", "python3-venv", "fish", "tcsh"],
    )?;
    let host = Host { sshd: Sshd::start(home.dir.path(), &home.binaries), home };
    crate::checks::run(
        "ssh",
        &host,
        &[
            ("a git checkout goes there and back", checkout),
            ("commands and sessions", commands),
            ("a project's loop, from a script", project_loop),
            ("install", install),
        ],
    )?;
    super::ssh_link::run(home)
}

impl Host<'_> {
    fn run(&self, binary: &str, arguments: &[&str]) -> Ran {
        self.sshd
            .client(self.home.binaries.join(binary))
            .args(arguments)
            .env("SANDWIRE_CONNECT", "ssh:box")
            .run()
    }
}

fn checkout(host: &Host) {
    Command::new("git")
        .args(["clone", "--quiet", "--no-hardlinks"])
        .arg(crate::root())
        .arg(host.home.path("checkout"))
        .run()
        .ok();
    host.run("sandwire-remote", &["put", "-r", "checkout", "there"]).ok();
    host.run("sandwire-remote", &["get", "-r", "there", "back"]).ok();
    tree::assert_same(&host.home.path("checkout"), &host.home.path("there"));
    tree::assert_same(&host.home.path("checkout"), &host.home.path("back"));
}

fn commands(host: &Host) {
    assert_eq!(
        host.run("sandwire-agent", &["exec", "sh", "-c", "echo err >&2; exit 7"]).fails(7),
        "err\n"
    );
    host.run("sandwire-guardian", &["run", "s", "X=kept"]).ok();
    assert_eq!(host.run("sandwire-guardian", &["run", "s", "echo $X"]).ok(), "kept\n");
    let pane = host.run("sandwire-remote", &["top", "--json", "--session", "s"]).ok();
    assert!(pane.contains(r#""found":"Session""#) && pane.contains(r#""name":"bash""#), "{pane}");
}

fn project_loop(host: &Host) {
    tree::make(
        &host.home.path("project"),
        &[
            (".gitignore", ".venv\n__pycache__\n"),
            ("calc.py", "def add(a, b):\n\treturn a - b\n"),
            ("test_calc.py", PROJECT_TEST),
            ("server.py", PROJECT_SERVER),
        ],
    );
    let mut script = host.sshd.client("timeout");
    script.args(["120", "bash", "-c", include_str!("project_loop.sh")]);
    script.env("GUARDIAN", host.home.binaries.join("sandwire-guardian"));
    script.env("SANDWIRE_CONNECT", "ssh:box").env("HOME", host.home.dir.path());
    assert_eq!(script.run().ok(), "done\n");
}

/// Into a home whose `PATH` has nothing of ours.
fn install(host: &Host) {
    let far_home = host.home.path("bare");
    std::fs::create_dir(&far_home).unwrap();
    let bare = Host { sshd: Sshd::start(&far_home, &far_home), home: host.home };
    let complaint = bare.run("sandwire-agent", &["exec", "true"]).fails(125);
    assert!(complaint.contains("sandwire-remote install"), "{complaint}");
    assert_eq!(bare.run("sandwire-remote", &["install"]).ok().lines().count(), 3);
    assert_eq!(bare.run("sandwire-agent", &["exec", "echo", "found"]).ok(), "found\n");
}

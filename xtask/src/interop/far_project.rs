//! A project with a bug, behind a real `sshd` whose link a command can cut.

use std::fs;
use std::path::Path;

use sandwire_testkit::{Sshd, tree, write_script};
use tempfile::TempDir;

use super::Home;

pub(super) const DEBIAN_PACKAGES: &[&str] = &["openssh-server", "openssh-client", "python3"];

const TEST: &str = "\
import unittest, calc

class Add(unittest.TestCase):
    def test_add(self):
        self.assertEqual(calc.add(2, 3), 5, \"no sum\")
";

/// One red pixel.
const PNG: &str = "89504e470d0a1a0a0000000d4948445200000001000000010802000000907753de0000000c49444154\
                   789c63f8cfc0000003010100c9fe92ef0000000049454e44ae426082";

/// Kills the latest `ssh`, and returns once there is another. So its caller runs across the cut.
const CUT_LINK: &str = r#"set -e
before=$(wc -l <~/logins)
kill -KILL "$(tail -n 1 ~/logins)"
echo cut >>~/cuts
while [ "$(wc -l <~/logins)" = "$before" ]; do sleep 0.05; done"#;

/// The host `box`, whose home has the project `app` and the script `cut-link`.
pub(super) struct FarProject {
    _sshd: Sshd,
    pub(super) home: Home,
}

impl FarProject {
    pub(super) fn new(binaries: &Path) -> Self {
        let home = Home { dir: TempDir::new().unwrap(), binaries: binaries.into() };
        let dir = home.dir.path();
        let files =
            [("app/calc.py", "def add(a, b):\n    return a - b\n"), ("app/test_calc.py", TEST)];
        tree::make(dir, &files);
        fs::write(dir.join("app/logo.png"), hex::decode(PNG).unwrap()).unwrap();
        write_script(&dir.join("cut-link"), CUT_LINK);

        // A client in another network namespace cannot reach the port, so each login gets an sshd
        // of its own on a pipe. The script's parent is the `ssh`.
        let sshd = Sshd::start(dir, binaries);
        let shown = dir.display();
        let login = format!(
            "echo $PPID >>{shown}/logins\necho $SSH_AUTH_SOCK >{shown}/agent\n\
             exec /usr/sbin/sshd -i -f {shown}/sshd_config"
        );
        write_script(&dir.join("login"), &login);
        sshd.add_host("box", &format!("ProxyCommand {shown}/login"));

        // OpenClaw puts the system's folders first on the `PATH`, and with them the system's `ssh`.
        let server = binaries.join("sandwire-mcp");
        let start = format!("PATH={shown}/bin:$PATH exec {} \"$@\"", server.display());
        write_script(&dir.join("bin/sandwire-mcp"), &start);
        Self { _sshd: sshd, home }
    }

    /// A `PATH` with our binaries, and the `ssh` that knows `box`.
    pub(super) fn client_path(&self) -> String {
        let ssh = self.home.path("bin");
        format!("{}:{}:/usr/sbin:/usr/bin:/sbin:/bin", ssh.display(), self.home.binaries.display())
    }

    pub(super) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.home.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }
}

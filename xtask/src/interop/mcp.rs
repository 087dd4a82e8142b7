//! `sandwire-mcp`, driven by the official client SDK.

use std::path::PathBuf;

use sandwire_testkit::Run;
use xshell::{Shell, cmd};

use super::Home;
use super::far_project::{DEBIAN_PACKAGES, FarProject};
use crate::checks::Check;

/// The last revision with a handshake, and the first without. They differ in how the user is asked.
const OLDER: &str = "2025-11-25";
const NEWEST: &str = "2026-07-28";

struct Client<'a> {
    home: &'a Home,
    node: PathBuf,
    package: PathBuf,
}

pub(super) fn run(sh: &Shell, home: &Home) -> anyhow::Result<()> {
    crate::tools::debian_packages(sh, DEBIAN_PACKAGES)?;
    let package = crate::root().join("xtask/mcp-client");
    cmd!(sh, "npm --silent --prefix {package} ci --ignore-scripts").run()?;
    let client = Client { home, node: super::hosts::node(sh)?, package };
    let checks: [Check<Client>; 5] = [
        ("local, an older revision", |client| client.play("tools.test.js", "local", OLDER)),
        ("local, the newest revision", |client| client.play("tools.test.js", "local", NEWEST)),
        ("ssh, an older revision", |client| client.play("tools.test.js", "ssh:box", OLDER)),
        ("ssh, the newest revision", |client| client.play("tools.test.js", "ssh:box", NEWEST)),
        ("ssh, with the link cut", |client| client.play("link.test.js", "ssh:box", NEWEST)),
    ];
    crate::checks::run("mcp", &client, &checks)
}

impl Client<'_> {
    fn play(&self, script: &str, address: &str, revision: &str) {
        let far = FarProject::new(&self.home.binaries);
        let home = if address == "local" { &far.home } else { self.home };
        let mut node = home.offline(&self.node);
        node.arg(self.package.join(script)).args([address, revision]);
        let ran = node.env("PATH", far.client_path()).run();
        assert_eq!(ran.code, 0, "{}\n{}", String::from_utf8_lossy(&ran.stdout), ran.stderr);
    }
}

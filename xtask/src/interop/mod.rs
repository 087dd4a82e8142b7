//! Our binaries against other people's programs and our last release, which run as black boxes.

mod container;
mod editors;
mod far_project;
mod hosts;
mod mcp;
mod namespace;
mod node;
mod release;
mod ripgrep;
mod ssh;
mod ssh_link;
mod starved;
mod temporal;
mod winx;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use sandwire_testkit::Run;
use tempfile::TempDir;
use xshell::Shell;

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Peer {
    /// A container under crun
    Container,
    /// vim and top, through attach
    Editors,
    /// OpenCode, OpenClaw, Claude Code and Codex, with a scripted model; slow, so not in CI
    Hosts,
    /// Only those checks of the hosts that use sandwire-mcp
    HostsMcp,
    /// The tools of those hosts, each of which we must have classified
    HostTools,
    /// The official MCP client SDK
    Mcp,
    /// Servers in a pid namespace, as in a container
    Namespace,
    /// The hook shims, under Node
    Node,
    /// Our own release 0.1.0; it needs the git history, so not in CI
    Release,
    /// ripgrep, whose output our grep and find must equal
    Ripgrep,
    /// OpenSSH
    Ssh,
    /// A mount that hangs, and a limit on processes
    Starved,
    /// Our units under systemd, in the test guest; large, so not in CI
    Systemd,
    /// A Temporal server, with two of our workers; slow to build, so not in CI
    Temporal,
    /// winx-code-agent; slow to build, so not in CI
    Winx,
}

const IN_CI: &[Peer] = &[
    Peer::Container,
    Peer::Editors,
    Peer::HostTools,
    Peer::Mcp,
    Peer::Namespace,
    Peer::Node,
    Peer::Ripgrep,
    Peer::Ssh,
    Peer::Starved,
];

pub(crate) fn run(sh: &Shell, peers: &[Peer]) -> Result<()> {
    crate::tools::debian_packages(sh, &["iproute2"])?;
    let binaries = crate::tools::build_debug(sh)?;
    for peer in if peers.is_empty() { IN_CI } else { peers } {
        let home = Home { dir: TempDir::new()?, binaries: binaries.clone() };
        match peer {
            Peer::Container => container::run(sh, &home)?,
            Peer::Editors => editors::run(sh, &home)?,
            Peer::Hosts => hosts::run(sh, &home)?,
            Peer::HostsMcp => hosts::check_mcp(sh, &home)?,
            Peer::HostTools => hosts::check_tools(sh, &home)?,
            Peer::Mcp => mcp::run(sh, &home)?,
            Peer::Namespace => namespace::run(&home)?,
            Peer::Node => node::run(&home)?,
            Peer::Release => release::run(sh, &binaries)?,
            Peer::Ripgrep => ripgrep::run(sh, home)?,
            Peer::Ssh => ssh::run(sh, &home)?,
            Peer::Starved => starved::run(&home)?,
            Peer::Systemd => crate::guest::systemd::run(sh)?,
            Peer::Temporal => temporal::run(sh, home)?,
            Peer::Winx => winx::run(sh, home)?,
        }
    }
    Ok(())
}

/// A scratch home, whose daemon ends with it.
struct Home {
    dir: TempDir,
    binaries: PathBuf,
}

impl Home {
    fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// A program that sees this home and its daemon, and our binaries on its `PATH`.
    fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(&self.dir).env("HOME", self.dir.path());
        command.env(
            "PATH",
            format!("{}:{}", self.binaries.display(), std::env::var("PATH").unwrap_or_default()),
        );
        command
            .env_remove("XDG_STATE_HOME")
            .env_remove("XDG_CONFIG_HOME")
            .env("SANDWIRE_CONNECT", "local");
        command
    }

    /// A third party's program, in a network namespace where it cannot call out.
    fn offline(&self, program: impl AsRef<Path>) -> Command {
        let mut command = self.command("unshare");
        command
            .args(["--net", "--", "sh", "-c", crate::tools::WITH_LOOPBACK, "sh"])
            .arg(program.as_ref());
        command
    }

    fn guardian(&self, arguments: &[&str]) -> Command {
        let mut command = self.command("sandwire-guardian");
        command.args(arguments);
        command
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        self.guardian(&["shutdown", "--all"]).run();
    }
}

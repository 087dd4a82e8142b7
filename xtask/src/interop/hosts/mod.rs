//! The real coding agents, each driven by a scripted model.

mod claude;
mod codex;
mod mcp;
mod openclaw;
mod opencode;
mod project;
mod tools;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use super::Home;
use crate::checks::Check;
use crate::tools::cached;

const NODE_MAJOR: u32 = 26;

/// Where the programs are.
struct Hosts {
    binaries: PathBuf,
    node: PathBuf,
    opencode_1: PathBuf,
    opencode_2: PathBuf,
    /// The package's folder.
    openclaw: PathBuf,
    claude: PathBuf,
    /// The published types of Claude Code's tools.
    claude_types: PathBuf,
}

/// Sends each decision through each host, and then has each work through `sandwire-mcp`.
pub(super) fn run(sh: &Shell, home: &Home) -> Result<()> {
    let gates = check_gates(sh, home);
    check_mcp(sh, home).and(gates)
}

fn check_gates(sh: &Shell, home: &Home) -> Result<()> {
    let checks: [Check<Hosts>; 14] = [
        ("OpenCode 1", |hosts| opencode::decisions(hosts, opencode::Version::One)),
        ("OpenCode 2", |hosts| opencode::decisions(hosts, opencode::Version::Two)),
        ("OpenCode 2's Code Mode", opencode::code_mode),
        ("OpenCode 2's project", opencode::project_stays),
        ("Claude Code", claude::decisions),
        ("Claude Code's questions", claude::questions),
        ("Claude Code's permission requests", claude::permission_requests),
        ("Claude Code's other ways to run a command", claude::other_shells),
        ("Claude Code's project", claude::project_stays),
        ("Claude Code with a late gate", claude::late_gate),
        ("OpenClaw", openclaw::decisions),
        ("OpenClaw's paths and typed text", openclaw::paths_and_typing),
        ("OpenClaw's Code Mode", openclaw::code_mode),
        ("OpenClaw's questions", openclaw::questions),
    ];
    crate::checks::run("hosts", &Hosts::install(sh, home)?, &checks)
}

pub(super) fn check_mcp(sh: &Shell, home: &Home) -> Result<()> {
    crate::tools::debian_packages(sh, super::far_project::DEBIAN_PACKAGES)?;
    let checks: [Check<(Hosts, PathBuf)>; 5] = [
        ("OpenCode 1", |(hosts, _)| mcp::opencode_1(hosts)),
        ("OpenCode 2", |(hosts, _)| mcp::opencode_2(hosts)),
        ("Claude Code", |(hosts, _)| mcp::claude(hosts)),
        ("OpenClaw", |(hosts, _)| mcp::openclaw(hosts)),
        ("Codex", |(hosts, codex)| mcp::codex(hosts, codex)),
    ];
    // Codex has no gates, so the other checks need not fetch it.
    let codex = npm(sh, "@openai/", "codex", "0.182.0")?
        .join("@openai/codex-linux-x64/vendor/x86_64-unknown-linux-musl/bin/codex");
    crate::checks::run("hosts-mcp", &(Hosts::install(sh, home)?, codex), &checks)
}

/// Fails if a host has a tool that we have not classified.
pub(super) fn check_tools(sh: &Shell, home: &Home) -> Result<()> {
    let checks: [Check<Hosts>; 4] = [
        ("OpenCode 1", tools::opencode_1),
        ("OpenCode 2", tools::opencode_2),
        ("Claude Code", tools::claude),
        ("OpenClaw", tools::openclaw),
    ];
    crate::checks::run("host-tools", &Hosts::install(sh, home)?, &checks)
}

impl Hosts {
    fn install(sh: &Shell, home: &Home) -> Result<Self> {
        let claude = npm(sh, "@anthropic-ai/", "claude-code", "2.1.361")?.join("@anthropic-ai");
        Ok(Self {
            binaries: home.binaries.clone(),
            node: node(sh)?,
            opencode_1: npm(sh, "", "opencode-ai", "1.19.6")?
                .join("opencode-linux-x64/bin/opencode"),
            opencode_2: npm(sh, "@opencode/", "cli-linux-x64", "2.2.5")?
                .join("@opencode/cli-linux-x64/bin/opencode"),
            openclaw: npm(sh, "", "openclaw", "2026.9.6")?.join("openclaw"),
            claude: claude.join("claude-code-linux-x64/claude"),
            claude_types: claude.join("claude-code/sdk-tools.d.ts"),
        })
    }
}

/// The full path, since the hosts do not get the developer's `PATH`.
pub(super) fn node(sh: &Shell) -> Result<PathBuf> {
    let major: u32 = cmd!(sh, "node --print parseInt(process.versions.node)").read()?.parse()?;
    ensure!(major >= NODE_MAJOR, "the hosts need Node.js {NODE_MAJOR}, and this is {major}");
    Ok(cmd!(sh, "node --print process.execPath").read()?.into())
}

/// The `node_modules` that holds a package.
fn npm(sh: &Shell, scope: &str, name: &str, version: &str) -> Result<PathBuf> {
    let prefix = cached(&format!("npm-{name}-{version}"), |prefix| {
        let package = format!("{scope}{name}@{version}");
        Ok(cmd!(sh, "npm install --silent --ignore-scripts --prefix {prefix} {package}").run()?)
    })?;
    Ok(prefix.join("node_modules"))
}

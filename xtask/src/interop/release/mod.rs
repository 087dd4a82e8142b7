//! Release 0.1.0, built from its commit, against today's binaries.

mod adapter;
mod hooks;
mod mcp;
mod mixed;
mod sandbox;
mod sessions;
mod stored;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::checks::Check;
use crate::tools::{BINARIES, cached};

const COMMIT: &str = "64eac22d511e80f83deb01ec4d6a0f90924ea0fa";

/// The folders that hold each side's binaries.
struct Releases {
    old: PathBuf,
    new: PathBuf,
}

pub(super) fn run(sh: &Shell, binaries: &Path) -> Result<()> {
    let releases = Releases { old: build_old(sh)?, new: binaries.into() };
    let checks: &[Check<Releases>] = &[
        ("live sessions go on under the new control", sessions::go_on),
        ("an old session says how to get what it lacks", sessions::name_the_remedy),
        ("logs, records and keys", stored::jobs),
        ("adapter claims", adapter::claims),
        ("an adapter's running job", adapter::running_job),
        ("a downgrade leaves newer files alone", stored::downgrade),
        ("Claude Code's settings, the policy and the audit log", hooks::claude),
        ("installed shims", hooks::shims),
        ("old clients, new servers", |both| mixed::basics(&both.old, &both.new)),
        ("new clients, old servers", |both| mixed::basics(&both.new, &both.old)),
        ("new features, old servers", mixed::new_features),
        ("put --watch, old servers", mixed::watched_put),
        ("the MCP server, old servers", mcp::tools),
    ];
    crate::checks::run("release", &releases, checks)
}

fn build_old(sh: &Shell) -> Result<PathBuf> {
    let folder = cached(&format!("release-{}", &COMMIT[..7]), |folder| {
        let root = crate::root();
        let source = sh.create_dir(folder.join("source"))?;
        let archive = cmd!(sh, "git -C {root} archive {COMMIT}").output().with_context(|| {
            format!(
                "cannot read release 0.1.0, commit {COMMIT}, from git \
                 (in a shallow clone, run `git fetch --unshallow`)"
            )
        })?;
        cmd!(sh, "tar --extract --directory {source}").stdin(archive.stdout).run()?;
        let packages = BINARIES.iter().flat_map(|package| ["--package", package]);
        let _in_source = sh.push_dir(source);
        cmd!(sh, "cargo build --quiet --locked --target-dir {folder}/target {packages...}")
            .env("CARGO_PROFILE_DEV_DEBUG", "0")
            .run()?;
        Ok(())
    })?;
    Ok(folder.join("target/debug"))
}

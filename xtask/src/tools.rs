//! Building the binaries, and getting the programs that the chores need.

use std::path::PathBuf;

use anyhow::{Context, Result};
pub(crate) use sandwire_connect::BINARIES;
use xshell::{Shell, cmd};

/// It stays on the host, so neither `install` nor the guest's image takes it.
pub(crate) const MCP: &str = "sandwire-mcp";

/// A script for `sh -c` in a new network namespace: it turns loopback on, and runs its arguments.
pub(crate) const WITH_LOOPBACK: &str = r#"ip link set lo up && exec "$@""#;

/// Packs the relocations, which are a twentieth of each binary. It needs glibc 2.36, as in Debian 12.
const PACKED: &str = "-C link-arg=-Wl,-z,pack-relative-relocs";

/// A static program cannot look the system call up, and would read `/dev/urandom`, which an image may lack.
const RANDOM: &str = r#"--cfg getrandom_backend="linux_getrandom""#;

pub(crate) fn target_dir() -> PathBuf {
    crate::root().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

/// Builds the binaries and the `extra` packages, optimised and static. Returns their folder.
pub(crate) fn build_static(sh: &Shell, extra: &[&str]) -> Result<PathBuf> {
    // Without an explicit target the flag would reach proc macros too, which cannot be static.
    let target = format!("{}-unknown-linux-gnu", std::env::consts::ARCH);
    // One at a time, or each would get the features that the others turn on.
    for package in BINARIES.iter().chain(extra) {
        // The remote helper is safe to kill at any moment, so it can save the size of unwinding.
        let (panic, tables) = match *package {
            "sandwire-remote" => ("abort", " -C force-unwind-tables=no"),
            _ => ("unwind", ""),
        };
        cmd!(sh, "cargo build --quiet --release --target {target} --package {package}")
            .env("CARGO_PROFILE_RELEASE_PANIC", panic)
            .env("RUSTFLAGS", format!("-C target-feature=+crt-static {PACKED} {RANDOM}{tables}"))
            .run()?;
    }
    Ok(target_dir().join(target).join("release"))
}

/// Builds the binaries for debugging. Returns their folder.
pub(crate) fn build_debug(sh: &Shell) -> Result<PathBuf> {
    cmd!(sh, "cargo build --quiet --workspace --bins").run()?;
    Ok(target_dir().join("debug"))
}

/// Installs those of Debian's `packages` that are missing.
pub(crate) fn debian_packages(sh: &Shell, packages: &[&str]) -> Result<()> {
    let format = "${db:Status-Status}";
    let is_missing = |package: &&&str| {
        let status = cmd!(sh, "dpkg-query --show --showformat {format} {package}");
        !status.ignore_stderr().read().is_ok_and(|status| status == "installed")
    };
    let missing: Vec<_> = packages.iter().filter(is_missing).collect();
    if missing.is_empty() {
        return Ok(());
    }
    let hint = format!("cannot install Debian's {missing:?}");
    apt(sh, &["update"]).context(hint.clone())?;
    let install = ["install", "--yes", "--no-install-recommends"].iter().chain(missing);
    apt(sh, &install.copied().collect::<Vec<_>>()).context(hint)
}

pub(crate) fn apt(sh: &Shell, arguments: &[&str]) -> Result<()> {
    let sudo = (!rustix::process::geteuid().is_root()).then_some("sudo");
    let quietly = "DEBIAN_FRONTEND=noninteractive";
    Ok(cmd!(sh, "env {sudo...} env {quietly} apt-get -qq {arguments...}").ignore_stdout().run()?)
}

/// The cache's folder `name`, which `fill` makes the first time.
pub(crate) fn cached(name: &str, fill: impl FnOnce(&PathBuf) -> Result<()>) -> Result<PathBuf> {
    let cache = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    let cache = cache.or_else(|| Some(std::env::home_dir()?.join(".cache"))).context("no home")?;
    let folder = cache.join("sandwire").join(name);
    let complete = folder.join(".complete");
    if !complete.exists() {
        std::fs::create_dir_all(&folder)?;
        fill(&folder)?;
        std::fs::write(complete, "")?;
    }
    Ok(folder)
}

/// The program of the published crate `name`.
pub(crate) fn cargo_install(sh: &Shell, name: &str, version: &str) -> Result<PathBuf> {
    let root = cached(&format!("{name}-{version}"), |root| {
        Ok(cmd!(
            sh,
            "cargo install --quiet --locked --debug {name} --version {version} --root {root}"
        )
        .run()?)
    })?;
    Ok(root.join("bin").join(name))
}

/// The ripgrep release whose crates we use. Debian's is years older.
pub(crate) fn ripgrep(sh: &Shell) -> Result<PathBuf> {
    const PACKAGE: &str = "ripgrep=15.2.0";
    let folder = cached(&PACKAGE.replace('=', "-"), |folder| {
        let create = "create --yes --quiet --channel conda-forge".split(' ');
        Ok(cmd!(sh, "micromamba {create...} --prefix {folder}/prefix {PACKAGE}").run()?)
    })?;
    Ok(folder.join("prefix/bin/rg"))
}

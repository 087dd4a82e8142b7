//! The Python package: its wheel, and its checks.

use std::path::PathBuf;

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};
use xshell::{Shell, cmd};

use crate::tools::{self, BINARIES, MCP, cached, target_dir};

/// Every package that the checks need, each at a pinned version.
fn pins() -> PathBuf {
    crate::root().join("python/constraints.txt")
}

/// The folder of programs of a venv that has `packages`, and is kept for later runs.
fn cached_venv(sh: &Shell, name: &str, packages: &[&str]) -> Result<PathBuf> {
    let pins = pins();
    let contents = Sha256::digest(sh.read_file(&pins)? + &packages.join(" "));
    let venv = cached(&format!("venv-{name}-{}", hex::encode(&contents[..6])), |venv| {
        cmd!(sh, "python3 -m venv {venv}").run()?;
        let install = "install --quiet --disable-pip-version-check --constraint".split(' ');
        Ok(cmd!(sh, "{venv}/bin/pip {install...} {pins} {packages...}").run()?)
    })?;
    Ok(venv.join("bin"))
}

/// Builds the wheel, with the static binaries in it. Returns its path.
pub(crate) fn wheel(sh: &Shell) -> Result<PathBuf> {
    let built = tools::build_static(sh, &[MCP])?;
    let maturin = cached_venv(sh, "maturin", &["maturin"])?.join("maturin");
    let _in_package = sh.push_dir(crate::root().join("python"));
    let scripts = sh.create_dir("data/scripts")?;
    for binary in BINARIES.into_iter().chain([MCP]) {
        sh.copy_file(built.join(binary), &scripts)?;
    }
    let wheels = target_dir().join("wheels");
    let target = target_dir().join("python");
    sh.remove_path(&wheels)?;
    cmd!(sh, "{maturin} build --quiet --release --target-dir {target} --out {wheels}").run()?;
    sh.read_dir(&wheels)?.pop().context("maturin has made no wheel")
}

/// An interpreter that has the wheel and the benchmarks' peer.
pub(crate) fn with_peer(sh: &Shell) -> Result<PathBuf> {
    let wheel = wheel(sh)?;
    let venv = cached_venv(sh, "bench", &["swe-rex==1.4.0", "aiohttp"])?;
    cmd!(sh, "{venv}/pip install --quiet --disable-pip-version-check --force-reinstall {wheel}")
        .run()?;
    Ok(venv.join("python"))
}

/// Installs the wheel in a fresh venv outside the checkout, and lints and tests it there.
pub(crate) fn check(sh: &Shell, pytest_arguments: &[String]) -> Result<()> {
    tools::debian_packages(
        sh,
        &["adduser", "iproute2", "openssh-client", "openssh-server", "procps", "util-linux"],
    )?;
    let wheel = wheel(sh)?;
    let package = crate::root().join("python");
    let outside = tempfile::tempdir()?;
    let venv = outside.path().join("venv");
    let pins = pins();
    cmd!(sh, "python3 -m venv {venv}").run()?;
    let install =
        "install --quiet --disable-pip-version-check --no-compile --constraint".split(' ');
    let extras = "[inspect,deepagents,test]";
    cmd!(sh, "{venv}/bin/pip {install...} {pins} {wheel}{extras}").run()?;

    sh.change_dir(&package);
    cmd!(sh, "{venv}/bin/ruff format --check").run()?;
    cmd!(sh, "{venv}/bin/ruff check").run()?;
    cmd!(sh, "{venv}/bin/python generate_sync.py --check").run()?;
    cmd!(sh, "{venv}/bin/mypy").run()?;

    // The tests must import the installed package, and they read the manual's examples.
    let copy = outside.path().join("python");
    sh.create_dir(&copy)?;
    cmd!(sh, "cp -r tests examples pyproject.toml README.md {copy}").run()?;
    cmd!(sh, "cp -r ../docs {copy}/..").run()?;
    sh.change_dir(&copy);
    // Other people's packages run here, so there is no network but loopback.
    let offline = tools::WITH_LOOPBACK;
    Ok(cmd!(
        sh,
        "unshare --net -- sh -c {offline} sh {venv}/bin/pytest --quiet {pytest_arguments...}"
    )
    .run()?)
}

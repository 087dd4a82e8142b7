//! Type-checks for other platforms.

use anyhow::Result;
use xshell::{Shell, cmd};

/// The newest release for which conda-forge has all three standard libraries.
const RUST: &str = "1.96.0";

const TARGETS: [(&str, &[&str]); 3] = [
    ("x86_64-pc-windows-msvc", &["--package", "sandwire-*-proto", "--all-features"]),
    (
        "aarch64-apple-darwin",
        &[
            "--package",
            "sandwire",
            "--package",
            "sandwire-agent",
            "--package",
            "sandwire-guardian",
            "--package",
            "sandwire-remote",
        ],
    ),
    ("aarch64-unknown-linux-gnu", &["--workspace"]),
];

pub(crate) fn run(sh: &Shell) -> Result<()> {
    let toolchain = crate::tools::cached(&format!("rust-{RUST}"), |prefix| {
        let libraries = TARGETS.map(|(target, _)| format!("rust-std-{target}={RUST}"));
        Ok(cmd!(sh, "micromamba create --yes --quiet --prefix {prefix} --channel conda-forge rust={RUST} {libraries...}").run()?)
    })?;
    // The bash parser brings in a little assembly, which is built even for a check.
    crate::tools::debian_packages(sh, &["clang"])?;
    let folder = crate::tools::target_dir().join("portable");
    for (target, packages) in TARGETS {
        cmd!(sh, "{toolchain}/bin/cargo check --quiet --locked --ignore-rust-version --target-dir {folder} --target {target} {packages...}")
            .env("TARGET_CC", "clang")
            .env("RUSTC", toolchain.join("bin/rustc"))
            .env("CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER", "cc")
            .run()?;
    }
    Ok(())
}

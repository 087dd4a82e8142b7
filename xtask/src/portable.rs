//! Type-checks for other platforms.

use anyhow::Result;
use xshell::{Shell, cmd};

/// The newest release that conda-forge has.
const RUST: &str = "1.96.0";

const WINDOWS: &str = "x86_64-pc-windows-msvc";
const MACOS: &str = "aarch64-apple-darwin";

const TARGETS: [(&str, &[&str]); 3] = [
    (WINDOWS, &["--package", "sandwire-*-proto", "--all-features"]),
    (
        MACOS,
        &[
            "--package",
            "sandwire",
            "--package",
            "sandwire-agent",
            "--package",
            "sandwire-guardian",
            "--package",
            "sandwire-remote",
            "--package",
            "sandwire-mcp",
        ],
    ),
    // conda-forge has no standard library of that release for it, so one is checked from source.
    ("aarch64-unknown-linux-gnu", &["--workspace", "-Zbuild-std"]),
];

pub(crate) fn run(sh: &Shell) -> Result<()> {
    let toolchain = crate::tools::cached(&format!("rust-{RUST}"), |prefix| {
        let libraries = [
            format!("rust-std-{WINDOWS}={RUST}"),
            format!("rust-std-{MACOS}={RUST}"),
            format!("rust-src={RUST}"),
        ];
        Ok(cmd!(sh, "micromamba create --yes --quiet --prefix {prefix} --channel conda-forge rust={RUST} {libraries...}").run()?)
    })?;
    // The bash parser brings in a little assembly, which is built even for a check.
    crate::tools::debian_packages(sh, &["clang"])?;
    let folder = crate::tools::target_dir().join("portable");
    for (target, packages) in TARGETS {
        cmd!(sh, "{toolchain}/bin/cargo check --quiet --locked --ignore-rust-version --target-dir {folder} --target {target} {packages...}")
            .env("RUSTC_BOOTSTRAP", "1")
            .env("TARGET_CC", "clang")
            .env("RUSTC", toolchain.join("bin/rustc"))
            .env("CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER", "cc")
            .run()?;
    }
    Ok(())
}

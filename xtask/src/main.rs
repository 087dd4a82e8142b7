//! The project's chores: `cargo xtask --help`.

mod checks;
mod dist;
mod fixtures;
mod fuzz;
mod guest;
mod interop;
mod portable;
mod python;
mod tools;
mod vectors;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use xshell::{Shell, cmd};

/// The project's chores
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Add the frozen samples that are missing; never rewrite or remove one
    Fixtures {
        /// Change nothing, and fail on a sample that is missing, changed or gone
        #[arg(long)]
        check: bool,
    },
    /// Check the codecs against bytes from the upstream implementations
    Vectors {
        /// Holds a folder for each format
        dir: PathBuf,
    },
    /// Boot a QEMU guest with a virtio-vsock device, and test the agent in it
    Guest,
    /// Test against other people's programs
    Interop {
        /// Which; by default those that CI runs
        peers: Vec<interop::Peer>,
    },
    /// Build the static binaries into an archive, and try it out
    Dist,
    /// Build the Python package's wheel, with the static binaries in it
    Wheel,
    /// Lint the Python package, and test its wheel in a fresh venv
    Python {
        /// For pytest
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Check the crates for Windows, macOS and aarch64 Linux, on the oldest supported Rust
    Portable,
    /// Fuzz every decoder
    Fuzz {
        /// For how long
        #[arg(default_value = "300")]
        seconds: u32,
        /// Which; all by default
        targets: Vec<String>,
    },
    /// Run a heavy load with cuts and kills, and count what is lost or leaked
    Soak,
    /// Measure the static binaries beside their floors and peers
    Bench {
        /// Which suites; all by default
        suites: Vec<String>,
    },
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies in the workspace")
}

fn main() -> ExitCode {
    run()
        .inspect_err(|error| eprintln!("{error:#}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run() -> anyhow::Result<()> {
    let sh = Shell::new()?;
    sh.change_dir(root());
    match Task::parse() {
        Task::Fixtures { check: true } => fixtures::check(&root().join("fixtures")),
        Task::Fixtures { check: false } => fixtures::add_missing(&root().join("fixtures")),
        Task::Vectors { dir } => vectors::check(&sh, &dir),
        Task::Dist => dist::run(&sh),
        Task::Wheel => {
            println!("{}", python::wheel(&sh)?.display());
            Ok(())
        }
        Task::Python { arguments } => python::check(&sh, &arguments),
        Task::Portable => portable::run(&sh),
        Task::Fuzz { seconds, targets } => fuzz::run(&sh, seconds, &targets),
        Task::Soak => {
            let binaries = tools::build_static(&sh, &["sandwire-bench"])?;
            Ok(cmd!(sh, "{binaries}/sandwire-bench --soak").run()?)
        }
        Task::Guest => guest::run(&sh),
        Task::Interop { peers } => interop::run(&sh, &peers),
        Task::Bench { suites } => {
            tools::debian_packages(
                &sh,
                &["socat", "openssh-server", "openssh-client", "rsync", "jq"],
            )?;
            let binaries = tools::build_static(&sh, &[tools::MCP, "sandwire-bench"])?;
            sh.set_var("RIPGREP", tools::ripgrep(&sh)?);
            if suites.is_empty() || suites.iter().any(|suite| suite == "python") {
                sh.set_var("BENCH_PYTHON", python::with_peer(&sh)?);
            }
            // Cargo's library path would slow every spawn, and so flatter the ratios.
            let bench = cmd!(sh, "{binaries}/sandwire-bench {suites...}");
            Ok(bench.env_remove("LD_LIBRARY_PATH").run()?)
        }
    }
}

//! `cargo xtask bench`: the binaries and crates beside their floors and peers, in one run.

mod adapter;
mod exec;
mod files;
mod hooks;
mod interactive;
mod jobs;
mod link;
mod mcp;
mod measure;
mod python;
mod scale;
mod search;
mod session;
mod soak;
mod sync;

use std::path::PathBuf;

use clap::{Parser, ValueEnum};

#[derive(Clone, Copy, ValueEnum)]
enum Suite {
    Exec,
    Session,
    Jobs,
    Link,
    Files,
    Search,
    Mcp,
    Python,
    Adapter,
    Hooks,
    Scale,
}

#[derive(Parser)]
#[command(bin_name = "cargo xtask bench")]
struct Args {
    suites: Vec<Suite>,

    #[arg(long, hide = true)]
    soak: bool,
}

/// One of our binaries, which are built beside this one.
fn binary(name: &str) -> PathBuf {
    std::env::current_exe().expect("a running program has a path").with_file_name(name)
}

fn main() -> anyhow::Result<()> {
    let Args { suites, soak } = Args::parse();
    sandwire_process::raise_descriptor_limit()?;
    if soak {
        return soak::run();
    }
    println!("| Measure | Result | Floor or peer | Figure | Target |\n|---|---|---|---|---|");
    for suite in if suites.is_empty() { Suite::value_variants() } else { &suites } {
        match suite {
            Suite::Link => link::run()?,
            Suite::Files => {
                sync::run()?;
                files::run()?;
            }
            Suite::Search => search::run()?,
            Suite::Mcp => mcp::run()?,
            Suite::Python => python::run()?,
            Suite::Adapter => adapter::run()?,
            Suite::Hooks => hooks::run()?,
            Suite::Scale => scale::run()?,
            Suite::Exec => exec::run()?,
            Suite::Session => session::run()?,
            Suite::Jobs => jobs::run()?,
        }
    }
    Ok(())
}

//! `sandwire-remote`: files and processes in a sandbox, from inside (`serve`) and from outside.

mod content;
mod copy;
mod files;
mod install;
mod list;
mod progress;
mod search;
#[cfg(target_os = "linux")]
mod serve;
mod target;
mod top;
mod watch;

use clap::Parser;
use tracing::level_filters::LevelFilter;

const NAME: &str = env!("CARGO_BIN_NAME");

/// Some path failed; the others were dealt with.
const SOME_FAILED: u8 = 1;

/// Moves files in and out of a microVM, a container or an ssh host
#[derive(Parser)]
#[command(name = NAME, version)]
enum Cli {
    /// Copy files or trees into the sandbox
    Put(copy::Args),
    /// Copy files or trees out of the sandbox
    Get(copy::Get),
    #[command(flatten)]
    Files(files::Files),
    /// Print files, or ranges of them
    Cat(content::Cat),
    /// Replace exact text in a file
    Edit(content::EditArgs),
    /// Make standard input a file's content, and print its hash
    Write(content::Write),
    /// Search the contents of files, as ripgrep does
    Grep(search::GrepArgs),
    /// List the files that grep would search
    Find(search::FindArgs),
    /// Print the changes of a file or a tree in the sandbox, as they happen
    Watch(watch::Args),
    /// Show the sandbox's processes
    Top(top::Args),
    /// Put sandwire's binaries on a far end that has only a shell
    Install(install::Args),
    /// Serve this user's files; this is the end inside the sandbox
    #[cfg(target_os = "linux")]
    Serve(serve::Args),
}

fn main() {
    let quiet = LevelFilter::WARN;
    match sandwire_cli::parse() {
        Cli::Put(args) => sandwire_cli::run(NAME, quiet, args.put()),
        Cli::Get(args) => sandwire_cli::run(NAME, quiet, args.get()),
        Cli::Files(args) => sandwire_cli::run(NAME, quiet, args.run()),
        Cli::Cat(args) => sandwire_cli::run(NAME, quiet, args.run()),
        Cli::Edit(args) => sandwire_cli::run(NAME, quiet, args.run()),
        Cli::Write(args) => sandwire_cli::run(NAME, quiet, args.run()),
        Cli::Grep(args) => sandwire_cli::run(NAME, quiet, args.run()),
        Cli::Find(args) => sandwire_cli::run(NAME, quiet, args.run()),
        Cli::Watch(args) => sandwire_cli::run(NAME, quiet, args.run()),
        Cli::Install(args) => sandwire_cli::run(NAME, quiet, args.run()),
        Cli::Top(args) => sandwire_cli::run(NAME, quiet, args.run()),
        #[cfg(target_os = "linux")]
        Cli::Serve(args) => sandwire_cli::run(NAME, LevelFilter::INFO, args.run()),
    }
}

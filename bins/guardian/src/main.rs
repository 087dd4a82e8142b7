//! `sandwire-guardian`: shells and jobs that outlive their clients.

mod adapter;
mod attach;
mod hooks;
mod input;
mod jobs;
mod kill;
mod manage;
mod output;
mod run;
mod send;
#[cfg(target_os = "linux")]
mod serve;
mod target;
mod wait;

use clap::Parser;
use tracing::level_filters::LevelFilter;

const NAME: &str = env!("CARGO_BIN_NAME");

/// Keeps shells and jobs alive through disconnects
#[derive(Parser)]
#[command(name = NAME, version)]
enum Cli {
    /// Run shell text in a session, print all its output, and exit with its status
    Run(run::Run),
    /// Print a job's output from its start, wait for its end or for a line, and exit with its status
    Wait(wait::Wait),
    /// List running and ended jobs, also of sessions that are gone
    Jobs(jobs::Jobs),
    /// Write to the stdin of the running command, or of a background job
    Send(send::Send),
    /// Join a session's terminal; Ctrl-\ leaves it running
    Attach(attach::Attach),
    /// Print the raw output of a session, or of one job
    Logs(output::Logs),
    /// Do to the running command, or to a job, what Ctrl-C does, and wait for its end
    Interrupt(kill::Interrupt),
    /// End a session and its processes, or one job; the log and the records stay
    Kill(kill::Kill),
    #[command(flatten)]
    Manage(manage::Manage),
    /// Start a workflow engine's job once, or find it again
    Adapter(adapter::Args),
    /// Gate what a coding agent may do, by a policy file
    #[command(subcommand)]
    Hooks(hooks::Hooks),
    /// Run the control process in the foreground; the other commands start it when they need it
    #[cfg(target_os = "linux")]
    Serve(serve::Serve),
    /// Hold one session, for control
    #[cfg(target_os = "linux")]
    #[command(hide = true)]
    Guard(serve::Guard),
}

fn main() {
    let quiet = LevelFilter::WARN;
    match sandwire_cli::parse() {
        Cli::Run(args) => sandwire_cli::run(NAME, quiet, args.run()),
        Cli::Wait(args) => sandwire_cli::run(NAME, quiet, args.run()),
        Cli::Jobs(args) => sandwire_cli::run(NAME, quiet, args.run()),
        Cli::Interrupt(args) => sandwire_cli::run(NAME, quiet, args.run()),
        Cli::Kill(args) => sandwire_cli::run(NAME, quiet, args.run()),
        Cli::Send(args) => sandwire_cli::run(NAME, quiet, args.run()),
        Cli::Attach(args) => sandwire_cli::run(NAME, quiet, args.run()),
        Cli::Logs(args) => sandwire_cli::run(NAME, quiet, args.run()),
        Cli::Adapter(args) => sandwire_cli::run(NAME, quiet, args.run()),
        Cli::Hooks(args) => sandwire_cli::run(NAME, quiet, args.run()),
        Cli::Manage(args) => sandwire_cli::run(NAME, quiet, args.run()),
        #[cfg(target_os = "linux")]
        Cli::Serve(args) => sandwire_cli::run(NAME, LevelFilter::INFO, args.run()),
        #[cfg(target_os = "linux")]
        Cli::Guard(args) => sandwire_cli::run(NAME, LevelFilter::INFO, args.run()),
    }
}

//! `sandwire-agent`: runs commands in a sandbox, from inside (`serve`) and from outside (the rest).

mod exec;
mod forward;
mod info;
#[cfg(target_os = "linux")]
mod init;
mod link;
mod ports;
mod reseed;
#[cfg(target_os = "linux")]
mod serve;
mod target;

use clap::Parser;
use tracing::level_filters::LevelFilter;

const NAME: &str = env!("CARGO_BIN_NAME");

/// Runs commands in a microVM, a container or an ssh host
#[derive(Parser)]
#[command(name = NAME, version)]
enum Cli {
    /// Run the commands that clients send; this is the end inside the sandbox
    #[cfg(target_os = "linux")]
    Serve(serve::Args),
    /// Run a command in the sandbox, with this process's stdio, and exit with its status
    #[command(visible_alias = "client")]
    Exec(exec::Args),
    /// Pass connections on between ports or Unix sockets here and in the sandbox, and print where they listen
    Forward(forward::Args),
    /// List the sockets that listen in the sandbox, or wait for a port
    Ports(ports::Args),
    /// Hold one link to the sandbox, and offer it to other clients on a Unix socket
    Link(link::Args),
    /// Print the agent's version and capabilities, once it is ready
    Info(info::Args),
    /// Give a virtual machine that was cloned from a snapshot randomness of its own
    Reseed(reseed::Args),
}

fn main() {
    #[cfg(target_os = "linux")]
    init::run_if_init();
    match sandwire_cli::parse() {
        #[cfg(target_os = "linux")]
        Cli::Serve(args) => sandwire_cli::run(NAME, LevelFilter::INFO, args.run()),
        Cli::Exec(args) => sandwire_cli::run(NAME, LevelFilter::WARN, args.run()),
        Cli::Forward(args) => sandwire_cli::run(NAME, LevelFilter::WARN, args.run()),
        Cli::Ports(args) => sandwire_cli::run(NAME, LevelFilter::WARN, args.run()),
        Cli::Link(args) => sandwire_cli::run(NAME, LevelFilter::INFO, args.run()),
        Cli::Info(args) => sandwire_cli::run(NAME, LevelFilter::WARN, args.run()),
        Cli::Reseed(args) => sandwire_cli::run(NAME, LevelFilter::WARN, args.run()),
    }
}

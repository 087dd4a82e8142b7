use std::io;

use futures::future::BoxFuture;
use sandwire_transport::Stream;

/// The binaries that `install` puts side by side.
pub const BINARIES: [&str; 3] = [AGENT.program, "sandwire-guardian", "sandwire-remote"];

pub(crate) const AGENT: FarEnd = FarEnd {
    program: "sandwire-agent",
    arguments: &["serve", "--listen", "stdio"],
    #[cfg(all(feature = "local", target_os = "linux"))]
    local: Local::InProcess(|stream| {
        _ = tokio::spawn(sandwire_exec::Server::new().serve_once(stream))
    }),
    #[cfg(not(all(feature = "local", target_os = "linux")))]
    local: Local::Spawn,
};

/// A server that speaks on its stdio, and is started for each connection.
#[derive(Debug, Clone, Copy)]
pub struct FarEnd<'a> {
    /// Its usual name.
    pub program: &'a str,
    /// Its arguments.
    pub arguments: &'a [&'a str],
    /// What stands for it at the address `local`.
    pub local: Local,
}

/// How a server is reached on this machine.
#[derive(Debug, Clone, Copy)]
pub enum Local {
    /// Its program is started.
    Spawn,
    /// This function serves the connection, unless a far-end binary has been named.
    InProcess(fn(Stream)),
    /// This function connects to a daemon. It gets the program that starts one.
    Daemon(fn(String) -> BoxFuture<'static, io::Result<Stream>>),
}

/// The program called `name` that lies beside `far_bin`, if that is one of sandwire's own.
pub(crate) fn beside(far_bin: &str, name: &str) -> Option<String> {
    let directory = BINARIES.iter().find_map(|binary| far_bin.strip_suffix(binary))?;
    let is_ours = BINARIES.contains(&name) && (directory.is_empty() || directory.ends_with('/'));
    is_ours.then(|| format!("{directory}{name}"))
}

//! Shells that outlive their clients, their links and their daemon: the client and the servers of
//! the session protocol.
//!
//! Clients talk to one *control* process a user, which owns no terminal. Each session lives in a
//! *guardian* process of its own. [`Client`] reconnects by itself, and loses nothing by it.
//!
//! ```no_run
//! use sandwire_connect::Connector;
//! use sandwire_session::{Client, Command};
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let client = Client::new(Connector::new("ssh:build@ci".parse()?));
//! client.output("main", &Command::new("cd project && export CC=clang")).await?;
//! let output = client.output("main", &Command::new("make test")).await?;
//! println!("{:?}: {}", output.end, String::from_utf8_lossy(&output.bytes));
//! # Ok(()) }
//! ```

#![forbid(unsafe_code)]

mod client;
mod line_ends;
mod link;
#[cfg(target_os = "linux")]
pub mod server;

pub use client::{
    Client, Command, Error, Follower, Keyboard, Output, Piece, connect_local, state_dir,
};
pub use line_ends::LineEnds;
pub use sandwire_session_proto as proto;
pub use sandwire_session_proto::stream::{End, Job, Size, Source, View};

/// 16 random hex digits: an epoch, an id or a key.
fn random_name() -> String {
    format!("{:016x}", random())
}

fn random() -> u64 {
    getrandom::u64().expect("the kernel has random bytes")
}

//! Runs commands in a sandbox: the client and the server of the exec protocol.
//!
//! A connection carries one command. The client, [`Command`], takes any [`Stream`] that reaches an
//! agent; `sandwire-connect` makes one from an address. The [`Server`] is for Linux.
//!
//! ```
//! use sandwire_exec::{Command, Server};
//! use sandwire_transport::Stream;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let (near, far) = Stream::pair()?;
//! tokio::spawn(Server::new().serve_once(far));
//!
//! let output = Command::new("echo").arg("hello").output(near).await?;
//! assert!(output.status.success());
//! assert_eq!(output.stdout, b"hello\n");
//! # Ok(()) }
//! ```
//!
//! [`Stream`]: sandwire_transport::Stream

#![forbid(unsafe_code)]

mod client;
#[cfg(target_os = "linux")]
mod server;
mod wire;

pub use client::{
    Child, Command, Control, Error, ExitStatus, Output, SILENCE, forward, info, reseed,
};
pub use sandwire_exec_proto::extension::{Capability, Hello, Signal, Size};
pub use sandwire_exec_proto::{Channel, DEFAULT_PORT, Reseed, StartFailure};
#[cfg(target_os = "linux")]
pub use server::Server;

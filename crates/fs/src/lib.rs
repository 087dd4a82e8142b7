//! Files in a sandbox: the client and the server of the file protocol, and copies of whole trees.
//!
//! A [`Client`] pipelines: each call is on its way as soon as it is made, so many can wait at once.
//!
//! ```no_run
//! use sandwire_connect::Connector;
//! use sandwire_fs::{Client, Copy};
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let client = Client::connect(&Connector::new("ssh:build@ci".parse()?)).await?;
//! client.put("project", "work/project", Copy::tree().gitignore()).await?;
//! let log = client.read_to_end("work/build.log", 1 << 20).await?;
//! # Ok(()) }
//! ```

#![forbid(unsafe_code)]

mod client;
mod copy;
mod error;
#[cfg(target_os = "linux")]
mod server;
mod tree;

pub use client::Client;
pub use copy::{Change, Copy, Event, Report};
pub use error::Error;
pub use sandwire_fs_proto as proto;
#[cfg(target_os = "linux")]
pub use server::Server;

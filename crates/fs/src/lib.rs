#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod client;
mod copy;
mod error;
#[cfg(all(feature = "server", target_os = "linux"))]
mod server;
mod tree;

pub use client::Client;
pub use copy::{Change, CopyOptions, Event, Report};
pub use error::Error;
pub use sandwire_fs_proto as proto;
#[cfg(all(feature = "server", target_os = "linux"))]
pub use server::Server;
pub use tokio_util::sync::CancellationToken;

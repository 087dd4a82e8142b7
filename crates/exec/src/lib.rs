#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod client;
mod link;
#[cfg(target_os = "linux")]
mod server;
mod wire;

pub use client::{Child, Command, Control, Error, ExitStatus, Output, forward, info, reseed};
pub use link::Link;
pub use sandwire_exec_proto::extension::{Capability, Hello, Signal, Size};
pub use sandwire_exec_proto::{Channel, DEFAULT_PORT, Reseed, StartFailure};
#[cfg(target_os = "linux")]
pub use server::Server;

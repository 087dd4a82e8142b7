#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod client;
mod link;
#[cfg(all(feature = "server", target_os = "linux"))]
mod server;
mod wire;

pub use client::{
    Accepted, Child, Command, Control, Error, ExitStatus, Listening, Output, PartialOutput,
    forward, info, ports, reseed, wait_for_port,
};
pub use link::Link;
pub use sandwire_exec_proto as proto;
pub use sandwire_exec_proto::extension::{
    Capability, Hello, ListeningSocket, Protocol, Signal, Size, Usage,
};
pub use sandwire_exec_proto::{Channel, DEFAULT_PORT, Reseed, StartFailure};
#[cfg(all(feature = "server", target_os = "linux"))]
pub use sandwire_machine::Machine;
#[cfg(all(feature = "server", target_os = "linux"))]
pub use server::Server;

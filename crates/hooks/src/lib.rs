#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod access;
mod daemon;
mod gate;
mod handler;
pub mod install;
mod policy;
mod shell;

pub use daemon::Daemon;
pub use gate::Gate;
pub use handler::{Fail, Failure, Handler, HandlerError};
pub use policy::{
    AuditRecord, DirEntry, FarDisk, Finding, Mismatch, Policy, PolicyError, PolicyFile, Trial,
    sample_event,
};
pub use sandwire_hooks_proto as proto;

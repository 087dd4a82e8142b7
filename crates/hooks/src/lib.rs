#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod access;
mod daemon;
mod handler;
pub mod install;
mod policy;
mod shell;

pub use daemon::Daemon;
pub use handler::{Fail, Failure, Handler, HandlerError};
pub use policy::{
    AuditRecord, Finding, Mismatch, Policy, PolicyError, PolicyFile, Trial, sample_event,
};
pub use sandwire_hooks_proto as proto;

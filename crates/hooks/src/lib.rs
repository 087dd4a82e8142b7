#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod daemon;
mod handler;
pub mod install;
mod policy;

pub use daemon::Daemon;
pub use handler::{Fail, Failure, Handler, HandlerError};
pub use policy::{Finding, Policy, PolicyError};
pub use sandwire_hooks_proto as proto;

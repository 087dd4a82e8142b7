#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod caller;
mod error;
mod invocation;
mod jobs;
mod reports;

pub use caller::{Adapter, Running};
pub use error::Error;
pub use jobs::{Jobs, Refusal};
pub use sandwire_adapter_proto as proto;

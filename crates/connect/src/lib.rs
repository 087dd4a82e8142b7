#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod address;
mod backoff;
mod connector;
mod error;
mod tunnel;

pub use address::{Address, AddressError};
pub use backoff::Backoff;
pub use connector::{Connector, FarEnd};
pub use error::Error;

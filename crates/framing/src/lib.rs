#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

#[cfg(feature = "base64")]
pub mod base64;
#[cfg(feature = "json")]
pub mod json;
mod lines;
mod prefixed;

pub use lines::{LineTooLong, Lines};
pub use prefixed::{FrameTooLong, Prefixed};

#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

#[cfg(feature = "base64")]
pub mod base64;
#[cfg(feature = "json")]
pub mod json;
mod lines;
mod prefixed;
#[doc(hidden)]
pub mod text;

pub use lines::{LineTooLong, Lines};
pub use prefixed::{FrameTooLong, Prefixed};

/// The type of a hidden field in a wire struct that may gain more. Unlike `#[non_exhaustive]`, it lets
/// other crates build the struct, with `..Default::default()`. Match on such a struct with `..`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct NonExhaustive(());

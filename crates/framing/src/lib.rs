//! The pieces that sandwire's wire formats share: cutting a byte stream into bounded frames, and
//! writing JSON the way Go does. Nothing here does I/O.

#![forbid(unsafe_code)]

#[cfg(feature = "base64")]
pub mod base64;
#[cfg(feature = "json")]
pub mod json;
mod lines;
mod prefixed;

pub use lines::{LineTooLong, Lines};
pub use prefixed::{FrameTooLong, Prefixed};

//! The pieces that sandwire's wire formats share: cutting a byte stream into bounded frames, and
//! writing JSON the way Go does. Nothing here does I/O.

#![forbid(unsafe_code)]

pub mod json;
mod lines;

pub use lines::{LineTooLong, Lines};

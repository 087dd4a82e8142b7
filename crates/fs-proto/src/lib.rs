#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

#[macro_use]
mod field;

mod codec;
mod content;
mod extension;
mod message;
pub mod name;
mod record;
mod search;

#[cfg(feature = "codec")]
pub use codec::Codec;
pub use codec::{DecodeError, Message, split};
pub use content::*;
pub use extension::*;
pub use message::{Op, Reply, Request, Status};
pub use record::*;
pub use sandwire_framing::FrameTooLong;
pub use search::*;

/// What a Hello gives as `protocol`.
pub const PROTOCOL: u32 = 3;

/// The longest body.
pub const MAX_BODY_BYTES: u32 = 40 << 20;

/// A server shortens a longer Read.
pub const MAX_READ_BYTES: u32 = 4 << 20;

/// A server refuses a longer Write or Append.
pub const MAX_WRITE_BYTES: usize = 32 << 20;

/// A server shortens a longer page of a List.
pub const MAX_LIST_ENTRIES: u32 = 5000;

/// A server lowers a larger `top`.
pub const MAX_TOP: u32 = 500;

/// The path of a Realpath that asks for sandwire's extension. No file has this name, so any other
/// server answers Invalid and carries on. sandwire's answers with this same path.
pub const PROBE: &str = "\0sandwire/2";

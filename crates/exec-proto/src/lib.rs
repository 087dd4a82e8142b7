#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod codec;
mod data;
pub mod extension;
mod failure;
mod frame;
mod raw;

pub use codec::{DecodeError, Decoder, EncodeError, Encoder};
pub use data::Channel;
pub use failure::{Failure, StartFailure};
pub use frame::{Exec, Frame, FrameType, Reseed};
pub use raw::RawFrame;

/// The longest line that a decoder takes, its newline included.
pub const MAX_LINE_BYTES: usize = 8 << 20;

/// The most payload that upstream puts in one frame. Decoders take whatever fits a line.
pub const CHUNK_BYTES: usize = 32 << 10;

/// The vsock port on which an agent usually listens.
pub const DEFAULT_PORT: u32 = 1024;

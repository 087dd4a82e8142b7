//! The exec protocol: one command a connection, its stdio as newline-delimited JSON.
//! Byte-compatible with cocoon-agent 0.2.0.
//!
//! This crate turns bytes into [`Frame`]s and back, and knows no socket, process or clock.
//! [`Encoder`] and [`Decoder`] work on buffers; with the `codec` feature they are also
//! `tokio_util` codecs.
//!
//! ```
//! use bytes::BytesMut;
//! use sandwire_exec_proto::{Decoder, Encoder, Frame};
//!
//! let mut wire = BytesMut::new();
//! Encoder::new().encode(&Frame::Stdout("hi\n".into()), &mut wire)?;
//! assert_eq!(wire, "{\"type\":\"stdout\",\"data\":\"aGkK\"}\n");
//! assert_eq!(Decoder::new().decode(&mut wire)?, Some(Frame::Stdout("hi\n".into())));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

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

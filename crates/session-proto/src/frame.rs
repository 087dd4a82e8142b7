//! Four bytes of big-endian length, and that many bytes of JSON or of a
//! [`Packet`](crate::follow::Packet).

use std::io;

use bytes::{BufMut, Bytes, BytesMut};
use sandwire_framing::{FrameTooLong, Prefixed};
use serde::Serialize;

use crate::stream::Chunk;
use crate::{Response, call};

/// The longest body, in either direction.
pub const MAX_BYTES: u32 = 8 << 20;

pub(crate) const FRAMING: Prefixed = Prefixed::new(MAX_BYTES);

/// Why a frame cannot be read or written.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It is over [`MAX_BYTES`].
    #[error(transparent)]
    TooLong(#[from] FrameTooLong),
    /// It has no body.
    #[error("a frame is empty")]
    Empty,
    /// Its body is no envelope.
    #[error("bad envelope: {0}")]
    Envelope(#[from] serde_json::Error),
    /// It came within a stream, and is no packet.
    #[error("a frame of a stream is no packet")]
    NoPacket,
    /// The transport failed.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Takes the next body off `input`. `None` asks for more bytes.
pub fn split(input: &mut BytesMut) -> Result<Option<BytesMut>, Error> {
    match FRAMING.split(input)? {
        Some(body) if body.is_empty() => Err(Error::Empty),
        body => Ok(body),
    }
}

/// Appends a [`Request`](crate::Request) or a [`Response`].
pub fn write(envelope: &impl Serialize, output: &mut BytesMut) -> Result<(), Error> {
    FRAMING.write(output, |body| Ok(serde_json::to_writer(body.writer(), envelope)?))
}

/// Appends the response that carries `chunk`, as [`write()`] would. Its data does not pass through the
/// JSON writer, which would take several times as long.
pub fn write_chunk(id: u64, chunk: &Chunk, output: &mut BytesMut) -> Result<(), Error> {
    const OPENING: &str = r#""data":""#;
    let hollow = Chunk { data: Bytes::new(), ..chunk.clone() };
    let text = serde_json::to_string(&Response::new::<call::Read>(id, Ok(&hollow)))?;
    // Keys are sorted, so no text comes before it.
    let (head, tail) = text.split_once(OPENING).expect("a chunk always has its data");
    FRAMING.write(output, |body| {
        body.extend([head.as_bytes(), OPENING.as_bytes()].concat());
        sandwire_framing::base64::encode(&chunk.data, body);
        body.extend_from_slice(tail.as_bytes());
        Ok(())
    })
}

/// Appends a body that is already JSON, as a relay does.
pub fn write_body(body: &[u8], output: &mut BytesMut) -> Result<(), Error> {
    FRAMING.write(output, |output| {
        output.extend_from_slice(body);
        Ok(())
    })
}

/// A `tokio_util` codec that reads bodies and writes envelopes.
#[cfg(feature = "codec")]
#[derive(Debug, Clone, Copy, Default)]
pub struct Codec;

#[cfg(feature = "codec")]
impl tokio_util::codec::Decoder for Codec {
    type Item = BytesMut;
    type Error = Error;

    fn decode(&mut self, input: &mut BytesMut) -> Result<Option<BytesMut>, Error> {
        split(input)
    }
}

#[cfg(feature = "codec")]
impl<T: Serialize> tokio_util::codec::Encoder<T> for Codec {
    type Error = Error;

    fn encode(&mut self, envelope: T, output: &mut BytesMut) -> Result<(), Error> {
        write(&envelope, output)
    }
}

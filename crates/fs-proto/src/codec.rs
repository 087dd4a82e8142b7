use bytes::{BufMut, Bytes, BytesMut};
use sandwire_framing::{FrameTooLong, Prefixed};

use crate::MAX_BODY_BYTES;
use crate::field::{Field, Input, Output};

const FRAMING: Prefixed = Prefixed::new(MAX_BODY_BYTES);

/// Takes the next body off `input`. `None` asks for more bytes. After an error the stream is broken.
pub fn split(input: &mut BytesMut) -> Result<Option<Bytes>, FrameTooLong> {
    Ok(FRAMING.split(input)?.map(BytesMut::freeze))
}

/// Why a body is no message.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    /// It ends inside a field.
    #[error("a message ends inside a field")]
    Short,
    /// Bytes follow its last field.
    #[error("a message goes on after its last field")]
    Trailing,
    /// A string is not UTF-8.
    #[error("a string is not UTF-8")]
    NotUtf8,
    /// A list claims more items than the body could hold.
    #[error("a list cannot have {0} items")]
    Count(u32),
    /// Its op or status is unknown.
    #[error("unknown op or status {code}")]
    Unknown {
        /// The message's id, with which a server can still answer.
        id: u32,
        /// The op or status.
        code: u8,
    },
}

/// A [`Request`](crate::Request) or a [`Reply`](crate::Reply).
pub trait Message: Sized {
    #[doc(hidden)]
    fn put(&self, output: &mut Output);

    #[doc(hidden)]
    fn take(id: u32, input: &mut Input) -> Result<Self, DecodeError>;

    /// Reads a body from [`split`], and gives its id too.
    fn decode(body: Bytes) -> Result<(u32, Self), DecodeError> {
        let mut input = Input { body_len: body.len(), rest: body };
        let id = u32::take(&mut input)?;
        let message = Self::take(id, &mut input)?;
        if input.rest.is_empty() { Ok((id, message)) } else { Err(DecodeError::Trailing) }
    }

    /// Appends the whole frame. On failure `output` stays as it was.
    fn encode(&self, id: u32, output: &mut BytesMut) -> Result<(), FrameTooLong> {
        let payload = self.encode_head(id, output)?;
        output.put_slice(&payload);
        Ok(())
    }

    /// Appends the frame up to its payload, and returns that for the caller to send without a copy.
    fn encode_head(&self, id: u32, output: &mut BytesMut) -> Result<Bytes, FrameTooLong> {
        let mut payload = Bytes::new();
        FRAMING.write_head(output, |head| {
            let mut output = Output { head, payload: Bytes::new() };
            id.put(&mut output);
            self.put(&mut output);
            payload = output.payload;
            Ok::<_, FrameTooLong>(payload.len())
        })?;
        Ok(payload)
    }
}

/// A `tokio_util` codec that reads messages of type `M` and writes either kind, each with its id.
#[cfg(feature = "codec")]
#[derive(Debug)]
pub struct Codec<M>(std::marker::PhantomData<fn() -> M>);

#[cfg(feature = "codec")]
mod with_tokio {
    use std::io::{Error, ErrorKind};

    use super::{BytesMut, Codec, Message, split};

    fn invalid(cause: impl std::error::Error + Send + Sync + 'static) -> Error {
        Error::new(ErrorKind::InvalidData, cause)
    }

    impl<M> Default for Codec<M> {
        fn default() -> Self {
            Self(std::marker::PhantomData)
        }
    }

    impl<M: Message> tokio_util::codec::Decoder for Codec<M> {
        type Item = (u32, M);
        type Error = Error;

        fn decode(&mut self, input: &mut BytesMut) -> Result<Option<(u32, M)>, Error> {
            split(input).map_err(invalid)?.map(M::decode).transpose().map_err(invalid)
        }
    }

    impl<M, N: Message> tokio_util::codec::Encoder<(u32, N)> for Codec<M> {
        type Error = Error;

        fn encode(&mut self, (id, message): (u32, N), output: &mut BytesMut) -> Result<(), Error> {
            message.encode(id, output).map_err(invalid)
        }
    }
}

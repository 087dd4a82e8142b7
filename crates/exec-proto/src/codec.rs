use std::io;

use bytes::BytesMut;
use sandwire_framing::{LineTooLong, Lines};
use zeroize::Zeroize;

use crate::{CHUNK_BYTES, Channel, Frame, MAX_LINE_BYTES, RawFrame, data};

/// Writes one direction of a session, and nothing after its terminal frame.
#[derive(Debug, Default)]
pub struct Encoder {
    ended: bool,
}

/// Why a frame was not written.
#[derive(Debug, thiserror::Error)]
pub enum EncodeError {
    /// An `exit` or `error` frame has ended the session.
    #[error("terminal frame already sent")]
    AfterTerminal,
    /// The transport failed.
    #[error("write frame: {0}")]
    Io(#[from] io::Error),
}

impl Encoder {
    /// An encoder for a new session.
    pub fn new() -> Self {
        Self::default()
    }

    /// Appends `frame` to `output` as one line.
    pub fn encode(&mut self, frame: &Frame, output: &mut BytesMut) -> Result<(), EncodeError> {
        self.check_open()?;
        match frame {
            Frame::Stdin(bytes) if !bytes.is_empty() => data::write(Channel::Stdin, bytes, output),
            Frame::Stdout(bytes) if !bytes.is_empty() => {
                data::write(Channel::Stdout, bytes, output)
            }
            Frame::Stderr(bytes) if !bytes.is_empty() => {
                data::write(Channel::Stderr, bytes, output)
            }
            other => {
                RawFrame::from(other.clone()).write(output)?;
                self.ended = other.is_terminal();
            }
        }
        Ok(())
    }

    /// Appends `payload`, of any length, as frames of at most [`CHUNK_BYTES`].
    pub fn encode_data(
        &mut self,
        channel: Channel,
        payload: &[u8],
        output: &mut BytesMut,
    ) -> Result<(), EncodeError> {
        self.check_open()?;
        for chunk in payload.chunks(CHUNK_BYTES) {
            data::write(channel, chunk, output);
        }
        Ok(())
    }

    fn check_open(&self) -> Result<(), EncodeError> {
        if self.ended { Err(EncodeError::AfterTerminal) } else { Ok(()) }
    }
}

/// Reads one direction of a session, in lines of at most [`MAX_LINE_BYTES`].
#[derive(Debug)]
pub struct Decoder {
    lines: Lines,
    /// Payloads are cut from this buffer, which is used again once they are dropped.
    scratch: BytesMut,
    /// What is left of a raw payload.
    raw: Option<(Channel, usize)>,
}

/// Why a stream cannot be read any further.
#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    /// A line is no frame.
    #[error("decode frame: {cause}")]
    Malformed {
        /// What the JSON parser found.
        cause: serde_json::Error,
        /// How the line begins.
        excerpt: String,
    },
    /// A line is over the limit.
    #[error("read frame: {0}")]
    TooLong(#[from] LineTooLong),
    /// The transport failed.
    #[error("read frame: {0}")]
    Io(#[from] io::Error),
}

impl DecodeError {
    pub(crate) fn malformed(cause: serde_json::Error, line: &[u8]) -> Self {
        const EXCERPT_BYTES: usize = 80;
        let excerpt = String::from_utf8_lossy(&line[..line.len().min(EXCERPT_BYTES)]).into_owned();
        Self::Malformed { cause, excerpt }
    }
}

impl Default for Decoder {
    fn default() -> Self {
        Self { lines: Lines::new(MAX_LINE_BYTES), scratch: BytesMut::new(), raw: None }
    }
}

impl Decoder {
    /// A decoder for a new session.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes the next frame off `input`. `None` asks for more bytes.
    pub fn decode(&mut self, input: &mut BytesMut) -> Result<Option<Frame>, DecodeError> {
        if let Some((channel, remaining)) = self.raw {
            let payload = input.split_to(remaining.min(input.len())).freeze();
            self.skip_raw(payload.len());
            return Ok((!payload.is_empty()).then(|| Frame::data(channel, payload)));
        }
        self.lines.split(input)?.map(|line| self.parse(line)).transpose()
    }

    /// Like [`decode`](Self::decode) once the stream has ended: the last line needs no newline.
    pub fn decode_eof(&mut self, input: &mut BytesMut) -> Result<Option<Frame>, DecodeError> {
        match self.raw {
            Some(_) if input.is_empty() => {
                Err(io::Error::from(io::ErrorKind::UnexpectedEof).into())
            }
            Some(_) => self.decode(input),
            None => self.lines.split_last(input)?.map(|line| self.parse(line)).transpose(),
        }
    }

    /// How much of a raw payload comes next, for a caller that moves it by other means.
    pub fn raw_remaining(&self) -> Option<(Channel, usize)> {
        self.raw
    }

    /// The caller has itself taken `len` bytes of a raw payload off the stream.
    pub fn skip_raw(&mut self, len: usize) {
        self.raw = self
            .raw
            .filter(|&(_, remaining)| remaining > len)
            .map(|(channel, remaining)| (channel, remaining - len));
    }

    /// Frees the payload buffer, for those who keep many idle connections.
    pub fn shrink(&mut self) {
        self.scratch = BytesMut::new();
    }

    fn parse(&mut self, mut line: BytesMut) -> Result<Frame, DecodeError> {
        if let Some((channel, payload)) = data::parse(&line, &mut self.scratch) {
            return Ok(Frame::data(channel, payload));
        }
        let frame = Frame::from(RawFrame::parse(&line)?);
        match frame {
            Frame::Reseed(_) => line.zeroize(),
            Frame::Raw { channel, len: len @ 1.. } => self.raw = Some((channel, len as usize)),
            _ => {}
        }
        Ok(frame)
    }
}

#[cfg(feature = "codec")]
impl tokio_util::codec::Encoder<Frame> for Encoder {
    type Error = EncodeError;

    fn encode(&mut self, frame: Frame, output: &mut BytesMut) -> Result<(), EncodeError> {
        Self::encode(self, &frame, output)
    }
}

#[cfg(feature = "codec")]
impl tokio_util::codec::Decoder for Decoder {
    type Item = Frame;
    type Error = DecodeError;

    fn decode(&mut self, input: &mut BytesMut) -> Result<Option<Frame>, DecodeError> {
        Self::decode(self, input)
    }

    fn decode_eof(&mut self, input: &mut BytesMut) -> Result<Option<Frame>, DecodeError> {
        Self::decode_eof(self, input)
    }
}

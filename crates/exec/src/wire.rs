//! Frames over the halves of a stream, for both ends.

use std::future::poll_fn;

use sandwire_exec_proto::{Channel, DecodeError, Decoder, EncodeError, Encoder, Frame};
use sandwire_transport::{Buffer, Hangup, Reader, Stream, Writer};

pub(crate) fn split(stream: Stream) -> (Incoming, Outgoing, Hangup) {
    let (reader, writer, hangup) = stream.split();
    let incoming = Incoming { reader, buffer: Buffer::default(), decoder: Decoder::new() };
    (incoming, Outgoing { writer, buffer: Buffer::default(), encoder: Encoder::new() }, hangup)
}

pub(crate) struct Incoming {
    reader: Reader,
    buffer: Buffer,
    decoder: Decoder,
}

impl Incoming {
    /// The next frame, or `None` at the end of the stream. Dropping the future loses nothing.
    pub(crate) async fn next(&mut self) -> Result<Option<Frame>, DecodeError> {
        loop {
            if !self.buffer.is_empty()
                && let Some(frame) = self.decoder.decode(&mut self.buffer)?
            {
                return Ok(Some(frame));
            }
            if self.fill().await? == 0 {
                let last = self.decoder.decode_eof(&mut self.buffer);
                self.buffer.clear();
                return last;
            }
        }
    }

    /// Reads to the end of the stream and keeps nothing.
    pub(crate) async fn discard(&mut self) {
        self.buffer.clear();
        while let Ok(1..) = self.fill().await {
            self.buffer.clear();
        }
    }

    async fn fill(&mut self) -> std::io::Result<usize> {
        poll_fn(|cx| {
            let read = self.buffer.poll_fill(cx, &mut self.reader);
            if read.is_pending() && self.buffer.is_empty() {
                self.decoder.shrink();
            }
            read
        })
        .await
    }
}

/// A send that is dropped midway leaves its rest queued, so lines are never torn.
pub(crate) struct Outgoing {
    writer: Writer,
    buffer: Buffer,
    encoder: Encoder,
}

impl Outgoing {
    /// Adds `frame` to the next write, and says how many bytes now wait.
    pub(crate) fn queue(&mut self, frame: &Frame) -> Result<usize, EncodeError> {
        self.encoder.encode(frame, &mut self.buffer)?;
        Ok(self.buffer.len())
    }

    /// Adds the bytes of `payload` to the next write, and empties it.
    pub(crate) fn queue_data(
        &mut self,
        on: Channel,
        payload: &mut Buffer,
    ) -> Result<(), EncodeError> {
        self.encoder.encode_data(on, payload, &mut self.buffer)?;
        payload.clear();
        Ok(())
    }

    pub(crate) async fn send(&mut self, frame: &Frame) -> Result<(), EncodeError> {
        self.queue(frame)?;
        self.flush().await
    }

    pub(crate) async fn flush(&mut self) -> Result<(), EncodeError> {
        Ok(self.buffer.drain(&mut self.writer).await?)
    }
}

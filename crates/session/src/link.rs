//! Frames over a stream, for all three ends.

use std::io;
use std::time::Duration;

use bytes::BytesMut;
use sandwire_session_proto::frame;
use sandwire_transport::{Buffer, Stream, silent, unless_silent};
use serde::Serialize;

pub(crate) struct Link {
    stream: Stream,
    input: Buffer,
    output: Buffer,
}

impl Link {
    pub(crate) fn new(stream: Stream) -> Self {
        Self { stream, input: Buffer::default(), output: Buffer::default() }
    }

    pub(crate) fn queue(&mut self, envelope: &impl Serialize) -> Result<(), frame::Error> {
        frame::write(envelope, &mut self.output)
    }

    /// For the writers of special frames.
    #[cfg(target_os = "linux")]
    pub(crate) fn queued(&mut self) -> &mut BytesMut {
        &mut self.output
    }

    /// Writes what is queued. It fails if no byte goes out for `silence`.
    pub(crate) async fn flush(&mut self, silence: Duration) -> io::Result<()> {
        loop {
            let before = self.output.len();
            match tokio::time::timeout(silence, self.output.drain(&mut self.stream)).await {
                Ok(flushed) => return flushed,
                Err(_) if self.output.len() == before => return Err(silent(silence)),
                Err(_) => {}
            }
        }
    }

    /// The next body, or `None` at the end of the stream. It fails if no byte comes for `silence`.
    pub(crate) async fn receive(
        &mut self,
        silence: Duration,
    ) -> Result<Option<BytesMut>, frame::Error> {
        loop {
            if !self.input.is_empty()
                && let Some(body) = frame::split(&mut self.input)?
            {
                if self.input.is_empty() {
                    self.input.clear();
                }
                return Ok(Some(body));
            }
            if unless_silent(silence, self.input.fill(&mut self.stream)).await? == 0 {
                return Ok(None);
            }
        }
    }

    /// What has come and is no frame.
    pub(crate) fn unread(&self) -> &[u8] {
        &self.input
    }
}

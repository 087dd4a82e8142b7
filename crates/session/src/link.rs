//! Frames over a stream, for all three ends.

use std::io;
use std::time::Duration;

use bytes::{Buf, Bytes, BytesMut};
use futures::FutureExt;
use sandwire_session_proto::follow::{Event, Packet};
use sandwire_session_proto::frame;
use sandwire_transport::{Buffer, Reader, Stream, Writer, silent, unless_silent};
use serde::Serialize;
use tokio::io::AsyncWriteExt;

/// For a wait without a limit.
pub(crate) const FOREVER: Duration = Duration::MAX;

/// Data of this size is worth a system call to spare a copy.
pub(crate) const LARGE_BYTES: usize = 32 << 10;

/// The halves can be used at the same time, and no future of theirs loses anything when dropped.
pub(crate) struct Link {
    pub(crate) incoming: Incoming,
    pub(crate) outgoing: Outgoing,
}

pub(crate) struct Incoming {
    pub(crate) reader: Reader,
    pub(crate) buffer: Buffer,
    /// So much of a frame that a relay has begun to pass on is still to be read.
    pub(crate) rest_of_frame: usize,
}

pub(crate) struct Outgoing {
    pub(crate) writer: Writer,
    buffer: Buffer,
    /// The data of the last packet, which follows the buffer without having been copied there.
    payload: Bytes,
}

/// How much data the next packet of a stream may carry. It begins small, so that even a link which
/// drops after a few kilobytes carries some packets whole.
pub(crate) struct PacketSize(usize);

impl Default for PacketSize {
    fn default() -> Self {
        Self(512)
    }
}

impl PacketSize {
    const LARGEST: usize = 256 << 10;

    pub(crate) fn get(&self) -> usize {
        self.0
    }

    /// A packet with `len` bytes has been queued.
    pub(crate) fn grow(&mut self, len: usize) {
        self.0 = Self::LARGEST.min(self.0 + len);
    }
}

impl Link {
    pub(crate) fn new(stream: Stream) -> Self {
        let (reader, writer, _) = stream.split();
        Self {
            incoming: Incoming { reader, buffer: Buffer::default(), rest_of_frame: 0 },
            outgoing: Outgoing { writer, buffer: Buffer::default(), payload: Bytes::new() },
        }
    }

    /// For a link at rest. A daemon sends nothing unasked, so anything to read is the end.
    pub(crate) fn is_alive(&mut self) -> bool {
        self.incoming.receive(FOREVER).now_or_never().is_none()
    }
}

impl Incoming {
    /// The next body, or `None` at the end of the stream. It fails if no byte comes for `silence`.
    pub(crate) async fn receive(
        &mut self,
        silence: Duration,
    ) -> Result<Option<Bytes>, frame::Error> {
        loop {
            if let Some(body) = self.buffered()? {
                return Ok(Some(body));
            }
            if unless_silent(silence, self.buffer.fill(&mut self.reader)).await? == 0 {
                return Ok(None);
            }
        }
    }

    /// The next body, if all of it has been read already.
    fn buffered(&mut self) -> Result<Option<Bytes>, frame::Error> {
        if self.buffer.is_empty() {
            return Ok(None);
        }
        let skipped = self.rest_of_frame.min(self.buffer.len());
        self.buffer.advance(skipped);
        self.rest_of_frame -= skipped;
        let body = match frame::split(&mut self.buffer)? {
            Some(body) if body.len() >= LARGE_BYTES => return Ok(Some(body.freeze())),
            // A body that shared the buffer would keep it out of the pool.
            body => body.map(|body| Bytes::copy_from_slice(&body)),
        };
        if self.buffer.is_empty() {
            self.buffer.clear();
        }
        Ok(body)
    }

    /// What has come and is no frame.
    pub(crate) fn unread(&self) -> &[u8] {
        &self.buffer
    }
}

impl Outgoing {
    pub(crate) fn queue(&mut self, envelope: &impl Serialize) -> Result<(), frame::Error> {
        frame::write(envelope, self.queued())
    }

    pub(crate) fn queue_packet(&mut self, packet: &Packet) {
        let head = packet.write_head(self.queued());
        self.payload = head.expect("our packets are far smaller than a frame may be");
        if self.payload.len() < LARGE_BYTES {
            self.queued();
        }
    }

    pub(crate) fn queue_event(&mut self, event: Event) {
        self.queue_packet(&Packet::Event(event));
    }

    /// All that is queued, to which more can be added.
    pub(crate) fn queued(&mut self) -> &mut BytesMut {
        self.buffer.extend_from_slice(&std::mem::take(&mut self.payload));
        &mut self.buffer
    }

    /// Whether all that was queued has been written.
    pub(crate) fn is_flushed(&self) -> bool {
        self.len() == 0
    }

    fn len(&self) -> usize {
        self.buffer.len() + self.payload.len()
    }

    /// Writes what is queued. It fails if no byte goes out for `silence`.
    pub(crate) async fn flush(&mut self, silence: Duration) -> io::Result<()> {
        loop {
            let before = self.len();
            match tokio::time::timeout(silence, self.write_all()).await {
                Ok(flushed) => return flushed,
                Err(_) if self.len() == before => return Err(silent(silence)),
                Err(_) => {}
            }
        }
    }

    async fn write_all(&mut self) -> io::Result<()> {
        self.buffer.drain(&mut self.writer).await?;
        self.writer.write_all_buf(&mut self.payload).await?;
        self.payload = Bytes::new();
        self.writer.flush().await
    }
}

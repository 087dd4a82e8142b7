//! Frames over a stream, for all three ends.

use std::io;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use futures::FutureExt;
use sandwire_session_proto::follow::{Event, Packet};
use sandwire_session_proto::frame;
use sandwire_transport::{Buffer, Reader, Stream, Writer, silent, unless_silent};
use serde::Serialize;

/// For a wait without a limit.
pub(crate) const FOREVER: Duration = Duration::MAX;

/// The halves can be used at the same time, and no future of theirs loses anything when dropped.
pub(crate) struct Link {
    pub(crate) incoming: Incoming,
    pub(crate) outgoing: Outgoing,
}

pub(crate) struct Incoming {
    reader: Reader,
    buffer: Buffer,
}

pub(crate) struct Outgoing {
    writer: Writer,
    buffer: Buffer,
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
    const LARGEST: usize = 128 << 10;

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
            incoming: Incoming { reader, buffer: Buffer::default() },
            outgoing: Outgoing { writer, buffer: Buffer::default() },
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
    pub(crate) fn buffered(&mut self) -> Result<Option<Bytes>, frame::Error> {
        if self.buffer.is_empty() {
            return Ok(None);
        }
        // A copy, because a body that shared the buffer would keep it out of the pool.
        let body = frame::split(&mut self.buffer)?.map(|body| Bytes::copy_from_slice(&body));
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
        frame::write(envelope, &mut self.buffer)
    }

    pub(crate) fn queue_packet(&mut self, packet: &Packet) {
        packet.write(&mut self.buffer).expect("our packets are far smaller than a frame may be");
    }

    pub(crate) fn queue_event(&mut self, event: Event) {
        self.queue_packet(&Packet::Event(event));
    }

    /// For the writers of special frames.
    #[cfg(target_os = "linux")]
    pub(crate) fn queued(&mut self) -> &mut BytesMut {
        &mut self.buffer
    }

    /// Whether all that was queued has been written.
    pub(crate) fn is_flushed(&self) -> bool {
        self.buffer.is_empty()
    }

    /// Writes what is queued. It fails if no byte goes out for `silence`.
    pub(crate) async fn flush(&mut self, silence: Duration) -> io::Result<()> {
        loop {
            let before = self.buffer.len();
            match tokio::time::timeout(silence, self.buffer.drain(&mut self.writer)).await {
                Ok(flushed) => return flushed,
                Err(_) if self.buffer.len() == before => return Err(silent(silence)),
                Err(_) => {}
            }
        }
    }
}

//! Passing a stream's packets on. The data of a large one stays in the kernel.

use std::io;

use bytes::Buf;
use sandwire_session_proto::follow::Packet;
use sandwire_session_proto::frame;
use sandwire_transport::Parcel;
use tokio::io::AsyncReadExt;

use crate::link::{FOREVER, Incoming, LARGE_BYTES, Outgoing};

/// After a large packet another is likely, so little more than its header is read.
const HEADER_READ_BYTES: u64 = 64;

/// One direction of a stream.
#[derive(Default)]
pub(super) struct Relay(Parcel);

impl Relay {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns once it has queued a close. If it is dropped before, `to` may have got part of a frame.
    pub(super) async fn pass(
        &mut self,
        from: &mut Incoming,
        to: &mut Outgoing,
    ) -> Result<(), frame::Error> {
        let mut most = u64::MAX;
        loop {
            let header = from.buffer.split_first_chunk().filter(|(_, body)| !body.is_empty());
            let Some((len, body)) = header.map(|(len, body)| (u32::from_be_bytes(*len), body))
            else {
                to.flush(FOREVER).await?;
                ensure_open(from.buffer.fill(&mut (&mut from.reader).take(most)).await?)?;
                continue;
            };
            if !Packet::is_packet(body) || len == 0 || len > frame::MAX_BYTES {
                return Err(frame::Error::NoPacket);
            }
            let is_close = Packet::is_close(body);
            let whole = size_of::<u32>() + len as usize;
            let buffered = whole.min(from.buffer.len());
            to.queued().extend_from_slice(&from.buffer[..buffered]);
            from.buffer.advance(buffered);
            from.rest_of_frame = whole - buffered;
            while from.rest_of_frame > 0 {
                to.flush(FOREVER).await?;
                from.rest_of_frame -=
                    ensure_open(self.0.fill(&mut from.reader, from.rest_of_frame).await?)?;
                self.0.drain(&mut to.writer).await?;
            }
            if is_close {
                return Ok(());
            }
            most = if whole >= LARGE_BYTES { HEADER_READ_BYTES } else { u64::MAX };
        }
    }
}

fn ensure_open(len: usize) -> io::Result<usize> {
    if len == 0 { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(len) }
}

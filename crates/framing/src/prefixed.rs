use bytes::{Buf, BufMut, BytesMut};

const HEADER_BYTES: usize = 4;

/// Frames whose length precedes them, as four big-endian bytes.
#[derive(Debug, Clone, Copy)]
pub struct Prefixed {
    limit: u32,
}

/// A frame is longer than its format allows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("a frame of {len} bytes is over the limit of {limit}")]
pub struct FrameTooLong {
    /// The length that was announced or reached.
    pub len: usize,
    /// The most that a body may hold.
    pub limit: u32,
}

impl Prefixed {
    /// Framing for bodies of at most `limit` bytes.
    pub const fn new(limit: u32) -> Self {
        Self { limit }
    }

    /// Takes the next body off `input`, without copying it. `None` asks for more bytes.
    ///
    /// It reserves nothing, so memory grows with what arrives and not with what is announced.
    pub fn split(self, input: &mut BytesMut) -> Result<Option<BytesMut>, FrameTooLong> {
        let Some(header) = input.first_chunk() else { return Ok(None) };
        let len = self.check(u32::from_be_bytes(*header) as usize)? as usize;
        if input.len() - HEADER_BYTES < len {
            return Ok(None);
        }
        input.advance(HEADER_BYTES);
        Ok(Some(input.split_to(len)))
    }

    /// Appends the frame whose body `write` appends. On failure `output` stays as it was.
    pub fn write<E: From<FrameTooLong>>(
        self,
        output: &mut BytesMut,
        write: impl FnOnce(&mut BytesMut) -> Result<(), E>,
    ) -> Result<(), E> {
        self.write_head(output, |output| write(output).map(|()| 0))
    }

    /// The same, for a body that goes on with as many more bytes as `write` returns.
    pub fn write_head<E: From<FrameTooLong>>(
        self,
        output: &mut BytesMut,
        write: impl FnOnce(&mut BytesMut) -> Result<usize, E>,
    ) -> Result<(), E> {
        let start = output.len();
        output.put_u32(0);
        let written = write(output)
            .and_then(|more| Ok(self.check(output.len() - start - HEADER_BYTES + more)?));
        match written {
            Ok(len) => output[start..][..HEADER_BYTES].copy_from_slice(&len.to_be_bytes()),
            Err(_) => output.truncate(start),
        }
        written.map(drop)
    }

    fn check(self, len: usize) -> Result<u32, FrameTooLong> {
        u32::try_from(len)
            .ok()
            .filter(|&len| len <= self.limit)
            .ok_or(FrameTooLong { len, limit: self.limit })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limit_is_inclusive_and_known_from_the_header() {
        let (framing, mut wire) = (Prefixed::new(3), BytesMut::new());
        let mut write = |body: &[u8]| {
            framing.write(&mut wire, |out| {
                out.put_slice(body);
                Ok(())
            })
        };
        assert_eq!(write(b"abc"), Ok(()));
        assert_eq!(write(b"abcd"), Err(FrameTooLong { len: 4, limit: 3 }));
        assert_eq!(wire, b"\0\0\0\x03abc"[..]);

        assert_eq!(framing.split(&mut wire[..6].into()), Ok(None));
        wire.extend_from_slice(b"\0\0\0\x04");
        assert_eq!(framing.split(&mut wire), Ok(Some("abc".into())));
        assert_eq!(framing.split(&mut wire), Err(FrameTooLong { len: 4, limit: 3 }));
    }
}

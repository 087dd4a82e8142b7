//! Requests in, replies out, in order.

use std::io::{self, Read, Write};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use bytes::BytesMut;
use sandwire_fs_proto::{DecodeError, Message, Reply, Request, split};

use super::Session;
use crate::error::{invalid, refusal};

const READ_BYTES: usize = 256 << 10;

/// Replies gather up to this size while more requests are at hand. A larger payload is not copied.
const GATHERED_BYTES: usize = 64 << 10;

/// How often a server that works or receives says so.
const PULSE: Duration = Duration::from_millis(500);

struct Output<W> {
    writer: W,
    gathered: BytesMut,
}

impl<W: Write> Output<W> {
    fn send(&mut self, id: u32, reply: &Reply) -> io::Result<()> {
        let head = reply.encode_head(id, &mut self.gathered);
        let payload = head
            .or_else(|error| refusal(io::Error::other(error)).encode_head(id, &mut self.gathered));
        let payload = payload.map_err(io::Error::other)?;
        if self.gathered.len() + payload.len() < GATHERED_BYTES {
            self.gathered.extend_from_slice(&payload);
            return Ok(());
        }
        self.flush()?;
        self.writer.write_all(&payload)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.write_all(&self.gathered)?;
        self.gathered.clear();
        self.writer.flush()
    }
}

pub(super) fn serve(
    mut reader: impl Read,
    writer: impl Write + Send,
    session: &mut Session,
) -> io::Result<()> {
    let output = &Mutex::new(Output { writer, gathered: BytesMut::new() });
    let output = || output.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
    let (working, received) = (&AtomicBool::new(false), &AtomicBool::new(false));
    let served = std::thread::scope(|scope| {
        let (_alive, ended) = channel::<()>();
        let mut pulse = Some(move || {
            while ended.recv_timeout(PULSE) == Err(RecvTimeoutError::Timeout) {
                if received.swap(false, Relaxed) | working.load(Relaxed) {
                    let mut output = output();
                    _ = output.send(0, &Reply::Busy {}).and_then(|()| output.flush());
                }
            }
        });
        let (mut input, mut piece) = (BytesMut::new(), vec![0; READ_BYTES]);
        loop {
            working.store(true, Relaxed);
            while let Some(body) = split(&mut input).map_err(io::Error::other)? {
                let (id, reply) = match Request::decode(body) {
                    Ok((id, request)) => (id, session.answer(request)),
                    Err(error @ DecodeError::Unknown { id, .. }) => {
                        (id, refusal(invalid(&error.to_string())))
                    }
                    Err(error) => return Err(io::Error::other(error)),
                };
                output().send(id, &reply)?;
                if let Some(pulse) = pulse.take_if(|_| session.paths.extended) {
                    scope.spawn(pulse);
                }
            }
            output().flush()?;
            working.store(false, Relaxed);
            match reader.read(&mut piece) {
                Ok(0) if input.is_empty() => return Ok(()),
                Ok(0) => return Err(io::Error::other("the input ended inside a message")),
                Ok(len) => input.extend_from_slice(&piece[..len]),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
            received.store(true, Relaxed);
        }
    });
    // What came before a bad message is still answered.
    served.and(output().flush())
}

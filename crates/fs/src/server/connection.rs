//! Requests in, replies out, in order.

use std::io::{self, Read, Write};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Mutex, MutexGuard, PoisonError};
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

/// Sends replies that come later than their turn, from any thread.
#[derive(Clone)]
pub(super) struct Notifier(Sender<Notice>);

enum Notice {
    Reply(u32, Reply),
    /// Requests come again, after a time without any.
    Wake,
}

impl Notifier {
    pub(super) fn late_reply(&self, id: u32) -> LateReply {
        let reply = refusal(invalid("it has been ended"));
        LateReply { id, reply, notifier: self.clone() }
    }
}

/// Answers a request exactly once: with an error, if it is dropped without another answer.
pub(super) struct LateReply {
    id: u32,
    reply: Reply,
    notifier: Notifier,
}

impl LateReply {
    pub(super) fn send(mut self, reply: Reply) {
        self.reply = reply;
    }
}

impl Drop for LateReply {
    fn drop(&mut self) {
        let reply = std::mem::replace(&mut self.reply, Reply::Done {});
        _ = self.notifier.0.send(Notice::Reply(self.id, reply));
    }
}

/// What the thread that answers shares with the one that notifies.
struct Connection<W> {
    output: Mutex<Output<W>>,
    is_working: AtomicBool,
    has_received: AtomicBool,
    /// Whether the notifying thread waits without a timer, so that an idle server uses no CPU.
    is_asleep: AtomicBool,
}

pub(super) fn serve(
    reader: impl Read,
    writer: impl Write + Send,
    new_session: impl FnOnce(Notifier) -> Session,
) -> io::Result<()> {
    let connection = Connection {
        output: Mutex::new(Output { writer, gathered: BytesMut::new() }),
        is_working: false.into(),
        has_received: false.into(),
        is_asleep: false.into(),
    };
    let served = std::thread::scope(|scope| {
        let (sender, notices) = channel();
        let mut notices = Some(notices);
        let mut session = new_session(Notifier(sender));
        let connection = &connection;
        connection.answer_all(reader, &mut session, || match notices.take() {
            Some(notices) => {
                let notify = move || connection.notify(&notices);
                let started = std::thread::Builder::new().spawn_scoped(scope, notify);
                started
                    .map(drop)
                    .map_err(|cause| sandwire_transport::thread::explain("a thread", cause))
            }
            None => Ok(()),
        })
    });
    // What came before a bad message is still answered.
    served.and(connection.output().flush())
}

impl<W: Write> Connection<W> {
    fn output(&self) -> MutexGuard<'_, Output<W>> {
        self.output.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A plain client is sent nothing unasked, so only the extension starts the notifying.
    fn answer_all(
        &self,
        mut reader: impl Read,
        session: &mut Session,
        mut start_notifying: impl FnMut() -> io::Result<()>,
    ) -> io::Result<()> {
        let mut input = BytesMut::new();
        let mut piece = vec![0; READ_BYTES];
        loop {
            while let Some(body) = split(&mut input).map_err(io::Error::other)? {
                let (id, reply) = match Request::decode(body) {
                    Ok((id, request)) => (id, session.answer(id, request)),
                    Err(error @ DecodeError::Unknown { id, .. }) => {
                        (id, Some(refusal(invalid(&error.to_string()))))
                    }
                    Err(error) => return Err(io::Error::other(error)),
                };
                if let Some(reply) = reply {
                    self.output().send(id, &reply)?;
                }
                if session.extension.is_some() {
                    start_notifying()?;
                }
            }
            self.output().flush()?;
            self.is_working.store(false, SeqCst);
            match reader.read(&mut piece) {
                Ok(0) if input.is_empty() => return Ok(()),
                Ok(0) => return Err(io::Error::other("the input ended inside a message")),
                Ok(len) => input.extend_from_slice(&piece[..len]),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
            self.is_working.store(true, SeqCst);
            self.has_received.store(true, SeqCst);
            if self.is_asleep.swap(false, SeqCst) {
                _ = session.notifier.0.send(Notice::Wake);
            }
        }
    }

    /// Sends late replies, and Busy while there is work. Returns when the session has ended.
    fn notify(&self, notices: &Receiver<Notice>) {
        loop {
            let notice = match notices.recv_timeout(PULSE) {
                Ok(notice) => notice,
                Err(RecvTimeoutError::Timeout) => {
                    // Before the look, so that a request that comes in between wakes it.
                    self.is_asleep.store(true, SeqCst);
                    if self.has_received.swap(false, SeqCst) || self.is_working.load(SeqCst) {
                        Notice::Reply(0, Reply::Busy {})
                    } else {
                        let Ok(notice) = notices.recv() else { return };
                        notice
                    }
                }
                Err(RecvTimeoutError::Disconnected) => return,
            };
            if let Notice::Reply(id, reply) = notice {
                let mut output = self.output();
                _ = output.send(id, &reply).and_then(|()| output.flush());
            }
        }
    }
}

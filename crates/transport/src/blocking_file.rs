//! A descriptor that blocks, used through a thread of its own. The thread is started at once, so a
//! limit on threads shows before anything has run.

use std::fs::File;
use std::io::{self, Read, Write};
use std::pin::Pin;
use std::sync::mpsc;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::oneshot;

/// The most that one call moves.
const CALL_BYTES: usize = 256 << 10;

enum Call {
    Read(usize),
    Write(Vec<u8>),
}

/// What was read.
type Answer = io::Result<Bytes>;

/// For reading or for writing, not both. It reads only when it is asked to.
pub(crate) struct BlockingFile {
    calls: mpsc::Sender<(Call, oneshot::Sender<Answer>)>,
    pending: Option<oneshot::Receiver<Answer>>,
    unread: Bytes,
}

impl BlockingFile {
    pub(crate) fn new(mut file: File) -> io::Result<Self> {
        let (calls, queue) = mpsc::channel::<(Call, oneshot::Sender<Answer>)>();
        crate::thread::spawn(move || {
            for (call, answer) in queue {
                _ = answer.send(make(call, &mut file));
            }
        })?;
        Ok(Self { calls, pending: None, unread: Bytes::new() })
    }

    fn begin(&mut self, call: Call) {
        let (answer, answered) = oneshot::channel();
        _ = self.calls.send((call, answer));
        self.pending = Some(answered);
    }

    fn poll_answer(&mut self, cx: &mut Context) -> Poll<Answer> {
        let Some(pending) = &mut self.pending else { return Poll::Ready(Ok(Bytes::new())) };
        let answer = ready!(Pin::new(pending).poll(cx));
        self.pending = None;
        Poll::Ready(answer.map_err(io::Error::other).flatten())
    }
}

fn make(call: Call, file: &mut File) -> Answer {
    match call {
        Call::Write(bytes) => file.write_all(&bytes).map(|()| Bytes::new()),
        Call::Read(len) => {
            let mut bytes = vec![0; len];
            loop {
                match file.read(&mut bytes) {
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                    count => return Ok(Bytes::from(bytes).slice(..count?)),
                }
            }
        }
    }
}

impl AsyncRead for BlockingFile {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        to: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        if self.unread.is_empty() && to.remaining() > 0 {
            if self.pending.is_none() {
                self.begin(Call::Read(to.remaining().min(CALL_BYTES)));
            }
            self.unread = ready!(self.poll_answer(cx))?;
        }
        let len = self.unread.len().min(to.remaining());
        to.put_slice(&self.unread[..len]);
        self.unread.advance(len);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for BlockingFile {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        ready!(self.poll_answer(cx))?;
        let len = bytes.len().min(CALL_BYTES);
        self.begin(Call::Write(bytes[..len].into()));
        Poll::Ready(Ok(len))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        self.poll_answer(cx).map_ok(drop)
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        self.poll_flush(cx)
    }
}

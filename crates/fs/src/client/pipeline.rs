//! Requests that do not wait for each other, over one stream.

use std::io;
use std::pin::Pin;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::Shared;
use sandwire_fs_proto::{ErrorKind, FrameTooLong, Message, Op, PROBE, Reply, Request};
use sandwire_transport::{Buffer, Patience, Stream, Writer};
use tokio::io::AsyncWriteExt;
use tokio::sync::{mpsc, oneshot};

use super::replies::{PendingReply, Replies};
use crate::Error;

/// Requests gather up to this size while more are at hand. A larger payload is not copied.
const GATHERED_BYTES: usize = 64 << 10;

/// The ops from here on are the extension's.
const FIRST_EXTENDED_OP: u8 = Op::Open as u8;

type Call = (Request, oneshot::Sender<Reply>);

/// The way to a server, which answers requests in order.
#[derive(Debug, Clone)]
pub(crate) struct Pipeline {
    calls: mpsc::UnboundedSender<Call>,
    state: Arc<State>,
    probe: Shared<Answer>,
    patience: Patience,
}

#[derive(Debug, Default)]
pub(super) struct State {
    /// What the answer to the probe has said.
    pub(super) is_extended: OnceLock<bool>,
    /// Why it answers no more.
    pub(super) broken: OnceLock<Error>,
}

/// A number for a watch, a search or a draft, which no other on the connection has.
pub(super) fn new_number() -> u32 {
    static NUMBERS: AtomicU32 = AtomicU32::new(0);
    NUMBERS.fetch_add(1, Ordering::Relaxed)
}

/// A reply that is on its way.
#[derive(Debug)]
pub(crate) struct Answer {
    reply: oneshot::Receiver<Reply>,
    state: Arc<State>,
}

impl Future for Answer {
    type Output = Result<Reply, Error>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Self::Output> {
        self.reply.poll_unpin(cx).map_err(|_| {
            let closed = || Error::Link(io::Error::from(io::ErrorKind::BrokenPipe).into());
            self.state.broken.get().cloned().unwrap_or_else(closed)
        })
    }
}

impl Pipeline {
    pub(super) fn open(stream: Stream) -> Self {
        let patience = stream.patience();
        let state = Arc::<State>::default();
        let (calls, mut queue) = mpsc::unbounded_channel();
        let probe = send(&calls, &state, Request::Realpath { path: PROBE.into() }).shared();
        let pipeline = Self { calls, state: state.clone(), probe, patience };
        tokio::spawn(async move {
            let (reader, writer, _hangup) = stream.split();
            let (sent, due) = mpsc::unbounded_channel();
            let mut replies = Replies::new(reader, due, &state, patience);
            // The calls that wait are dropped only once the reason is there for them.
            tokio::select! {
                () = write(writer, &mut queue, sent, &state) => {}
                error = replies.deliver_all() => drop(state.broken.set(error)),
            }
        });
        pipeline
    }

    pub(crate) fn send(&self, request: Request) -> Answer {
        send(&self.calls, &self.state, request)
    }

    /// Whether the server is sandwire's, with exact names, links and fast copies.
    pub(crate) async fn is_extended(&self) -> Result<bool, Error> {
        self.probe.clone().await?;
        Ok(!self.is_known_plain())
    }

    /// The error for a reply to one of the extension's requests that is not the one hoped for.
    /// `action` says what was asked for.
    pub(super) fn refusal(&self, path: &str, action: &str, reply: Reply) -> Error {
        if !self.is_known_plain() {
            return Error::unexpected(path, reply);
        }
        let message = format!(
            "the server speaks only protocol 3, which cannot {action}; \
             `sandwire-remote install` puts a newer one there"
        );
        Error::file(path, ErrorKind::Invalid, message)
    }

    pub(crate) fn is_known_plain(&self) -> bool {
        self.state.is_extended.get() == Some(&false)
    }

    pub(crate) fn was_answered(&self) -> bool {
        self.state.is_extended.get().is_some()
    }

    pub(super) fn is_broken(&self) -> bool {
        self.state.broken.get().is_some()
    }

    /// Resolves when the link is lost. It asks for a sign of life now and then, since silence is
    /// only noticed while a reply is due.
    pub(crate) async fn lost(&self) -> Error {
        let interval = self.patience.silence.map_or(Duration::MAX, |silence| silence / 2);
        loop {
            _ = tokio::time::timeout(interval, self.calls.closed()).await;
            if let Err(error) = self.send(Request::Hello {}).await {
                return error;
            }
        }
    }
}

fn send(calls: &mpsc::UnboundedSender<Call>, state: &Arc<State>, request: Request) -> Answer {
    let (answer, reply) = oneshot::channel();
    _ = calls.send((request, answer));
    Answer { reply, state: state.clone() }
}

/// Returns when nobody can make another call. After a failure to write, reading tells why.
async fn write(
    mut writer: Writer,
    queue: &mut mpsc::UnboundedReceiver<Call>,
    sent: mpsc::UnboundedSender<PendingReply>,
    state: &State,
) {
    let mut gathered = Buffer::default();
    let mut id = 0u32;
    let mut is_healthy = true;
    while let Some((request, answer)) = queue.recv().await {
        id = id.wrapping_add(1);
        let before = gathered.len();
        let mut payload = match encode(&request, id, &mut gathered, state) {
            Ok(payload) => {
                let head_bytes = gathered.len() - before;
                _ = sent.send(PendingReply::new(id, &request, head_bytes, payload.len(), answer));
                payload
            }
            Err(error) => {
                let message = error.to_string();
                _ = answer.send(Reply::Err { kind: ErrorKind::TooLarge, message });
                Bytes::new()
            }
        };
        if payload.len() < GATHERED_BYTES {
            gathered.extend_from_slice(&std::mem::take(&mut payload));
        }
        if !payload.is_empty() || gathered.len() >= GATHERED_BYTES || queue.is_empty() {
            is_healthy = is_healthy && flush(&mut writer, &mut gathered, &payload).await.is_ok();
            gathered.clear();
        }
    }
}

/// An unknown op would end a plain server, so the extension's go wrapped until it is confirmed.
fn encode(
    request: &Request,
    id: u32,
    output: &mut Buffer,
    state: &State,
) -> Result<Bytes, FrameTooLong> {
    if Op::from(request) as u8 >= FIRST_EXTENDED_OP && state.is_extended.get() != Some(&true) {
        request.wrapped()?.encode_head(id, output)
    } else {
        request.encode_head(id, output)
    }
}

async fn flush(writer: &mut Writer, gathered: &mut Buffer, payload: &[u8]) -> io::Result<()> {
    gathered.drain(writer).await?;
    writer.write_all(payload).await?;
    writer.flush().await
}

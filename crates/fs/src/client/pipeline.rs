//! Requests that do not wait for each other, over one stream.

use std::io;
use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use sandwire_fs_proto::{ErrorKind, Message, PROBE, Reply, Request, split};
use sandwire_transport::{Buffer, LinkError, Patience, Reader, Stream, Writer, unless_silent};
use tokio::io::AsyncWriteExt;
use tokio::sync::{mpsc, oneshot};

use crate::Error;

/// Requests gather up to this size while more are at hand. A larger payload is not copied.
const GATHERED_BYTES: usize = 64 << 10;

/// How many times as long a plain server may be silent.
const PLAIN_PATIENCE: u32 = 8;

pub(crate) type Call = (Request, oneshot::Sender<Reply>);

/// The way to whatever answers requests in order.
#[derive(Debug, Clone)]
pub(crate) struct Pipeline {
    calls: mpsc::UnboundedSender<Call>,
    /// Why it answers no more.
    broken: Arc<OnceLock<Error>>,
    probe: Option<Shared<BoxFuture<'static, Result<bool, Error>>>>,
}

/// A reply that is on its way.
pub(crate) struct Answer(oneshot::Receiver<Reply>, Arc<OnceLock<Error>>);

impl Future for Answer {
    type Output = Result<Reply, Error>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Self::Output> {
        self.0.poll_unpin(cx).map_err(|_| {
            self.1.get().cloned().unwrap_or_else(|| lost(io::ErrorKind::BrokenPipe.into()))
        })
    }
}

fn lost(cause: io::Error) -> Error {
    Error::Link(cause.into())
}

impl Pipeline {
    /// One whose calls the caller answers.
    pub(crate) fn new() -> (Self, mpsc::UnboundedReceiver<Call>) {
        let (calls, queue) = mpsc::unbounded_channel();
        (Self { calls, broken: Arc::default(), probe: None }, queue)
    }

    /// One whose calls the caller answers by way of `other`, and so shares its fate.
    pub(crate) fn over(other: &Self) -> (Self, mpsc::UnboundedReceiver<Call>) {
        let (pipeline, queue) = Self::new();
        (Self { broken: other.broken.clone(), ..pipeline }, queue)
    }

    pub(super) fn open(stream: Stream) -> Self {
        let patience = stream.patience();
        let (mut pipeline, mut queue) = Self::new();
        let probe = pipeline.send(Request::Realpath { path: PROBE.into() });
        pipeline.probe = Some(probe.map(|reply| Ok(is_positive(&reply?))).boxed().shared());
        let broken = pipeline.broken.clone();
        tokio::spawn(async move {
            let ((reader, writer, _), (sent, mut due)) =
                (stream.split(), mpsc::unbounded_channel());
            // The calls that wait are dropped only once the reason is there for them.
            tokio::select! {
                () = write(writer, &mut queue, sent) => {}
                error = read(reader, &mut due, &broken, patience) => drop(broken.set(error)),
            }
        });
        pipeline
    }

    pub(crate) fn send(&self, request: Request) -> Answer {
        let (answer, answered) = oneshot::channel();
        _ = self.calls.send((request, answer));
        Answer(answered, self.broken.clone())
    }

    /// Whether the server is sandwire's, with exact names, links and fast copies.
    pub(crate) async fn is_extended(&self) -> Result<bool, Error> {
        self.probe.clone().unwrap_or_else(|| std::future::ready(Ok(true)).boxed().shared()).await
    }
}

fn is_positive(reply: &Reply) -> bool {
    matches!(reply, Reply::Path { path } if path == PROBE)
}

type Due = (u32, oneshot::Sender<Reply>);

/// Returns when nobody can make another call. After a failure to write, reading tells why.
async fn write(
    mut writer: Writer,
    queue: &mut mpsc::UnboundedReceiver<Call>,
    sent: mpsc::UnboundedSender<Due>,
) {
    let (mut gathered, mut id, mut healthy) = (Buffer::default(), 0u32, true);
    while let Some((request, answer)) = queue.recv().await {
        id = id.wrapping_add(1);
        let payload = match request.encode_head(id, &mut gathered) {
            Ok(payload) => {
                _ = sent.send((id, answer));
                payload
            }
            Err(error) => {
                _ = answer
                    .send(Reply::Err { kind: ErrorKind::TooLarge, message: error.to_string() });
                bytes::Bytes::new()
            }
        };
        let is_large = payload.len() >= GATHERED_BYTES;
        if !is_large {
            gathered.extend_from_slice(&payload);
        }
        if is_large || gathered.len() >= GATHERED_BYTES || queue.is_empty() {
            healthy = healthy && gathered.drain(&mut writer).await.is_ok();
            healthy = healthy
                && (!is_large
                    || writer.write_all(&payload).await.and(writer.flush().await).is_ok());
            gathered.clear();
        }
    }
}

async fn read(
    mut reader: Reader,
    due: &mut mpsc::UnboundedReceiver<Due>,
    broken: &OnceLock<Error>,
    limits: Patience,
) -> Error {
    let silence = limits.limit();
    let mut patience = limits.first_limit();
    let mut input = Buffer::default();
    let mut greeted = false;
    while let Some((id, answer)) = due.recv().await {
        match next_reply(&mut reader, &mut input, id, patience, greeted).await {
            Ok(reply) => {
                if !std::mem::replace(&mut greeted, true) {
                    patience = if is_positive(&reply) {
                        silence
                    } else {
                        silence.saturating_mul(PLAIN_PATIENCE)
                    };
                }
                _ = answer.send(reply);
            }
            Err(error) => return broken.get_or_init(|| error).clone(),
        }
    }
    lost(io::ErrorKind::BrokenPipe.into())
}

async fn next_reply(
    reader: &mut Reader,
    input: &mut Buffer,
    id: u32,
    patience: Duration,
    greeted: bool,
) -> Result<Reply, Error> {
    loop {
        match split(input).map(|body| body.map(Reply::decode)) {
            Ok(Some(Ok((_, Reply::Busy {})))) => {}
            Ok(Some(Ok((answered, reply)))) if answered == id => return Ok(reply),
            Ok(Some(Ok(_))) => return Err(Error::protocol("a reply out of order")),
            Ok(Some(Err(_))) => return Err(Error::protocol("a reply that does not decode")),
            Err(_) if greeted => return Err(Error::protocol("a reply over the limit")),
            Err(_) => {
                let excerpt = String::from_utf8_lossy(&input[..input.len().min(80)]);
                return Err(LinkError::wrong_peer(&excerpt, "a file server").into());
            }
            Ok(None) => match unless_silent(patience, input.fill(reader)).await.map_err(lost)? {
                0 => return Err(LinkError::closed().into()),
                _ => continue,
            },
        }
    }
}

//! A stream of HTTP/2 as a connection.

use std::io;
use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes, BytesMut};
use h2::{FlowControl, Reason, RecvStream, SendStream};
use sandwire_transport::{Reader, Stream, Writer};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::FRAME_BYTES;

/// Smaller frames are copied together, or a stalled stream's would take far more than its window.
const SMALL_FRAME_BYTES: usize = 16 << 10;

/// `explain` says why the stream has failed, which may be that the whole link has.
pub(super) fn join(
    send: SendStream<Bytes>,
    receive: impl Future<Output = Result<RecvStream, h2::Error>> + Send + 'static,
    explain: impl FnOnce(h2::Error) -> io::Error + Send + 'static,
) -> Stream {
    let inbox = Arc::new(Inbox::default());
    let hangup = CancellationToken::new();
    let pump = tokio::spawn({
        let inbox = inbox.clone();
        let hangup = hangup.clone();
        async move {
            let ended = match inbox.fill(receive).await {
                Err(error) if error.reason() != Some(Reason::NO_ERROR) => Err(explain(error)),
                _ => Ok(()),
            };
            inbox.queue().end = Some(ended);
            inbox.reader.wake();
            hangup.cancel();
        }
    });
    let reader = Reader::new(Receiving { inbox, _pump: AbortOnDropHandle::new(pump) });
    Stream::join(reader, Writer::new(Sending(send))).hung_up_by(hangup)
}

/// What has arrived and is not read yet. The window bounds it.
#[derive(Default)]
struct Inbox {
    queue: std::sync::Mutex<Queue>,
    window: OnceLock<FlowControl>,
    reader: futures::task::AtomicWaker,
}

#[derive(Default)]
struct Queue {
    frames: std::collections::VecDeque<Bytes>,
    /// The small frames that have come after those.
    tail: BytesMut,
    end: Option<io::Result<()>>,
}

impl Inbox {
    fn queue(&self) -> std::sync::MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    async fn fill(
        &self,
        receive: impl Future<Output = Result<RecvStream, h2::Error>>,
    ) -> Result<(), h2::Error> {
        let mut receive = receive.await?;
        _ = self.window.set(receive.flow_control().clone());
        while let Some(frame) = receive.data().await.transpose()? {
            let mut queue = self.queue();
            if frame.len() < SMALL_FRAME_BYTES {
                queue.tail.extend_from_slice(&frame);
            } else {
                queue.seal_tail();
                queue.frames.push_back(frame);
            }
            self.reader.wake();
        }
        Ok(())
    }
}

impl Queue {
    fn seal_tail(&mut self) {
        if !self.tail.is_empty() {
            self.frames.push_back(std::mem::take(&mut self.tail).freeze());
        }
    }
}

struct Receiving {
    inbox: Arc<Inbox>,
    _pump: AbortOnDropHandle<()>,
}

impl AsyncRead for Receiving {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context, to: &mut ReadBuf) -> Poll<io::Result<()>> {
        self.inbox.reader.register(cx.waker());
        let mut queue = self.inbox.queue();
        if queue.frames.is_empty() {
            queue.seal_tail();
        }
        if queue.frames.is_empty() {
            let Some(end) = &mut queue.end else { return Poll::Pending };
            return Poll::Ready(std::mem::replace(end, Ok(())));
        }
        let room = to.remaining();
        while to.remaining() > 0
            && let Some(frame) = queue.frames.front_mut()
        {
            let len = frame.len().min(to.remaining());
            to.put_slice(&frame[..len]);
            frame.advance(len);
            queue.frames.pop_front_if(|frame| frame.is_empty());
        }
        if let Some(window) = self.inbox.window.get() {
            _ = window.clone().release_capacity(room - to.remaining());
        }
        Poll::Ready(Ok(()))
    }
}

struct Sending(SendStream<Bytes>);

impl AsyncWrite for Sending {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let send = &mut self.get_mut().0;
        let broken = || io::Error::from(io::ErrorKind::BrokenPipe);
        if bytes.is_empty() {
            return Poll::Ready(Ok(0));
        }
        let wanted = bytes.len().min(FRAME_BYTES as usize);
        send.reserve_capacity(wanted);
        while send.capacity() == 0 {
            ready!(send.poll_capacity(cx)).and_then(Result::ok).ok_or_else(broken)?;
        }
        let len = wanted.min(send.capacity());
        send.send_data(Bytes::copy_from_slice(&bytes[..len]), false).map_err(|_| broken())?;
        Poll::Ready(Ok(len))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        _ = self.get_mut().0.send_data(Bytes::new(), true);
        Poll::Ready(Ok(()))
    }
}

impl Drop for Sending {
    /// Without an end, h2 would reset the stream and drop what it has not sent yet.
    fn drop(&mut self) {
        _ = self.0.send_data(Bytes::new(), true);
    }
}

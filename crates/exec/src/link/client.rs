use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use h2::client::SendRequest;
use h2::{Ping, PingPong};
use sandwire_transport::{LinkError, Reader, Stream, unless_silent};
use tokio::io::{AsyncRead, AsyncReadExt, ReadBuf};
use tokio::sync::{Notify, watch};

use super::negotiation::negotiate;
use super::{
    FRAME_BYTES, LINK_WINDOW_BYTES, SMALL_FRAME_BUDGET_BYTES, STREAM_WINDOW_BYTES, stream,
};

/// One connection to an agent, over which any number of others can be opened at no cost in round
/// trips. Clones share it. It closes with the last clone and the last of its connections.
#[derive(Debug, Clone)]
pub struct Link {
    sender: SendRequest<Bytes>,
    health: Arc<Health>,
}

#[derive(Debug)]
struct Health {
    silence: Option<Duration>,
    /// By the wall clock, which also counts the time that a laptop has slept.
    heard_at: watch::Sender<SystemTime>,
    ping_wanted: Notify,
    failure: watch::Sender<Option<LinkError>>,
}

impl Link {
    /// Makes a link of `stream`, which leads to an agent, and skips what a login shell has printed.
    /// `None` means that the agent is one without links. Nothing has run if this fails.
    ///
    /// The link is served by a task of the current runtime.
    pub async fn negotiate(stream: Stream) -> Result<Option<Self>, LinkError> {
        let patience = stream.patience();
        let (mut reader, mut writer, _) = stream.split();
        let Some(early) = negotiate(&mut reader, &mut writer, patience).await? else {
            return Ok(None);
        };
        let health = Arc::new(Health {
            silence: patience.silence,
            heard_at: watch::Sender::new(SystemTime::now()),
            ping_wanted: Notify::new(),
            failure: watch::Sender::new(None),
        });
        let reader = io::Cursor::new(early).chain(Watched { reader, health: health.clone() });
        let handshake = h2::client::Builder::new()
            .initial_window_size(STREAM_WINDOW_BYTES)
            .initial_connection_window_size(LINK_WINDOW_BYTES)
            .max_frame_size(FRAME_BYTES)
            .data_frame_budget(SMALL_FRAME_BUDGET_BYTES)
            .max_header_list_size(1024)
            .max_concurrent_reset_streams(4096)
            .enable_push(false)
            .handshake(tokio::io::join(reader, writer));
        let (sender, mut connection) = handshake.await.map_err(|_| LinkError::closed())?;
        let pings = connection.ping_pong().expect("it is taken once");
        let link = Self { sender, health: health.clone() };
        tokio::spawn(async move {
            // It also runs when the runtime is dropped.
            let _ending = Ending(health.clone());
            tokio::select! {
                ended = &mut connection => {
                    if let Err(error) = ended && !error.is_io() {
                        health.fail(LinkError::protocol(error));
                    }
                }
                error = health.keep_alive(pings) => health.fail(error),
            }
        });
        Ok(Some(link))
    }

    /// A new connection to the agent. If this fails, the link is lost and nothing has been sent.
    pub async fn open(&self) -> Result<Stream, LinkError> {
        self.health.confirm().await?;
        let lost = |_| self.health.failure().unwrap_or_else(LinkError::closed);
        let mut sender = self.sender.clone().ready().await.map_err(lost)?;
        let request = http::Request::post("http://agent/").body(()).expect("it is well-formed");
        let (response, send) = sender.send_request(request, false).map_err(lost)?;
        let health = self.health.clone();
        let explain = move |_| io::Error::other(health.failure().unwrap_or_else(LinkError::closed));
        Ok(stream::join(send, async { Ok(response.await?.into_body()) }, explain))
    }

    /// Resolves with the cause once the link has ended. The future does not keep the link open.
    pub fn ended(&self) -> impl Future<Output = LinkError> + Send + use<> {
        let health = self.health.clone();
        async move { health.failed().await }
    }
}

struct Ending(Arc<Health>);

impl Drop for Ending {
    fn drop(&mut self) {
        self.0.fail(LinkError::closed());
    }
}

impl Health {
    fn failure(&self) -> Option<LinkError> {
        self.failure.borrow().clone()
    }

    /// The first cause counts.
    fn fail(&self, error: LinkError) {
        self.failure.send_modify(|failure| _ = failure.get_or_insert(error));
    }

    async fn failed(&self) -> LinkError {
        _ = self.failure.subscribe().wait_for(Option::is_some).await;
        self.failure().unwrap_or_else(LinkError::closed)
    }

    /// Makes sure of a link that has not been served lately, as after a sleep. A request that went
    /// into a dead one would have an unknown outcome.
    async fn confirm(&self) -> Result<(), LinkError> {
        // The link's task may have its end waiting.
        tokio::task::yield_now().await;
        let mut heard_at = self.heard_at.subscribe();
        let quiet_for = heard_at.borrow().elapsed().unwrap_or_default();
        if self.silence.is_some_and(|silence| quiet_for > silence / 2) {
            self.ping_wanted.notify_one();
            tokio::select! {
                _ = heard_at.changed() => {}
                _ = self.failed() => {}
            }
        }
        self.failure().map_or(Ok(()), Err)
    }

    /// Pings, and resolves once the link has been silent for too long.
    async fn keep_alive(&self, mut pings: PingPong) -> LinkError {
        let Some(silence) = self.silence else { return std::future::pending().await };
        let ping = async {
            loop {
                _ = tokio::time::timeout(silence / 3, self.ping_wanted.notified()).await;
                _ = pings.ping(Ping::opaque()).await;
            }
        };
        let listen = async {
            let mut heard_at = self.heard_at.subscribe();
            loop {
                let heard = async { heard_at.changed().await.map_err(io::Error::other) };
                // A runtime that nobody has run for a while has sent no ping, and heard nothing.
                let began = tokio::time::Instant::now();
                if let Err(error) = unless_silent(silence, heard).await
                    && began.elapsed() < silence + silence / 3
                {
                    return error.into();
                }
            }
        };
        tokio::select! {
            error = listen => error,
            never = ping => never,
        }
    }
}

/// Notes each sign of life, and the cause of the end, which h2 would not pass on.
struct Watched {
    reader: Reader,
    health: Arc<Health>,
}

impl AsyncRead for Watched {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context, to: &mut ReadBuf) -> Poll<io::Result<()>> {
        let Self { reader, health } = self.get_mut();
        let room = to.remaining();
        if let Err(error) = ready!(Pin::new(reader).poll_read(cx, to)) {
            let kind = error.kind();
            health.fail(error.into());
            return Poll::Ready(Err(kind.into()));
        }
        if to.remaining() < room {
            health.heard_at.send_replace(SystemTime::now());
        }
        Poll::Ready(Ok(()))
    }
}

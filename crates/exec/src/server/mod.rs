//! The agent's side: accept, read the first frame, and hand over to what it asks for.

mod command;
mod forward;
mod input;
mod launch;
mod output;
mod ports;
mod refusal;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures::FutureExt;
use futures::future::BoxFuture;
use sandwire_exec_proto::extension::{self, Capability, Hello, VERSION};
use sandwire_exec_proto::{Frame, Reseed};
use sandwire_machine::Machine;
use sandwire_transport::{Accepted, Hangup, Listener, Origin, Stream};
use strum::VariantArray;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use zeroize::Zeroize;

use self::forward::Listeners;
use self::output::Pipes;
use self::refusal::Refusal;
use crate::wire::{self, Incoming, Outgoing, Terms};

/// Runs the commands that clients send. Clones share one configuration.
///
/// It installs no signal handler. Dropping a `serve` future closes its connections and kills the
/// process group of each command that still runs.
#[derive(Clone)]
pub struct Server {
    machine: Option<Arc<Machine>>,
    first_frame_timeout: Duration,
    listeners: Listeners,
}

impl Default for Server {
    fn default() -> Self {
        Self {
            machine: None,
            first_frame_timeout: Duration::from_secs(10),
            listeners: Listeners::default(),
        }
    }
}

/// The terminal frame, or `None` if the client has gone.
type Verdict = Option<Result<Frame, Refusal>>;

/// One connection.
struct Client {
    incoming: Incoming,
    outgoing: Outgoing,
    hangup: Hangup,
    /// The server is ending.
    stop: CancellationToken,
    terms: Terms,
}

impl Server {
    /// A server that runs commands, and refuses to change the machine.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets clients on vsock reseed `machine` and set its clock.
    pub fn machine(self, machine: Machine) -> Self {
        Self { machine: Some(Arc::new(machine)), ..self }
    }

    /// How long a new connection may take to say what it wants. The default is 10 s.
    pub fn first_frame_timeout(self, first_frame_timeout: Duration) -> Self {
        Self { first_frame_timeout, ..self }
    }

    /// Serves every connection of `listener` until `stop` resolves. Then it ends them all, and
    /// returns once every running command is gone.
    pub async fn serve(self, mut listener: Listener, stop: impl Future<Output = ()>) {
        let mut stop = std::pin::pin!(stop);
        let stopping = CancellationToken::new();
        let mut sessions = JoinSet::new();
        loop {
            tokio::select! {
                accepted = listener.accept() => match accepted {
                    Accepted::Ready(stream) => {
                        let server = self.clone();
                        let stop = stopping.clone();
                        sessions.spawn(async move {
                            let left = server.session(stream, stop.clone(), |left| left).await;
                            stop.run_until_cancelled(left.discard()).await;
                        });
                    }
                    Accepted::Overflow(stream) => {
                        wire::split(stream).1.send(&Refusal::Overflow.frame(Terms::default())).now_or_never();
                    }
                },
                Some(_) = sessions.join_next() => {}
                () = &mut stop => break,
            }
        }
        drop(listener);
        stopping.cancel();
        while sessions.join_next().await.is_some() {}
    }

    /// Serves one connection, in a process that may exit afterwards: background jobs that still
    /// hold the command's output are given a reader that outlives this one.
    pub async fn serve_once(self, stream: Stream) {
        self.serve_once_until(stream, std::future::pending()).await;
    }

    /// The same, where `stop` counts as a disconnect.
    pub async fn serve_once_until(self, stream: Stream, stop: impl Future<Output = ()>) {
        let stopping = CancellationToken::new();
        let served = async {
            let left = self.session(stream, stopping.clone(), Pipes::detach_drainers).await;
            stopping.run_until_cancelled(left.discard()).await;
        };
        // The session still has to end its command after a stop, so only it may finish.
        let pass_stop_on = async {
            stop.await;
            stopping.cancel();
            std::future::pending().await
        };
        tokio::select! {
            () = served => {}
            () = pass_stop_on => {}
        }
    }

    /// Returns the pipes that background jobs still hold, after `settle` has seen them.
    async fn session(
        &self,
        stream: Stream,
        stop: CancellationToken,
        settle: fn(Pipes) -> Pipes,
    ) -> Pipes {
        let origin = stream.origin();
        let (incoming, outgoing, hangup) = wire::split(stream);
        let mut client = Client { incoming, outgoing, hangup, stop, terms: Terms::default() };
        let mut left = Pipes::default();
        let verdict = match client.first_request(self.first_frame_timeout).await {
            Ok(None) => None,
            Err(refusal) => Some(Err(refusal)),
            Ok(Some(request)) => match request {
                Frame::Exec(exec) => {
                    let (verdict, pipes) = command::run(exec, &mut client).await;
                    left = settle(pipes);
                    verdict
                }
                Frame::Forward(request) => Box::pin(forward::connect(*request, &mut client)).await,
                Frame::Listen(request) => {
                    Box::pin(forward::listen(*request, &self.listeners, &mut client)).await
                }
                Frame::Accept(request) => {
                    Box::pin(forward::accept(*request, &self.listeners, &mut client)).await
                }
                Frame::Ports(request) => Box::pin(ports::list(*request, &mut client)).await,
                Frame::Link(request) => {
                    // No other client can take the connections of a link's listeners.
                    let server = Self { listeners: Listeners::default(), ..self.clone() };
                    server.serve_link(request, client, settle).await;
                    return left;
                }
                Frame::Reseed(reseed) => Some(self.reseed(reseed, origin)),
                other => Some(Err(Refusal::first_frame(other.type_name()))),
            },
        };
        if let Some(verdict) = verdict {
            client.conclude(verdict).await;
        }
        left
    }

    /// Serves each stream of a link as a connection, and returns once all their commands are gone.
    fn serve_link(
        self,
        request: extension::Link,
        client: Client,
        settle: fn(Pipes) -> Pipes,
    ) -> BoxFuture<'static, ()> {
        let Client { incoming, outgoing, stop, .. } = client;
        async move {
            let Some((reader, writer)) = wire::into_halves(incoming, outgoing) else { return };
            let sessions = TaskTracker::new();
            // Dropping this future ends the commands, as it does for any connection.
            let streams_stop = stop.child_token();
            let _stop_on_drop = streams_stop.clone().drop_guard();
            let accept = |stream| {
                let server = self.clone();
                let stop = stop.clone();
                let streams_stop = streams_stop.clone();
                let running = sessions.token();
                tokio::spawn(async move {
                    let left = server.session(stream, streams_stop, settle).await;
                    drop(running);
                    stop.run_until_cancelled(left.discard()).await;
                });
            };
            let served = crate::link::server::serve(request, reader, writer, accept);
            if let Some(Err(error)) = stop.run_until_cancelled(served).await {
                tracing::debug!("link failed: {error}");
            }
            streams_stop.cancel();
            sessions.close();
            sessions.wait().await;
        }
        .boxed()
    }

    fn reseed(&self, request: Reseed, origin: Origin) -> Result<Frame, Refusal> {
        let clock =
            request.clock_us.map(|micros| SystemTime::UNIX_EPOCH + Duration::from_micros(micros));
        let reseeded = match &self.machine {
            Some(machine) if origin == Origin::Vsock => machine
                .reseed(&request.entropy, request.regen_machine_id, clock)
                .map_err(Refusal::Reseed),
            _ => Err(Refusal::NotOnVsock),
        };
        if let Ok(mut entropy) = request.entropy.try_into_mut() {
            entropy.zeroize();
        }
        reseeded.map(|()| Frame::exit(0))
    }
}

impl Client {
    /// `None` if the client has gone, or the server is ending.
    async fn first_request(&mut self, patience: Duration) -> Result<Option<Frame>, Refusal> {
        let stop = self.stop.clone();
        tokio::select! {
            request = self.request() => request,
            () = tokio::time::sleep(patience) => Err(Refusal::Silent(patience)),
            () = stop.cancelled() => Ok(None),
        }
    }

    /// The first frame, or the one after a hello that has been answered.
    async fn request(&mut self) -> Result<Option<Frame>, Refusal> {
        let first = self.incoming.frame().await.map_err(Refusal::Undecodable)?;
        let Some(Frame::Hello(Hello { version, capabilities, .. })) = first else {
            return Ok(first);
        };
        let ours = Capability::VARIANTS.iter().copied().collect();
        _ = self
            .outgoing
            .send(&Frame::Hello(Hello {
                version: VERSION,
                capabilities: ours,
                build: env!("CARGO_PKG_VERSION").into(),
                ..Default::default()
            }))
            .await;
        if version != VERSION
            || capabilities.0.iter().any(|name| name.parse::<Capability>().is_err())
        {
            return Err(Refusal::Hello);
        }
        self.incoming.frame().await.map_err(Refusal::Undecodable)
    }

    fn agree(&mut self, options: &sandwire_exec_proto::extension::Options) {
        self.terms = Terms::new(&options.wants, options.silence_ms);
        self.incoming.silence = self.terms.silence;
    }

    /// Sends the terminal frame.
    async fn conclude(&mut self, verdict: Result<Frame, Refusal>) {
        let frame = verdict.unwrap_or_else(|refusal| {
            tracing::debug!("session failed: {}", refusal.summary());
            refusal.frame(self.terms)
        });
        tokio::select! {
            biased;
            _ = self.outgoing.send(&frame) => {}
            // A client may be unable to read until its own write has gone through.
            Err(_) = self.incoming.discard() => {}
            () = self.stop.cancelled() => {}
        }
    }
}

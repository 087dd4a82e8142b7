//! The agent's side: accept, read the first frame, and hand over to what it asks for.

mod command;
mod output;
mod refusal;

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use sandwire_exec_proto::{Frame, Reseed};
use sandwire_machine::Machine;
use sandwire_transport::{Accepted, Listener, Origin, Stream};
use tokio::task::JoinSet;
use zeroize::Zeroize;

use self::output::Pipes;
use self::refusal::Refusal;
use crate::wire::{self, Outgoing};

/// Runs the commands that clients send, as this process's user. Clones share one configuration.
///
/// It installs no signal handler. Dropping a `serve` future closes its connections and kills the
/// process group of each command that still runs.
#[derive(Clone)]
pub struct Server {
    machine: Option<Arc<Machine>>,
    first_frame_timeout: Duration,
}

impl Default for Server {
    fn default() -> Self {
        Self { machine: None, first_frame_timeout: Duration::from_secs(10) }
    }
}

impl Server {
    /// A server that runs commands, and refuses to change the machine.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets clients on vsock reseed `machine`.
    pub fn machine(self, machine: Machine) -> Self {
        Self { machine: Some(Arc::new(machine)), ..self }
    }

    /// How long a new connection may take to say what it wants. The default is 10 s.
    pub fn first_frame_timeout(self, first_frame_timeout: Duration) -> Self {
        Self { first_frame_timeout, ..self }
    }

    /// Serves every connection of `listener` until `stop` resolves. Then it ends them all, and
    /// returns once every running command has been killed.
    pub async fn serve(self, mut listener: Listener, stop: impl Future<Output = ()>) {
        let mut stop = std::pin::pin!(stop);
        let mut sessions = JoinSet::new();
        loop {
            tokio::select! {
                accepted = listener.accept() => match accepted {
                    Accepted::Ready(stream) => {
                        let server = self.clone();
                        sessions.spawn(async move {
                            server.session(stream, |left| left).await.discard().await;
                        });
                    }
                    Accepted::Overflow(stream) => {
                        let (_, mut outgoing, _) = wire::split(stream);
                        conclude(&mut outgoing, Err(Refusal::Overflow)).now_or_never();
                    }
                },
                Some(_) = sessions.join_next() => {}
                () = &mut stop => break,
            }
        }
        drop(listener);
        sessions.shutdown().await;
    }

    /// Serves one connection, in a process that may exit afterwards: background jobs that still
    /// hold the command's output are given a reader that outlives this one.
    pub async fn serve_once(self, stream: Stream) {
        self.session(stream, Pipes::bequeath).await.discard().await;
    }

    /// Returns the pipes that background jobs still hold, after `settle` has seen them.
    async fn session(&self, stream: Stream, settle: fn(Pipes) -> Pipes) -> Pipes {
        let origin = stream.origin();
        let (mut incoming, mut outgoing, hangup) = wire::split(stream);
        let mut left = Pipes::default();
        let verdict = match tokio::time::timeout(self.first_frame_timeout, incoming.next()).await {
            Ok(Ok(Some(Frame::Exec(exec)))) => {
                match command::run(exec, &mut incoming, &mut outgoing, &hangup).await {
                    Ok((exit, pipes)) => {
                        left = settle(pipes);
                        exit
                    }
                    Err(refusal) => Some(Err(refusal)),
                }
            }
            Ok(Ok(Some(Frame::Reseed(reseed)))) => Some(self.reseed(reseed, origin)),
            Ok(Ok(Some(other))) => Some(Err(Refusal::first_frame(other.type_name()))),
            Ok(Ok(None)) => None,
            Ok(Err(error)) => Some(Err(Refusal::Undecodable(error))),
            Err(_) => Some(Err(Refusal::Silent(self.first_frame_timeout))),
        };
        if let Some(verdict) = verdict {
            // A client may be unable to read until its own write has gone through.
            let listen = incoming.discard().then(|()| std::future::pending());
            tokio::select! {
                biased;
                () = conclude(&mut outgoing, verdict) => {}
                () = listen => {}
            }
        }
        left
    }

    fn reseed(&self, request: Reseed, origin: Origin) -> Result<Frame, Refusal> {
        let reseeded = match &self.machine {
            Some(machine) if origin == Origin::Vsock => {
                machine.reseed(&request.entropy, request.regen_machine_id).map_err(Refusal::Reseed)
            }
            _ => Err(Refusal::NotOnVsock),
        };
        if let Ok(mut entropy) = request.entropy.try_into_mut() {
            entropy.zeroize();
        }
        reseeded.map(|()| Frame::Exit { code: 0 })
    }
}

/// Sends the terminal frame.
async fn conclude(outgoing: &mut Outgoing, verdict: Result<Frame, Refusal>) {
    let frame = verdict.unwrap_or_else(|refusal| {
        tracing::debug!("session failed: {}", refusal.summary());
        Frame::Error { message: refusal.to_string() }
    });
    _ = outgoing.send(&frame).await;
}

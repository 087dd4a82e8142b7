//! Passing on every connection of a listener, into the sandbox or out of it.

use std::io;
use std::sync::Arc;

use sandwire_exec::{Accepted, Capability, Error, Link, Listening};
use sandwire_transport::endpoint::{Connection, EndpointListener};
use sandwire_transport::{Endpoint, LinkError, Reader, Writer};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use crate::Connector;

/// The most connections that the sandbox may have open through one reverse forward. Later ones wait
/// in its listener's backlog.
const MOST_REVERSE_CONNECTIONS: usize = 512;

/// So many requests wait for a connection in the sandbox, so that a new one costs no round trip.
const WAITING_ACCEPTS: usize = 16;

/// A listener whose connections are passed on, by a task of the current runtime. Dropping it closes
/// the listener and its connections.
///
/// A connection that fails is reset if it is TCP, and the cause is logged with `tracing`.
#[derive(Debug)]
pub struct Forwarding {
    endpoint: Endpoint,
    task: AbortOnDropHandle<Error>,
}

impl Forwarding {
    /// Listens at `here`, and joins each connection to `there` in the sandbox.
    pub async fn inward(
        connector: &Connector,
        here: &Endpoint,
        there: &Endpoint,
    ) -> Result<Self, Error> {
        let need = match there {
            Endpoint::Port(_) => Capability::Forward,
            Endpoint::Socket(_) => Capability::Sockets,
        };
        let hello = sandwire_exec::info(connector.agent().await?).await?;
        if !hello.is_some_and(|hello| hello.capabilities.has(need)) {
            return Err(Error::Unsupported(need));
        }
        let listener =
            here.listen().await.map_err(|cause| Error::Listen { endpoint: here.clone(), cause })?;
        let endpoint = listener.endpoint().clone();
        let task = tokio::spawn(serve_inward(connector.clone(), listener, there.clone()));
        Ok(Self { endpoint, task: AbortOnDropHandle::new(task) })
    }

    /// Listens at `there` in the sandbox, and joins each connection to `here`. The sandbox has no say
    /// in where they lead. After a lost link it listens again, at the same place.
    pub async fn reverse(
        connector: &Connector,
        there: &Endpoint,
        here: &Endpoint,
    ) -> Result<Self, Error> {
        let listener = FarListener::open(connector, there).await?;
        let endpoint = listener.listening.endpoint().clone();
        let task = tokio::spawn(serve_reverse(connector.clone(), listener, here.clone()));
        Ok(Self { endpoint, task: AbortOnDropHandle::new(task) })
    }

    /// Where it listens, with the port that was picked for 0.
    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    /// Ends it, as dropping does, and waits until it has let go of a port or socket on this machine.
    pub async fn close(self) {
        self.task.abort();
        _ = self.task.await;
    }

    /// Resolves if a reverse forward cannot listen again within the connector's time to reconnect.
    pub async fn failed(self) -> Error {
        self.task.await.unwrap_or_else(|ended| LinkError::from(io::Error::from(ended)).into())
    }
}

async fn serve_inward(connector: Connector, listener: EndpointListener, there: Endpoint) -> Error {
    let mut connections = JoinSet::new();
    loop {
        let connection = tokio::select! {
            connection = listener.accept() => connection,
            Some(_) = connections.join_next() => continue,
        };
        let connector = connector.clone();
        let there = there.clone();
        connections.spawn(pass_on(connection, async move |input, output| {
            sandwire_exec::forward(connector.agent().await?, &there, input, output).await
        }));
    }
}

async fn pass_on(
    Connection { stream, reset, .. }: Connection,
    join: impl AsyncFnOnce(Reader, Writer) -> Result<(), Error>,
) {
    let (input, output, _) = stream.split();
    match join(input, output).await {
        Ok(()) => reset.disarm(),
        // The program on this side has left.
        Err(Error::Local { .. }) => {}
        Err(error) => tracing::warn!("{error}"),
    }
}

/// It has a link of its own, so that all its requests reach one process at any address.
struct FarListener {
    link: Link,
    listening: Listening,
}

impl FarListener {
    async fn open(connector: &Connector, there: &Endpoint) -> Result<Self, Error> {
        let link = Link::negotiate(connector.agent().await?).await;
        let link = link.map_err(|error| error.before_request(connector.address()))?;
        let link = link.ok_or(Error::Unsupported(Capability::Listen))?;
        let listening = Listening::open(link.open().await?, there).await?;
        Ok(Self { link, listening })
    }

    /// Returns why it is lost.
    async fn serve(self, here: &Endpoint) -> Error {
        let there = self.listening.endpoint().clone();
        let mut held = std::pin::pin!(self.listening.hold());
        let slots = Arc::new(Semaphore::new(MOST_REVERSE_CONNECTIONS));
        let mut waiting = JoinSet::new();
        let mut connections = JoinSet::new();
        loop {
            while waiting.len() < WAITING_ACCEPTS {
                waiting.spawn(accept(self.link.clone(), there.clone(), slots.clone()));
            }
            let (accepted, slot) = tokio::select! {
                error = &mut held => return error,
                Some(_) = connections.join_next() => continue,
                Some(Ok(accepted)) = waiting.join_next() => match accepted {
                    Ok(accepted) => accepted,
                    Err(error) => return error,
                },
            };
            let here = here.clone();
            connections.spawn(async move {
                match here.connect().await {
                    Ok(connection) => {
                        pass_on(connection, async |input, output| {
                            accepted.join(input, output).await
                        })
                        .await;
                    }
                    Err(cause) => tracing::warn!("{}", Error::Connect { endpoint: here, cause }),
                }
                drop(slot);
            });
        }
    }
}

async fn accept(
    link: Link,
    there: Endpoint,
    slots: Arc<Semaphore>,
) -> Result<(Accepted, OwnedSemaphorePermit), Error> {
    let slot = slots.acquire_owned().await.expect("it is never closed");
    Ok((Accepted::next(link.open().await?, &there).await?, slot))
}

async fn serve_reverse(connector: Connector, mut listener: FarListener, here: Endpoint) -> Error {
    let there = listener.listening.endpoint().clone();
    loop {
        let mut error = listener.serve(&here).await;
        tracing::warn!("listening again on {there} in the sandbox: {error}");
        let mut retry = connector.retry();
        // Any failure may pass: the old agent holds the place until it notices the loss too.
        listener = loop {
            if !retry.pause().await {
                return error;
            }
            match FarListener::open(&connector, &there).await {
                Ok(listener) => break listener,
                Err(later) => error = later,
            }
        };
    }
}

//! The client: typed calls over connections that are made again when they break.

mod connection;
mod error;
mod follower;
mod job;
mod local;
mod manage;
mod outbox;
mod plain;
mod polling;
mod retry;
mod stdin;
mod transfer;

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use sandwire_connect::{Address, Connector, FarEnd};
use sandwire_session_proto::Call;

use self::connection::Connection;
pub use self::error::Error;
pub use self::follower::{Follower, Piece};
pub use self::job::{Command, Output};
pub use self::local::{connect_local, state_dir};
pub use self::manage::Keyboard;
use self::retry::Retry;
pub use self::stdin::Stdin;

const FAR_END: FarEnd =
    FarEnd { program: "sandwire-guardian", arguments: &["serve", "--listen", "stdio"] };

/// A guardian holds a job back for a slow reader only while it hears from that reader.
const LONGEST_KEEPALIVE: Duration = Duration::from_secs(5);

/// More than a few calls at once are rare, so no more connections are kept.
const IDLE_CONNECTIONS: usize = 4;

/// Talks to one user's control process, and starts it if need be. Clones share their connections.
///
/// Dropping a future abandons the answer and nothing else: a command that has started runs on.
#[derive(Clone)]
pub struct Client {
    connector: Connector,
    reconnect: Duration,
    silence: Duration,
    shared: Arc<Mutex<Shared>>,
}

#[derive(Default)]
struct Shared {
    idle: Vec<Connection>,
    has_connected: bool,
}

impl Client {
    /// A client for the daemon at `connector`'s place. Nothing is opened yet.
    pub fn new(connector: Connector) -> Self {
        Self {
            connector,
            reconnect: Duration::from_secs(5 * 60),
            silence: Duration::from_secs(15),
            shared: Arc::default(),
        }
    }

    /// For how long to go on trying after each loss of the link. The default is five minutes.
    pub fn reconnect(self, reconnect: Duration) -> Self {
        Self { reconnect, ..self }
    }

    /// How long a link may be silent before it counts as lost. The default is 15 s.
    pub fn silence(self, silence: Duration) -> Self {
        Self { silence, ..self }
    }

    /// Sends one request, once. `busy` is how long the daemon may rightly take over it.
    pub async fn call<C: Call>(
        &self,
        params: &C::Params,
        busy: Duration,
    ) -> Result<C::Result, Error> {
        let mut connection = self.connection().await?;
        let outcome = connection.call::<C>(params, self.silence, busy).await;
        self.release(connection, outcome.as_ref().err());
        outcome
    }

    /// Like [`call`](Self::call), for a request that does no harm twice: it is sent again, over a
    /// new connection, until it is answered or the time to reconnect is up.
    pub async fn call_with_retry<C: Call>(
        &self,
        params: &C::Params,
        busy: Duration,
    ) -> Result<C::Result, Error> {
        let mut retry = Retry::default();
        loop {
            match self.call::<C>(params, busy).await {
                Ok(result) => return Ok(result),
                Err(error) => retry.pause(self, error).await?,
            }
        }
    }

    /// An idle one, or else a new one.
    async fn connection(&self) -> Result<Connection, Error> {
        let idle = std::iter::from_fn(|| self.shared().idle.pop()).find_map(Connection::if_alive);
        match idle {
            Some(connection) => Ok(connection),
            None => self.connect().await,
        }
    }

    /// Keeps `connection` for the next call, if it is still of use after `error`.
    fn release(&self, connection: Connection, error: Option<&Error>) {
        let mut shared = self.shared();
        shared.has_connected |= connection.is_greeted();
        match error {
            // The others went the same way.
            Some(Error::Lost(_)) => shared.idle.clear(),
            None | Some(Error::Daemon(_) | Error::Unsupported(_))
                if connection.is_in_step() && shared.idle.len() < IDLE_CONNECTIONS =>
            {
                shared.idle.push(connection);
            }
            _ => {}
        }
    }

    async fn connect(&self) -> Result<Connection, Error> {
        let stream = match self.connector.address() {
            Address::Local if self.connector.user_name().is_none() => {
                connect_local(self.connector.far_program(&FAR_END))
                    .await
                    .map_err(Error::NoDaemon)?
            }
            _ => self.connector.far_end(&FAR_END).await?,
        };
        let login =
            if self.shared().has_connected { Duration::ZERO } else { self.connector.login_wait() };
        Ok(Connection::new(stream, login))
    }

    fn shared(&self) -> std::sync::MutexGuard<'_, Shared> {
        self.shared.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// How long either end may say nothing, so that silence always means a lost link.
    fn keepalive(&self) -> Duration {
        LONGEST_KEEPALIVE.min(self.silence / 3)
    }
}

impl std::fmt::Debug for Client {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_tuple("Client").field(self.connector.address()).finish()
    }
}

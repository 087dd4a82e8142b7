//! The client: typed calls over connections that are made again when they break.

mod connection;
mod error;
mod follower;
mod job;
mod jobs;
mod local;
mod manage;
mod outbox;
mod plain;
mod polling;
mod retry;
mod stdin;
mod summary;
mod transfer;
mod wait;

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use sandwire_connect::{Connector, FarEnd, Local};
use sandwire_session_proto::Call;

use self::connection::Connection;
pub use self::error::Error;
pub use self::follower::{Follower, Piece};
pub use self::job::{Command, Output};
pub use self::local::connect_local;
pub use self::manage::Keyboard;
use self::retry::Retry;
pub use self::stdin::Stdin;
pub use self::summary::{Span, Summarizing, Summary, SummaryLimits};
pub use self::wait::{Wait, Waited};

const FAR_END: FarEnd = FarEnd {
    program: "sandwire-guardian",
    arguments: &["serve", "--listen", "stdio"],
    local: Local::Daemon(|program| Box::pin(async move { connect_local(&program).await })),
};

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
    idle: Arc<Mutex<Vec<Connection>>>,
}

impl Client {
    /// A client for the daemon at `connector`'s place. Nothing is opened yet.
    pub fn new(connector: Connector) -> Self {
        Self { connector, idle: Arc::default() }
    }

    /// Sends one request, once. `busy` is how long the daemon may rightly take over it.
    pub async fn call<C: Call>(
        &self,
        params: &C::Params,
        busy: Duration,
    ) -> Result<C::Result, Error> {
        let mut connection = self.connection().await?;
        let outcome = connection.call::<C>(params, busy).await;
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
        let mut retry = Retry::new(&self.connector);
        loop {
            match self.call::<C>(params, busy).await {
                Ok(result) => return Ok(result),
                Err(error) => retry.pause(error).await?,
            }
        }
    }

    /// An idle one, or else a new one.
    async fn connection(&self) -> Result<Connection, Error> {
        match std::iter::from_fn(|| self.idle().pop()).find_map(Connection::if_alive) {
            Some(connection) => Ok(connection),
            None => Ok(Connection::new(self.connector.far_end(&FAR_END).await?)),
        }
    }

    /// Keeps `connection` for the next call, if it is still of use after `error`.
    fn release(&self, connection: Connection, error: Option<&Error>) {
        if connection.is_greeted() {
            self.connector.note_answer();
        }
        let mut idle = self.idle();
        match error {
            // The others went the same way.
            Some(Error::Link(_)) => idle.clear(),
            None | Some(Error::Daemon(_) | Error::Unsupported(_))
                if connection.is_in_step() && idle.len() < IDLE_CONNECTIONS =>
            {
                idle.push(connection);
            }
            _ => {}
        }
    }

    fn idle(&self) -> std::sync::MutexGuard<'_, Vec<Connection>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn silence(&self) -> Duration {
        self.connector.patience().limit()
    }

    /// How long either end may say nothing, so that silence always means a lost link.
    fn keepalive(&self) -> Duration {
        LONGEST_KEEPALIVE.min(self.silence() / 3)
    }
}

impl std::fmt::Debug for Client {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_tuple("Client").field(self.connector.address()).finish()
    }
}

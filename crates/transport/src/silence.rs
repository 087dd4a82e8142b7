use std::io;
use std::pin::pin;
use std::time::Duration;

use tokio::time::timeout;

/// How long a client waits on a link that says nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Patience {
    /// After this long the link counts as lost; never, if `None`. Both ends send keepalives, so a
    /// command that prints nothing, or a reader that is slow, does not count.
    pub silence: Option<Duration>,
    /// How much longer the first answer may take, as while a person types a password.
    pub login: Duration,
}

impl Default for Patience {
    fn default() -> Self {
        Self { silence: Some(Duration::from_secs(30)), login: Duration::ZERO }
    }
}

impl Patience {
    /// The limit on each wait but the first.
    pub fn limit(self) -> Duration {
        self.silence.unwrap_or(Duration::MAX)
    }

    /// The limit on the wait for the first answer.
    pub fn first_limit(self) -> Duration {
        self.limit().saturating_add(self.login)
    }
}

/// A process that was itself stopped finds its timer expired before it has looked at its sockets.
const SECOND_LOOK: Duration = Duration::from_millis(50);

/// Awaits `read`, unless the link stays silent for longer than `silence`.
pub async fn unless_silent<T>(
    silence: Duration,
    read: impl Future<Output = io::Result<T>>,
) -> io::Result<T> {
    let mut read = pin!(read);
    for wait in [silence, SECOND_LOOK] {
        if let Ok(read) = timeout(wait, &mut read).await {
            return read;
        }
    }
    Err(silent(silence))
}

/// The error for a link that was silent for that long.
pub fn silent(silence: Duration) -> io::Error {
    io::Error::new(io::ErrorKind::TimedOut, format!("the link was silent for {silence:?}"))
}

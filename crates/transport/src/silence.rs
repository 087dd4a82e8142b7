use std::io;
use std::pin::pin;
use std::time::Duration;

use tokio::time::timeout;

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

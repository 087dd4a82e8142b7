//! Whether, and when, a request that does no harm twice is sent again.

use sandwire_connect::Backoff;
use sandwire_session_proto::Code;

use super::{Client, Error};

/// A link that has never worked gets this many tries, so that a wrong address fails soon.
const FIRST_CONTACT_ATTEMPTS: u32 = 10;

/// A guardian that is ending is gone well within this many tries.
const GUARDIAN_ATTEMPTS: u32 = 50;

/// The failures of one request so far.
#[derive(Default)]
pub(super) struct Retry {
    backoff: Option<Backoff>,
    attempts: u32,
    may_have_arrived: bool,
    /// The guardian has answered before, so a stall of it is waited out like a lost link.
    was_served: bool,
}

impl Retry {
    /// For a stream that has opened: the time to reconnect begins anew at its next loss.
    pub(super) fn after_success() -> Self {
        Self { may_have_arrived: true, was_served: true, ..Self::default() }
    }

    /// Waits until the next attempt is due, or gives the error to end with.
    pub(super) async fn pause(&mut self, client: &Client, error: Error) -> Result<(), Error> {
        self.attempts += 1;
        let has_connected = client.shared().has_connected;
        let may_pass = match &error {
            Error::Daemon(error) if error.code == Code::STALLED => self.was_served,
            Error::Daemon(error) => {
                [Code::RELAY_BROKEN, Code::RETIRING].contains(&error.code)
                    && self.attempts < GUARDIAN_ATTEMPTS
            }
            Error::Lost(_) => {
                has_connected || (self.attempts < FIRST_CONTACT_ATTEMPTS && !error.is_explained())
            }
            Error::Connect(_) | Error::NoDaemon(_) => has_connected || self.may_have_arrived,
            _ => false,
        };
        self.may_have_arrived |= matches!(error, Error::Lost(_));
        let backoff = self.backoff.get_or_insert_with(|| Backoff::new(client.reconnect));
        if may_pass && backoff.pause().await {
            tracing::info!("trying again: {error}");
            return Ok(());
        }
        Err(match error {
            Error::Connect(_) | Error::NoDaemon(_) if self.may_have_arrived => {
                Error::Lost(std::io::Error::other(error))
            }
            error => error,
        })
    }
}

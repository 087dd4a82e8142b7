use std::time::Duration;

use sandwire_transport::{LinkError, LinkErrorKind};

use crate::{Backoff, Connector};

/// An address that has never worked gets this many attempts, so that a wrong one fails soon.
pub(crate) const FIRST_CONTACT_ATTEMPTS: u32 = 10;

/// Decides whether a request that does no harm twice is sent again, and remembers whether any of
/// its attempts may have had an effect.
#[derive(Debug)]
pub struct Retry {
    connector: Connector,
    reconnect: Duration,
    backoff: Option<Backoff>,
    attempts: u32,
    may_have_run: bool,
}

impl Retry {
    pub(crate) fn new(connector: Connector, reconnect: Duration) -> Self {
        Self { connector, reconnect, backoff: None, attempts: 0, may_have_run: false }
    }

    /// The request has been served. The time to reconnect begins anew at the next loss.
    pub fn note_progress(&mut self) {
        self.connector.note_answer();
        self.backoff = None;
        self.attempts = 0;
        self.may_have_run = true;
    }

    /// An attempt has failed in a way that leaves its outcome unknown.
    pub fn note_unknown_outcome(&mut self) {
        self.may_have_run = true;
    }

    /// Whether any attempt so far may have had an effect.
    pub fn may_have_run(&self) -> bool {
        self.may_have_run
    }

    /// Waits until the next attempt is due. Returns false once the time to reconnect is up.
    pub async fn pause(&mut self) -> bool {
        self.attempts += 1;
        self.backoff.get_or_insert_with(|| Backoff::new(self.reconnect)).pause().await
    }

    /// Waits until the next attempt is due after `error`, or gives the error to end with.
    pub async fn pause_after(&mut self, error: LinkError) -> Result<(), LinkError> {
        let has_worked = self.connector.has_been_answered();
        let may_pass = match error.kind() {
            LinkErrorKind::Unreachable => has_worked || self.may_have_run,
            LinkErrorKind::Lost | LinkErrorKind::Silent => has_worked || error.is_transient(),
            _ => false,
        };
        self.may_have_run |= !error.never_started();
        if may_pass && (has_worked || self.attempts < FIRST_CONTACT_ATTEMPTS) && self.pause().await
        {
            tracing::info!("trying again: {error}");
            return Ok(());
        }
        Err(if self.may_have_run { error.after_unknown_outcome() } else { error })
    }
}

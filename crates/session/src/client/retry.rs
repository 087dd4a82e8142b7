//! Which failures of a request that does no harm twice are waited out.

use sandwire_connect::Connector;
use sandwire_session_proto::Code;

use super::Error;

/// A guardian that is ending is gone well within this many attempts.
const GUARDIAN_ATTEMPTS: u32 = 50;

pub(super) struct Retry {
    link: sandwire_connect::Retry,
    guardian_failures: u32,
    /// The guardian has answered before, so a stall of it is waited out like a lost link.
    was_served: bool,
}

impl Retry {
    pub(super) fn new(connector: &Connector) -> Self {
        Self { link: connector.retry(), guardian_failures: 0, was_served: false }
    }

    /// A stream has opened.
    pub(super) fn note_progress(&mut self) {
        self.link.note_progress();
        self.guardian_failures = 0;
        self.was_served = true;
    }

    /// Waits until the next attempt is due, or gives the error to end with.
    pub(super) async fn pause(&mut self, error: Error) -> Result<(), Error> {
        let code = match error {
            Error::Link(error) => return Ok(self.link.pause_after(error).await?),
            Error::Daemon(ref error) => error.code,
            error => return Err(error),
        };
        self.guardian_failures += 1;
        let may_pass = match code {
            Code::STALLED => self.was_served,
            Code::RELAY_BROKEN | Code::RETIRING => self.guardian_failures < GUARDIAN_ATTEMPTS,
            _ => false,
        };
        if !error.never_started() {
            self.link.note_unknown_outcome();
        }
        if may_pass && self.link.pause().await {
            tracing::info!("trying again: {error}");
            return Ok(());
        }
        // Only the session's own guardian can tell that an earlier attempt has had no effect.
        if self.link.may_have_run() && [Code::RETIRING, Code::GUARDIAN_UNAVAILABLE].contains(&code)
        {
            return Err(Code::RELAY_BROKEN
                .because(format!("the outcome is unknown: {error}"))
                .into());
        }
        Err(error)
    }
}

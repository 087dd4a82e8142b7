use std::time::Duration;

use tokio::time::Instant;

/// Short, because a microVM boots in a tenth of a second.
const FIRST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

/// Growing pauses between attempts, for a limited time.
#[derive(Debug, Clone)]
pub struct Backoff {
    began: Instant,
    patience: Duration,
    pause: Duration,
}

impl Backoff {
    /// The time begins now.
    pub fn new(patience: Duration) -> Self {
        Self { began: Instant::now(), patience, pause: FIRST_PAUSE }
    }

    pub(crate) fn remaining(&self) -> Duration {
        self.patience.saturating_sub(self.began.elapsed())
    }

    /// Waits for the next attempt. `false` means that the time is up.
    pub async fn pause(&mut self) -> bool {
        let remaining = self.remaining();
        if remaining.is_zero() {
            return false;
        }
        tokio::time::sleep(self.pause.min(remaining)).await;
        // A long outage is not worth five logins a second.
        self.pause = LONGEST_PAUSE.max(self.began.elapsed() / 20).min(self.pause * 2);
        true
    }
}

//! Answers hooks: each within its deadline, and none behind another.

mod context;
mod input;
mod queue;
mod serve;
mod servers;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use sandwire_hooks_proto::{Body, Decision, Event, Kind, Provider, Undecodable};
use tokio::time::{Instant, timeout_at};

use crate::{Failure, Handler};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(55);
const MAX_TIMEOUT: Duration = Duration::from_secs(24 * 60 * 60);

/// OpenCode's frames do not say how long its shims wait.
const OPENCODE_PATIENCE: Duration = Duration::from_secs(30);

/// A handler, in one host's dialect.
pub struct Daemon<H> {
    provider: Provider,
    handler: H,
    patience: Option<Duration>,
}

impl<H: Handler> Daemon<H> {
    /// A daemon for that host.
    pub fn new(provider: Provider, handler: H) -> Self {
        Self {
            provider,
            handler,
            patience: (provider == Provider::OpenCode).then_some(OPENCODE_PATIENCE),
        }
    }

    /// How long the host waits for a reply, where a frame does not say. Gates get 90% of that.
    #[must_use]
    pub fn patience(self, patience: Option<Duration>) -> Self {
        Self { patience: patience.or(self.patience), ..self }
    }

    /// The reply to one frame, which is how Claude Code calls. That host names its project in the
    /// variable `CLAUDE_PROJECT_DIR`.
    pub async fn answer(&self, frame: &[u8]) -> Vec<u8> {
        let deadline = Instant::now() + self.allowance(self.patience);
        let mut reply = Vec::new();
        match self.provider.decode(frame).map(|frame| (frame.seq, frame.body)) {
            Ok((seq, Body::Event(mut event))) => {
                if self.provider == Provider::Claude {
                    event.project = claude_project().unwrap_or_else(|| event.session.cwd.clone());
                }
                let event = Arc::from(event);
                self.decide(&event, deadline).await.write(seq, &event, &mut reply);
            }
            Ok((seq, _)) => self.acknowledge(seq, &mut reply),
            Err(refused) => self.refuse(refused.seq.unwrap_or(0), refused, &mut reply),
        }
        reply
    }

    /// Decides on an event that came in no frame, and records that.
    pub(crate) async fn decide_now(&self, event: &Arc<Event>) -> Decision {
        self.decide(event, Instant::now() + self.allowance(self.patience)).await
    }

    fn allowance(&self, patience: Option<Duration>) -> Duration {
        let limits =
            patience.map(|patience| patience / 10 * 9).into_iter().chain(self.handler.timeout());
        limits.min().unwrap_or(DEFAULT_TIMEOUT).min(MAX_TIMEOUT)
    }

    async fn decide(&self, event: &Arc<Event>, deadline: Instant) -> Decision {
        let deciding =
            AssertUnwindSafe(async { self.handler.decide(event, deadline).await }).catch_unwind();
        self.conclude(
            event,
            match timeout_at(deadline, deciding).await {
                Ok(Ok(decided)) => decided.map_err(Failure::Handler),
                Ok(Err(_)) => Err(Failure::Panicked),
                Err(_) => Err(Failure::TimedOut),
            },
        )
    }

    /// Records an outcome, and gives what to tell the host.
    fn conclude(&self, event: &Event, outcome: Result<Decision, Failure>) -> Decision {
        let fail = self.handler.fail();
        let (decision, failure) = match outcome {
            Ok(decision) => (decision.fitted(event), None),
            Err(failure) => (fail.decision(&failure).fitted(event), Some(failure)),
        };
        match self.handler.record(event, &decision, failure.as_ref()) {
            Ok(()) => decision,
            Err(error) => decision.and(fail.decision(&Failure::Unrecorded(error))).fitted(event),
        }
    }

    fn refuse(&self, seq: i64, refused: Undecodable, reply: &mut Vec<u8>) {
        let mut event = Event::new(self.provider, refused.kind);
        event.hook = refused.hook.to_owned();
        self.conclude(&event, Err(Failure::Undecodable(refused.fault))).write(seq, &event, reply);
    }

    fn acknowledge(&self, seq: i64, reply: &mut Vec<u8>) {
        Decision::default().write(seq, &Event::new(self.provider, Kind::Other), reply);
    }
}

fn claude_project() -> Option<String> {
    std::env::var("CLAUDE_PROJECT_DIR").ok().filter(|root| !root.is_empty())
}

//! Who decides, and what happens when they cannot.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use sandwire_hooks_proto::{Decision, Event, Fault};
use serde::Deserialize;
use tokio::time::Instant;

/// Any error of a handler's own.
pub type HandlerError = Box<dyn std::error::Error + Send + Sync>;

/// Decides on events, several at a time.
pub trait Handler: Sync {
    /// It must not block the thread. At `deadline` the future is dropped.
    fn decide(
        &self,
        event: &Arc<Event>,
        deadline: Instant,
    ) -> impl Future<Output = Result<Decision, HandlerError>> + Send;

    /// Hears that a daemon has read input, before the events in it are decided.
    fn refresh(&self) {}

    /// Hears once of every event, with what its host is told. An error is a [`Failure`].
    fn record(
        &self,
        _event: &Event,
        _decision: &Decision,
        _failure: Option<&Failure>,
    ) -> io::Result<()> {
        Ok(())
    }

    /// What a [`Failure`] means.
    fn fail(&self) -> Fail {
        Fail::Closed
    }

    /// The most time to give it. The host's limit may be lower.
    fn timeout(&self) -> Option<Duration> {
        None
    }
}

/// What becomes of a gate that could not be decided.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Fail {
    /// It is denied.
    #[default]
    Closed,
    /// It gets no decision.
    Open,
}

impl Fail {
    pub(crate) fn decision(self, failure: &Failure) -> Decision {
        tracing::warn!("{:?}", failure.to_string());
        match self {
            Self::Closed => Decision::deny(format!("sandwire could not check this: {failure}")),
            Self::Open => Decision::default(),
        }
    }
}

/// Why an event was not decided.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Failure {
    /// Its frame could not be read.
    #[error(transparent)]
    Undecodable(Fault),
    /// The handler returned an error.
    #[error(transparent)]
    Handler(HandlerError),
    /// The handler panicked.
    #[error("the handler panicked")]
    Panicked,
    /// Its deadline passed.
    #[error("there was no decision in time")]
    TimedOut,
    /// The events that wait for the handler have used up their memory.
    #[error("too many events are waiting")]
    Overloaded,
    /// [`Handler::record`] returned an error.
    #[error("cannot write the audit log: {0}")]
    Unrecorded(io::Error),
}

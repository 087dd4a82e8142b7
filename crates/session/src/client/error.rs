use std::io;

use sandwire_session_proto::outcome::ActionError;
use sandwire_session_proto::stream::Job;
use sandwire_session_proto::{Capability, Code, NegotiationError, RpcError, frame};
use sandwire_transport::{Printable, carrier, os_reason};

/// Why a call has no result. [`never_started`](Self::never_started) says whether it had an effect.
/// The messages escape control characters from the far end; the fields do not.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The place was not reached.
    #[error(transparent)]
    Connect(#[from] sandwire_connect::Error),
    /// This machine's daemon could not be started.
    #[error("cannot start the daemon: {}", os_reason(.0))]
    NoDaemon(io::Error),
    /// The request does not fit a frame.
    #[error("cannot send the request: {0}")]
    Unsendable(frame::Error),
    /// The daemon cannot do this.
    #[error(
        "{0} (to upgrade, run `sandwire-remote install` with this address, then `sandwire-guardian shutdown`)"
    )]
    Unsupported(#[from] NegotiationError),
    /// Pipes were asked for, and the daemon or the session's guardian has none.
    #[error(
        "nothing ran, because this session's guardian has no pipes (after `sandwire-remote install` \
         and `sandwire-guardian shutdown` at this address, a new session has them)"
    )]
    NoPipes,
    /// The job takes no more input.
    #[error("{}, after {taken} bytes of input", Printable(.reason))]
    Input {
        /// Why not.
        reason: String,
        /// How much of this writer's input it is known to have taken.
        taken: u64,
    },
    /// The daemon answered with an error.
    #[error("{}", Printable(.0))]
    Daemon(#[from] RpcError),
    /// The shell refused an action.
    #[error("{}", Printable(.0))]
    Action(#[from] ActionError),
    /// The link broke or went silent, and did not come back in time.
    #[error("connection lost, so the outcome is unknown: {}", os_reason(.0))]
    Lost(io::Error),
    /// The first bytes were no frame.
    #[error(
        "the far end sent \"{}\" instead of a frame: is it a guardian, and do its shell's start-up \
         files print nothing?",
        Printable(.0)
    )]
    NotADaemon(String),
    /// An answer made no sense.
    #[error("the daemon broke the protocol: {}", Printable(.0))]
    Protocol(frame::Error),
    /// The job has started, and then this went wrong. It may still be running.
    #[error("{cause}; `wait` finds the job again by its id, {}", Printable(.id))]
    JobStillRunning {
        /// The job.
        id: String,
        /// What went wrong.
        cause: Box<Error>,
    },
    /// [`Client::output`](crate::Client::output) cannot return all of the output.
    #[error("the output of job {} is too long to collect, or no longer kept whole", Printable(.id))]
    Incomplete {
        /// The job, which can still be followed.
        id: String,
    },
}

impl Error {
    /// Whether the request certainly had no effect.
    pub fn never_started(&self) -> bool {
        match self {
            Self::Connect(_)
            | Self::NoDaemon(_)
            | Self::Unsendable(_)
            | Self::Unsupported(_)
            | Self::NoPipes
            | Self::Action(_) => true,
            Self::Daemon(error) => {
                ![Code::RELAY_BROKEN, Code::INTERRUPT_FAILED, Code::STALLED].contains(&error.code)
            }
            _ => false,
        }
    }

    /// This error, as one that came after `job` had started.
    pub fn of_job(self, job: &Job) -> Self {
        Self::JobStillRunning { id: job.id.clone(), cause: Box::new(self) }
    }

    pub(super) fn closed() -> Self {
        Self::Lost(io::Error::other("the far end closed the connection"))
    }

    /// Whether control, or an older guardian behind it, lacks the capability `sandwire.pipes`.
    pub(super) fn means_no_pipes(&self) -> bool {
        match self {
            Self::Unsupported(error) => *error == NegotiationError::Missing(Capability::Pipes),
            Self::Daemon(error) => error.code == Code::METHOD_NOT_FOUND,
            _ => false,
        }
    }

    /// Whether the far end said why it ended, as `ssh` does for a refused login.
    pub(super) fn is_explained(&self) -> bool {
        let Self::Lost(error) = self else { return false };
        error
            .get_ref()
            .and_then(|cause| cause.downcast_ref::<carrier::Failed>())
            .is_some_and(|it| !it.stderr.is_empty())
    }
}

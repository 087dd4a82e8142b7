use sandwire_connect::PartialOutput;
use sandwire_session_proto::outcome::ActionError;
use sandwire_session_proto::stream::Job;
use sandwire_session_proto::{Capability, Code, NegotiationError, RpcError, frame};
use sandwire_transport::{LinkError, Printable};

/// Why a call has no result. [`never_started`](Self::never_started) says whether it had an effect.
/// The messages escape control characters from the far end; the fields do not.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The daemon was not reached, was lost for good, or is none.
    #[error(transparent)]
    Link(#[from] LinkError),
    /// The request does not fit a frame.
    #[error("cannot send the request: {0}")]
    Unsendable(frame::Error),
    /// A directory's name is not UTF-8, which the protocol cannot carry.
    #[error("nothing ran, because {} is not UTF-8", Printable(.0.display()))]
    NotUtf8(std::path::PathBuf),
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
    /// The daemon, or the session's guardian, lacks the capability `sandwire.jobs`.
    #[error(
        "this daemon or session is too old to {wanted} (after `sandwire-remote install` and \
         `sandwire-guardian shutdown` at this address, new sessions have sandwire.jobs)"
    )]
    Outdated {
        /// What it was asked to do.
        wanted: &'static str,
    },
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
    /// The job has started, and then this went wrong. It may still be running.
    #[error("{cause}; `wait` finds the job again by its id, {}", Printable(.id))]
    JobStillRunning {
        /// The job.
        id: String,
        /// What went wrong.
        cause: Box<Error>,
        /// What [`Client::output`](crate::Client::output) had collected by then.
        output: PartialOutput,
    },
    /// [`Client::output`](crate::Client::output) cannot return all of the output.
    #[error("the output of job {} is too long to collect, or no longer kept whole", Printable(.id))]
    Incomplete {
        /// The job, which can still be followed.
        id: String,
        /// The start of its output.
        output: PartialOutput,
    },
}

/// The errors that a daemon gives before it has done anything.
const REFUSALS: [Code; 8] = [
    Code::INVALID_REQUEST,
    Code::METHOD_NOT_FOUND,
    Code::INVALID_PARAMS,
    Code::GUARDIAN_UNAVAILABLE,
    Code::NOT_FOUND,
    Code::RETIRING,
    Code::BUSY,
    Code::REFUSED,
];

impl Error {
    /// Whether the request certainly had no effect.
    pub fn never_started(&self) -> bool {
        match self {
            Self::Link(error) => error.never_started(),
            Self::Unsendable(_) | Self::NotUtf8(_) | Self::Unsupported(_) | Self::NoPipes => true,
            Self::Outdated { .. } => true,
            // These two can come after part of some input was typed.
            Self::Action(error) => {
                !matches!(error, ActionError::CommandExecution(_) | ActionError::Other(_))
            }
            Self::Daemon(error) => REFUSALS.contains(&error.code),
            _ => false,
        }
    }

    /// This error, as one that came after `job` had started.
    pub fn of_job(self, job: &Job) -> Self {
        Self::JobStillRunning {
            id: job.id.clone(),
            cause: Box::new(self),
            output: PartialOutput::default(),
        }
    }

    /// How the link has failed, if that is the cause.
    pub fn link(&self) -> Option<&LinkError> {
        match self {
            Self::Link(error) => Some(error),
            Self::JobStillRunning { cause, .. } => cause.link(),
            _ => None,
        }
    }

    /// What [`Client::output`](crate::Client::output) had collected.
    pub fn partial_output(&self) -> Option<&PartialOutput> {
        match self {
            Self::JobStillRunning { output, .. } | Self::Incomplete { output, .. } => Some(output),
            _ => None,
        }
    }

    /// For a failure to read a frame.
    pub(super) fn unreadable(error: frame::Error) -> Self {
        Self::Link(match error {
            frame::Error::Io(error) => error.into(),
            error => LinkError::protocol(error),
        })
    }

    /// Whether control, or an older guardian behind it, lacks the capability `sandwire.pipes`.
    pub(super) fn means_no_pipes(&self) -> bool {
        self.means_missing(Capability::Pipes)
    }

    /// The same for `sandwire.jobs`.
    pub(super) fn means_no_jobs(&self) -> bool {
        self.means_missing(Capability::Jobs)
    }

    /// This error of a method of `sandwire.jobs`, in clearer words if the daemon lacks that.
    pub(super) fn needing_jobs(self, wanted: &'static str) -> Self {
        if self.means_no_jobs() { Self::Outdated { wanted } } else { self }
    }

    fn means_missing(&self, capability: Capability) -> bool {
        match self {
            Self::Unsupported(error) => *error == NegotiationError::Missing(capability),
            Self::Daemon(error) => error.code == Code::METHOD_NOT_FOUND,
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn input_that_was_typed_in_part_may_have_had_an_effect() {
        let stalled = ActionError::CommandExecution("part of it was typed".into());
        assert!(!Error::from(stalled).never_started());
        assert!(Error::from(ActionError::CommandNotAllowed("ls".into())).never_started());
    }
}

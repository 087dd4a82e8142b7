use std::io;

use sandwire_exec_proto::{Channel, DecodeError, Failure, MAX_LINE_BYTES, StartFailure};
use sandwire_transport::{LinkError, Printable, os_reason};

/// Why there is no exit status. [`never_started`](Self::never_started) says whether trying again
/// is safe. The messages escape control characters from the far end; the fields do not.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The arguments and environment do not fit a frame, so nothing was sent.
    #[error("the command and its environment take more than {MAX_LINE_BYTES} bytes")]
    TooLarge,
    /// The request needs this, and the agent lacks it or was not to be asked.
    #[error(
        "nothing was done, because that needs an agent with the capability `{0}` (if it is too old, run `sandwire-remote install` with this address)"
    )]
    Unsupported(sandwire_exec_proto::extension::Capability),
    /// The program did not start.
    #[error("{}", Printable(.message))]
    Start {
        /// Why.
        failure: StartFailure,
        /// The agent's words.
        message: String,
    },
    /// The agent refused the request.
    #[error("agent: {}", Printable(.message))]
    Refused {
        /// The agent's words.
        message: String,
    },
    /// The agent gave up on the session.
    #[error("agent: {}", Printable(.message))]
    Agent {
        /// The agent's words.
        message: String,
    },
    /// The agent was lost, or is none.
    #[error(transparent)]
    Link(#[from] LinkError),
    /// The caller's own stdin, stdout or stderr failed. The command was told to end.
    #[error("cannot {} {channel}: {}", if *.channel == Channel::Stdin { "read" } else { "write" }, os_reason(.cause))]
    Local {
        /// Which one.
        channel: Channel,
        /// How it failed.
        cause: io::Error,
    },
    /// [`Command::output`](crate::Command::output) met its limit. The command was told to end.
    #[error("the command wrote more than {limit} bytes to {channel}")]
    OutputLimit {
        /// The stream that was too long.
        channel: Channel,
        /// The limit.
        limit: usize,
    },
}

impl Error {
    /// Whether the command certainly did not run. Otherwise it may have, in part or whole.
    pub fn never_started(&self) -> bool {
        match self {
            Self::TooLarge | Self::Unsupported(_) | Self::Start { .. } | Self::Refused { .. } => {
                true
            }
            Self::Link(error) => error.never_started(),
            _ => false,
        }
    }

    /// `first` says that no other frame came before the failure.
    pub(super) fn reported(message: String, first: bool) -> Self {
        match Failure::of(&message) {
            Failure::Start(failure) if first => Self::Start { failure, message },
            Failure::Refused if first => Self::Refused { message },
            _ => Self::Agent { message },
        }
    }

    pub(super) fn undecodable(error: DecodeError, first: bool) -> Self {
        Self::Link(match error {
            DecodeError::Io(cause) => cause.into(),
            DecodeError::Malformed { excerpt, .. } if first && !excerpt.starts_with("{\"type") => {
                LinkError::wrong_peer(&excerpt, "an agent")
            }
            // The last line of a stream that was cut.
            DecodeError::Malformed { cause, .. } if cause.is_eof() => LinkError::closed(),
            error => LinkError::protocol(error),
        })
    }
}

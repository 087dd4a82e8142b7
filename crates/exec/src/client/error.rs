use std::io;

use sandwire_exec_proto::{Channel, DecodeError, Failure, MAX_LINE_BYTES, StartFailure};
use sandwire_transport::{Endpoint, LinkError, Printable, os_reason};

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
        /// What it had written by then.
        output: PartialOutput,
    },
    /// [`Command::output`](crate::Command::output) has failed after the command wrote something.
    #[error("{cause}")]
    Partial {
        /// What went wrong.
        cause: Box<Error>,
        /// What it had written by then.
        output: PartialOutput,
    },
    /// A forward cannot listen on this machine.
    #[error("cannot listen on {endpoint}: {}", os_reason(.cause))]
    Listen {
        /// Where.
        endpoint: Endpoint,
        /// Why.
        cause: io::Error,
    },
    /// A reverse forward cannot connect on this machine.
    #[error("cannot connect to {endpoint} on this machine: {}", os_reason(.cause))]
    Connect {
        /// Where.
        endpoint: Endpoint,
        /// Why.
        cause: io::Error,
    },
}

/// What a command had written before an error.
#[derive(Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PartialOutput {
    /// To its stdout.
    pub stdout: Vec<u8>,
    /// To its stderr.
    pub stderr: Vec<u8>,
}

impl PartialOutput {
    /// The output with these two streams.
    pub fn new(stdout: Vec<u8>, stderr: Vec<u8>) -> Self {
        Self { stdout, stderr }
    }
}

/// Only the sizes, or an `unwrap` would print megabytes.
impl std::fmt::Debug for PartialOutput {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let mut sizes = formatter.debug_struct("PartialOutput");
        sizes.field("stdout_bytes", &self.stdout.len());
        sizes.field("stderr_bytes", &self.stderr.len());
        sizes.finish()
    }
}

impl Error {
    /// Whether the command certainly did not run. Otherwise it may have, in part or whole.
    pub fn never_started(&self) -> bool {
        match self {
            Self::TooLarge
            | Self::Unsupported(_)
            | Self::Start { .. }
            | Self::Refused { .. }
            | Self::Listen { .. }
            | Self::Connect { .. } => true,
            Self::Link(error) => error.never_started(),
            _ => false,
        }
    }

    /// How the link has failed, if that is the cause.
    pub fn link(&self) -> Option<&LinkError> {
        match self {
            Self::Link(error) => Some(error),
            Self::Partial { cause, .. } => cause.link(),
            _ => None,
        }
    }

    /// What [`Command::output`](crate::Command::output) had collected.
    pub fn partial_output(&self) -> Option<&PartialOutput> {
        match self {
            Self::OutputLimit { output, .. } | Self::Partial { output, .. } => Some(output),
            _ => None,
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

use std::io;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::time::Duration;

use sandwire_transport::{Printable, os_reason};

use crate::proto;

/// Why an operation has failed. No message shows the claim token.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The program or its directory will not do.
    #[error("{} must be {must_be}", .path.display())]
    Config {
        /// The path.
        path: PathBuf,
        /// What it must be.
        must_be: &'static str,
    },
    /// The request breaks a rule, so no adapter was started.
    #[error("invalid request: {0}")]
    Request(proto::Error),
    /// The adapter could not be started or read.
    #[error("cannot run the adapter: {}", os_reason(.0))]
    Io(#[from] io::Error),
    /// What the adapter wrote breaks a rule, or says that the work did not complete.
    #[error("from the adapter: {}", Printable(.0))]
    Answer(#[from] proto::Error),
    /// The adapter exited with a failure.
    #[error("the adapter failed ({status}): {}", Printable(.stderr))]
    Failed {
        /// How it ended.
        status: ExitStatus,
        /// The beginning of what it wrote to stderr.
        stderr: String,
    },
    /// The adapter took too long.
    #[error("the adapter did not finish within {0:?}")]
    TimedOut(Duration),
    /// The adapter has exited, but something that it started holds its stdout or stderr.
    #[error("a process that the adapter left behind holds its output open")]
    HeldPipe,
}

impl Error {
    /// Whether another attempt is pointless.
    pub fn is_fatal(&self) -> bool {
        match self {
            Self::Config { .. } | Self::Request(_) => true,
            Self::Answer(error) => error.is_fatal(),
            _ => false,
        }
    }
}

use std::io;

use sandwire_fs_proto::{ContentHash, ErrorKind, Failure, Reply, name};
use sandwire_transport::{LinkError, Printable, os_reason};

use crate::{Mismatch, Report};

/// Why a call has failed. The messages escape control characters from the far end; the fields do not.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The server was not reached, was lost, or is none. What was under way may have happened.
    #[error(transparent)]
    Link(#[from] LinkError),
    /// The server refused or failed, and the connection lives on.
    #[error("{}: {}", shown(.path), Printable(.message))]
    File {
        /// The path that was asked for.
        path: String,
        /// What kind of failure.
        kind: ErrorKind,
        /// The server's words.
        message: String,
    },
    /// An edit or a write depended on a hash that the file no longer has. Nothing was changed.
    #[error("{}: it has {} since it was read; read it again", shown(.path), if .hash.is_some() { "changed" } else { "been removed" })]
    Stale {
        /// The file.
        path: String,
        /// Its hash now, unless it has gone.
        hash: Option<ContentHash>,
    },
    /// The text of an edit is absent, or is not unique. Nothing was changed.
    #[error("{}: {mismatch}", shown(.path))]
    Mismatch {
        /// The file.
        path: String,
        /// Which edit, and where its text stands.
        mismatch: Mismatch,
    },
    /// A copy has gone past a cap.
    #[error("the copy would be over its limit of {0} {1}")]
    OverLimit(u64, &'static str),
    /// A copy would do harm, and has not begun.
    #[error("{}: {hazard}", shown(.path))]
    Refused {
        /// The destination.
        path: String,
        /// What is wrong with it.
        hazard: Hazard,
    },
    /// This process cannot start the thread that a copy needs.
    #[error("{0}")]
    NoThread(std::sync::Arc<io::Error>),
    /// The caller has stopped a copy.
    #[error("interrupted")]
    Interrupted,
    /// A copy has stopped. Each file of the destination is old or whole.
    #[error("stopped at {}: {cause}", shown(.path))]
    Stopped {
        /// The first path that was not finished.
        path: String,
        /// Why.
        cause: Box<Error>,
        /// What it had done by then.
        report: Report,
    },
    /// A copy has gone through, but for some paths.
    #[error("{count} not copied, such as {}: {}", shown(&.first.path), Printable(&.first.message))]
    Incomplete {
        /// How many.
        count: u64,
        /// The first of them.
        first: Failure,
        /// What it has done.
        report: Report,
    },
}

/// Why a copy is refused.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Hazard {
    /// The copy would be copied again, without end.
    #[error("it lies inside the source, so the copy would copy itself")]
    InsideSource,
    /// A mirror would delete its source.
    #[error("it holds the source, which a copy that deletes would destroy")]
    HoldsSource,
    /// A mirror would empty the home.
    #[error("it is the home directory or above it, which a copy that deletes would empty")]
    HoldsHome,
    /// One source would replace another.
    #[error("two of the sources have this name")]
    SharedName,
}

fn shown(path: &str) -> Printable<String> {
    Printable(name::display(path))
}

impl Error {
    /// The kind, if the server has refused or failed.
    pub fn kind(&self) -> Option<ErrorKind> {
        match self {
            Self::File { kind, .. } => Some(*kind),
            Self::Stale { .. } | Self::Mismatch { .. } => Some(ErrorKind::Invalid),
            _ => None,
        }
    }

    /// Whether the request certainly had no effect, because it never reached the server or was refused
    /// as a whole.
    pub fn never_started(&self) -> bool {
        match self {
            Self::Link(error) => error.never_started(),
            Self::Stale { .. } | Self::Mismatch { .. } | Self::Refused { .. } => true,
            _ => false,
        }
    }

    /// How the link has failed, if that is the cause.
    pub fn link(&self) -> Option<&LinkError> {
        match self {
            Self::Link(error) => Some(error),
            Self::Stopped { cause, .. } => cause.link(),
            _ => None,
        }
    }

    /// What a copy has done all the same.
    pub fn report(&self) -> Option<Report> {
        match self {
            Self::Stopped { report, .. } | Self::Incomplete { report, .. } => Some(*report),
            _ => None,
        }
    }

    pub(crate) fn protocol(how: &str) -> Self {
        LinkError::protocol(how).into()
    }

    /// For a failure on this machine.
    pub(crate) fn io(path: &str, error: io::Error) -> Self {
        Self::unexpected(path, refusal(error))
    }

    /// The same error, naming `path`.
    pub(crate) fn at(self, path: &str) -> Self {
        match self {
            Self::File { kind, message, .. } => Self::file(path, kind, message),
            other => other,
        }
    }

    pub(crate) fn file(path: &str, kind: ErrorKind, message: impl Into<String>) -> Self {
        Self::File { path: path.into(), kind, message: message.into() }
    }

    /// The error for a reply that is not the one hoped for.
    pub(crate) fn unexpected(path: &str, reply: Reply) -> Self {
        match reply {
            Reply::Err { kind, message } => Self::File { path: path.into(), kind, message },
            Reply::Stale { hash } => Self::Stale { path: path.into(), hash },
            _ => Self::protocol("a reply of the wrong kind"),
        }
    }
}

/// The answer for a request that has failed with `error`.
pub(crate) fn refusal(error: io::Error) -> Reply {
    Reply::Err { kind: kind_of(&error), message: os_reason(&error) }
}

pub(crate) fn kind_of(error: &io::Error) -> ErrorKind {
    match error.kind() {
        io::ErrorKind::NotFound => ErrorKind::NotFound,
        io::ErrorKind::PermissionDenied => ErrorKind::PermissionDenied,
        io::ErrorKind::AlreadyExists => ErrorKind::AlreadyExists,
        io::ErrorKind::NotADirectory => ErrorKind::NotADirectory,
        io::ErrorKind::IsADirectory => ErrorKind::IsADirectory,
        io::ErrorKind::DirectoryNotEmpty => ErrorKind::DirectoryNotEmpty,
        io::ErrorKind::InvalidInput => ErrorKind::Invalid,
        // The system's own EFBIG is a limit on the server, which version 3 calls Other.
        io::ErrorKind::FileTooLarge if error.raw_os_error().is_none() => ErrorKind::TooLarge,
        _ => ErrorKind::Other,
    }
}

pub(crate) fn invalid(reason: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, reason)
}

pub(crate) const CHANGED: &str = "it changed while it was being copied";

pub(crate) fn changed() -> io::Error {
    io::Error::other(CHANGED)
}

//! One error for all the clients.

use std::io;

use crate::session::proto::Code;
use crate::{
    AddressError, InstallError, LinkError, LinkErrorKind, PartialOutput, exec, fs, session,
};

/// Any error of a [`Sandbox`](crate::Sandbox) or of its clients.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The text is no address.
    #[error(transparent)]
    Address(#[from] AddressError),
    /// The place was not reached, so nothing ran.
    #[error(transparent)]
    Connect(#[from] LinkError),
    /// From a command.
    #[error(transparent)]
    Exec(#[from] exec::Error),
    /// From a session.
    #[error(transparent)]
    Session(#[from] session::Error),
    /// From files.
    #[error(transparent)]
    Files(#[from] fs::Error),
    /// From an installation.
    #[error(transparent)]
    Install(#[from] InstallError),
}

impl Error {
    /// Whether the request certainly had no effect, in any attempt. Only then is it safe to repeat.
    pub fn never_started(&self) -> bool {
        match self {
            Self::Address(_) => true,
            Self::Connect(error) => error.never_started(),
            Self::Exec(error) => error.never_started(),
            Self::Session(error) => error.never_started(),
            Self::Files(error) => error.never_started(),
            Self::Install(_) => self.link().is_some_and(LinkError::never_started),
        }
    }

    /// The kind of I/O error that says best what has happened, in the sandbox or on the way there.
    pub fn kind(&self) -> io::ErrorKind {
        if let Some(link) = self.link() {
            return link_kind(link);
        }
        match self {
            Self::Address(_) => io::ErrorKind::InvalidInput,
            Self::Exec(error) => exec_kind(error),
            Self::Session(error) => session_kind(error),
            Self::Files(error) => files_kind(error),
            Self::Install(InstallError::Source { cause, .. }) => cause.kind(),
            Self::Connect(_) | Self::Install(_) => io::ErrorKind::Other,
        }
    }

    /// How the link has failed, if that is the cause.
    pub fn link(&self) -> Option<&LinkError> {
        match self {
            Self::Connect(error) | Self::Install(InstallError::Link(error)) => Some(error),
            Self::Address(_) | Self::Install(_) => None,
            Self::Exec(error) => error.link(),
            Self::Session(error) => error.link(),
            Self::Files(error) => error.link(),
        }
    }

    /// What had been collected of a command's output.
    pub fn partial_output(&self) -> Option<&PartialOutput> {
        match self {
            Self::Exec(error) => error.partial_output(),
            Self::Session(error) => error.partial_output(),
            _ => None,
        }
    }
}

fn link_kind(error: &LinkError) -> io::ErrorKind {
    match error.kind() {
        LinkErrorKind::Unreachable | LinkErrorKind::NotInstalled => {
            io::ErrorKind::ConnectionRefused
        }
        LinkErrorKind::User => io::ErrorKind::PermissionDenied,
        LinkErrorKind::Lost | LinkErrorKind::Silent => io::ErrorKind::ConnectionReset,
        _ => io::ErrorKind::ConnectionAborted,
    }
}

fn exec_kind(error: &exec::Error) -> io::ErrorKind {
    use exec::Error::*;
    match error {
        Start { failure: exec::StartFailure::NotFound, .. } => io::ErrorKind::NotFound,
        Start { failure: exec::StartFailure::User, .. } => io::ErrorKind::PermissionDenied,
        Start { message, .. } | Refused { message } | Agent { message } => kind_in(message),
        TooLarge => io::ErrorKind::ArgumentListTooLong,
        Unsupported(_) => io::ErrorKind::Unsupported,
        OutputLimit { .. } => io::ErrorKind::FileTooLarge,
        Local { cause, .. } | Listen { cause, .. } | Connect { cause, .. } => cause.kind(),
        Partial { cause, .. } => exec_kind(cause),
        _ => io::ErrorKind::Other,
    }
}

fn session_kind(error: &session::Error) -> io::ErrorKind {
    use session::Error::*;
    match error {
        Daemon(error) if error.code == Code::NOT_FOUND => io::ErrorKind::NotFound,
        Daemon(error) if error.code == Code::BUSY => io::ErrorKind::ResourceBusy,
        Daemon(error) if error.code == Code::INVALID_PARAMS => io::ErrorKind::InvalidInput,
        Daemon(error) => kind_in(&error.message),
        Unsendable(_) | NotUtf8(_) => io::ErrorKind::InvalidInput,
        Unsupported(_) | NoPipes | Outdated { .. } => io::ErrorKind::Unsupported,
        Input { .. } => io::ErrorKind::BrokenPipe,
        Incomplete { .. } => io::ErrorKind::FileTooLarge,
        JobStillRunning { cause, .. } => session_kind(cause),
        _ => io::ErrorKind::Other,
    }
}

fn files_kind(error: &fs::Error) -> io::ErrorKind {
    use fs::proto::ErrorKind::*;
    match error {
        fs::Error::File { kind, message, .. } => match kind {
            NotFound => io::ErrorKind::NotFound,
            PermissionDenied => io::ErrorKind::PermissionDenied,
            AlreadyExists => io::ErrorKind::AlreadyExists,
            NotADirectory => io::ErrorKind::NotADirectory,
            IsADirectory => io::ErrorKind::IsADirectory,
            DirectoryNotEmpty => io::ErrorKind::DirectoryNotEmpty,
            TooLarge => io::ErrorKind::FileTooLarge,
            Invalid => io::ErrorKind::InvalidInput,
            Other => kind_in(message),
        },
        fs::Error::Refused { .. } => io::ErrorKind::InvalidInput,
        fs::Error::OverLimit(..) => io::ErrorKind::FileTooLarge,
        fs::Error::Stopped { cause, .. } => files_kind(cause),
        fs::Error::Incomplete { first, .. } => kind_in(&first.message),
        _ => io::ErrorKind::Other,
    }
}

/// The kind of error that a message from the sandbox tells of, such as the output of a job that did
/// not start. The wire formats carry no error number, but a message ends with the kernel's reason.
pub fn kind_in(message: &str) -> io::ErrorKind {
    use io::ErrorKind::*;
    const REASONS: [(&str, io::ErrorKind); 13] = [
        ("no such file or directory", NotFound),
        ("permission denied", PermissionDenied),
        ("operation not permitted", PermissionDenied),
        ("file exists", AlreadyExists),
        ("not a directory", NotADirectory),
        ("is a directory", IsADirectory),
        ("no space left on device", StorageFull),
        ("quota exceeded", QuotaExceeded),
        ("read-only file system", ReadOnlyFilesystem),
        ("file too large", FileTooLarge),
        ("file name too long", InvalidFilename),
        ("argument list too long", ArgumentListTooLong),
        ("address already in use", AddrInUse),
    ];
    let message = message.trim_end().to_lowercase();
    REASONS.iter().find(|(reason, _)| message.ends_with(reason)).map_or(Other, |(_, kind)| *kind)
}

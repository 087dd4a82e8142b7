use std::fmt::{self, Display};
use std::io;

use crate::subprocess::Failed;
use crate::{Printable, os_reason};

/// The far end was not reached, was lost, or is not what it should be. Every client reports these
/// with this one type. Its message escapes control characters from the far end.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LinkError {
    kind: LinkErrorKind,
    may_have_run: bool,
    may_pass: bool,
    message: String,
}

/// What has gone wrong with a link.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum LinkErrorKind {
    /// No connection or login has come about.
    Unreachable,
    /// The far end lacks the program that serves this client.
    NotInstalled,
    /// The server cannot be started as the user that was asked for.
    User,
    /// The connection has ended.
    Lost,
    /// Nothing has come for longer than the limit on silence.
    Silent,
    /// What answers is no server of this kind.
    WrongPeer,
    /// The server has sent something that makes no sense.
    Protocol,
}

impl LinkError {
    fn new(kind: LinkErrorKind, message: impl Display) -> Self {
        use LinkErrorKind::{Lost, NotInstalled, Silent, Unreachable, User};
        Self {
            kind,
            may_have_run: !matches!(kind, Unreachable | NotInstalled | User),
            may_pass: matches!(kind, Lost | Silent),
            message: Printable(message).to_string(),
        }
    }

    /// `place` was not reached, so nothing ran.
    pub fn unreachable(place: impl Display, cause: impl Display) -> Self {
        Self::new(LinkErrorKind::Unreachable, format_args!("cannot reach {place}: {cause}"))
    }

    /// `place` cannot be reached as the user that was asked for, so nothing ran.
    pub fn user(place: impl Display, cause: impl Display) -> Self {
        Self::new(LinkErrorKind::User, format_args!("cannot reach {place}: {cause}"))
    }

    /// The far end has closed the connection.
    pub fn closed() -> Self {
        Self::new(LinkErrorKind::Lost, "the far end closed the connection")
    }

    /// The first thing that the far end sent was `excerpt`, where `server` was expected.
    pub fn wrong_peer(excerpt: &str, server: &str) -> Self {
        let message = format_args!(
            "the far end sent \"{excerpt}\" instead of a frame: is it {server}, and do its shell's \
             start-up files print nothing?"
        );
        Self::new(LinkErrorKind::WrongPeer, message)
    }

    /// What has started at the far end is not the server that was asked for.
    pub fn wrong_program(failed: &Failed) -> Self {
        Self::new(LinkErrorKind::WrongPeer, failed)
    }

    /// The server has broken its protocol.
    pub fn protocol(how: impl Display) -> Self {
        Self::new(LinkErrorKind::Protocol, how)
    }

    /// This error, for a connection to `place` over which no request has been sent.
    pub fn before_request(self, place: impl Display) -> Self {
        let kind = match self.kind {
            LinkErrorKind::Unreachable => return self,
            LinkErrorKind::Lost | LinkErrorKind::Silent => LinkErrorKind::Unreachable,
            kind => kind,
        };
        let message = format!("cannot reach {}: {}", Printable(place), self.message);
        // The caller has said how long to wait for a far end that says nothing.
        let may_pass = self.may_pass && self.kind != LinkErrorKind::Silent;
        Self { kind, may_have_run: false, may_pass, message }
    }

    /// This error, as the last of several attempts of which an earlier one may have had an effect.
    pub fn after_unknown_outcome(self) -> Self {
        Self { may_have_run: true, ..self }
    }

    /// This error, as one that another attempt may get past.
    pub fn transient(self) -> Self {
        Self { may_pass: true, ..self }
    }

    /// What has gone wrong.
    pub fn kind(&self) -> LinkErrorKind {
        self.kind
    }

    /// Whether the request certainly had no effect, in this attempt or an earlier one.
    pub fn never_started(&self) -> bool {
        !self.may_have_run
    }

    /// Whether another attempt may get past it, even at an address that has never worked.
    pub fn is_transient(&self) -> bool {
        self.may_pass
    }

    /// The message without what it says of the outcome.
    pub fn cause(&self) -> &str {
        &self.message
    }
}

/// What ssh says when a server or the network, rather than a setting, has ended a login. A busy sshd
/// does that to all logins past its `MaxStartups`.
const PASSING_CAUSES: [&str; 6] = [
    "kex_exchange_identification",
    "Connection closed",
    "Connection reset",
    "closed by remote host",
    "Broken pipe",
    "banner exchange",
];

impl From<Failed> for LinkError {
    fn from(failed: Failed) -> Self {
        if failed.is_missing_program() {
            return Self::new(LinkErrorKind::NotInstalled, failed);
        }
        let may_pass = failed.stderr.is_empty()
            || PASSING_CAUSES.iter().any(|cause| failed.stderr.contains(cause));
        Self { may_pass, ..Self::new(LinkErrorKind::Lost, failed) }
    }
}

/// For an error in reading or writing a connection.
impl From<io::Error> for LinkError {
    fn from(error: io::Error) -> Self {
        let error = match error.downcast::<Self>() {
            Ok(error) => return error,
            Err(error) => error,
        };
        match error.downcast::<Failed>() {
            Ok(failed) => failed.into(),
            Err(error) if error.kind() == io::ErrorKind::TimedOut => {
                Self::new(LinkErrorKind::Silent, os_reason(&error))
            }
            Err(error) => Self::new(LinkErrorKind::Lost, os_reason(&error)),
        }
    }
}

impl Display for LinkError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let opening = match self.kind {
            _ if !self.may_have_run => "",
            LinkErrorKind::WrongPeer => "",
            LinkErrorKind::Protocol => {
                "the far end broke the protocol, so the outcome is unknown: "
            }
            _ => "connection lost, so the outcome is unknown: ",
        };
        write!(formatter, "{opening}{}", self.message)
    }
}

impl std::error::Error for LinkError {}

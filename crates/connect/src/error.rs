use std::io::{self, ErrorKind};

use sandwire_transport::{Printable, hvsock, os_reason};

use crate::Address;

/// A place was not reached, so nothing ran there.
#[derive(Debug, thiserror::Error)]
#[error("cannot reach {}: {cause}", Printable(.address))]
pub struct Error {
    pub(crate) address: Address,
    pub(crate) cause: Cause,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Cause {
    #[error("{}", os_reason(.0))]
    Io(#[from] io::Error),
    #[error(transparent)]
    Hvsock(#[from] hvsock::Error),
    #[error("cannot run `{}`: {}", Printable(.0), os_reason(.1))]
    Carrier(String, io::Error),
    #[error("only an agent can change the user, and this address has none")]
    NoAgent,
}

impl Cause {
    /// Whether a machine that is still booting looks like this.
    pub(crate) fn may_pass(&self) -> bool {
        match self {
            Self::Io(error) | Self::Hvsock(hvsock::Error::Socket(error)) => {
                matches!(
                    error.kind(),
                    ErrorKind::NotFound
                        | ErrorKind::ConnectionRefused
                        | ErrorKind::ConnectionReset
                        | ErrorKind::TimedOut
                        | ErrorKind::HostUnreachable
                ) || error.raw_os_error() == Some(rustix::io::Errno::NODEV.raw_os_error())
            }
            Self::Hvsock(hvsock::Error::Closed | hvsock::Error::Silent) => true,
            Self::Hvsock(hvsock::Error::Unexpected(_)) | Self::Carrier(..) | Self::NoAgent => false,
        }
    }
}

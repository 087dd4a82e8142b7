use std::fmt;
use std::io;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use futures::FutureExt;
use rustix::event::{EventfdFlags, eventfd};
use rustix::io::Errno;

use crate::{Stream, os_reason, unix, vsock};

/// Where a server listens.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ListenAddress {
    /// `unix:PATH`: a socket for this user alone.
    Unix(PathBuf),
    /// `vsock:PORT`: a port for the virtual machine's host alone.
    Vsock(u32),
    /// `stdio`: one connection, on standard input and output. It needs no [`Listener`].
    Stdio,
}

/// A text is no [`ListenAddress`].
#[derive(Debug, thiserror::Error)]
#[error("expected unix:PATH, vsock:PORT or stdio")]
pub struct ListenAddressError;

impl FromStr for ListenAddress {
    type Err = ListenAddressError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split_once(':') {
            Some(("unix", path)) if !path.is_empty() => Ok(Self::Unix(path.into())),
            Some(("vsock", port)) => port.parse().map(Self::Vsock).map_err(|_| ListenAddressError),
            None if text == "stdio" => Ok(Self::Stdio),
            _ => Err(ListenAddressError),
        }
    }
}

impl fmt::Display for ListenAddress {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Unix(path) => write!(formatter, "unix:{}", path.display()),
            Self::Vsock(port) => write!(formatter, "vsock:{port}"),
            Self::Stdio => formatter.write_str("stdio"),
        }
    }
}

/// An address cannot be listened on.
#[derive(Debug, thiserror::Error)]
#[error("cannot listen on {address}: {}", os_reason(.cause))]
pub struct ListenError {
    /// The address.
    pub address: ListenAddress,
    /// What the system said.
    pub cause: io::Error,
}

/// Accepts connections from the peers that its address allows, and outlasts every error.
#[derive(Debug)]
pub struct Listener {
    socket: Socket,
    /// Given up when descriptors run out, so that a client can still be told.
    spare: Option<OwnedFd>,
}

#[derive(Debug)]
enum Socket {
    Unix(unix::Bound),
    Vsock(vsock::Bound),
}

/// A new connection.
#[derive(Debug)]
pub enum Accepted {
    /// One to serve.
    Ready(Stream),
    /// One that took the last descriptor. Tell it so, and drop it before accepting again.
    Overflow(Stream),
}

impl Listener {
    /// Listens on `address`. A socket file that nobody answers is replaced.
    pub fn bind(address: &ListenAddress) -> Result<Self, ListenError> {
        let socket = match address {
            ListenAddress::Unix(path) => unix::Bound::new(path).map(Socket::Unix),
            ListenAddress::Vsock(port) => vsock::Bound::new(*port).map(Socket::Vsock),
            ListenAddress::Stdio => {
                Err(io::Error::other("it cannot be mixed with other addresses"))
            }
        };
        let socket = socket.map_err(|cause| ListenError { address: address.clone(), cause })?;
        Ok(Self { socket, spare: None })
    }

    /// Takes over a socket from [`unix::listen`], and leaves its file to the caller.
    pub fn adopt(socket: OwnedFd) -> io::Result<Self> {
        Ok(Self { socket: Socket::Unix(unix::Bound::adopt(socket)?), spare: None })
    }

    /// The next connection. Dropping the future loses none.
    pub async fn accept(&mut self) -> Accepted {
        const BACKOFF: Duration = Duration::from_millis(100);
        loop {
            if self.spare.is_none() {
                self.spare = eventfd(0, EventfdFlags::CLOEXEC).ok();
            }
            let error = match self.socket.accept().await {
                Ok(Some(stream)) => return Accepted::Ready(stream),
                Ok(None) => continue,
                Err(error) => error,
            };
            let exhausted =
                matches!(Errno::from_io_error(&error), Some(Errno::MFILE | Errno::NFILE));
            if exhausted && self.spare.take().is_some() {
                match self.socket.accept().now_or_never() {
                    Some(Ok(Some(stream))) => return Accepted::Overflow(stream),
                    Some(Ok(None)) | None => continue,
                    Some(Err(_)) => {}
                }
            }
            tracing::warn!("cannot accept a connection: {}", os_reason(&error));
            tokio::time::sleep(BACKOFF).await;
        }
    }
}

impl Socket {
    async fn accept(&self) -> io::Result<Option<Stream>> {
        match self {
            Self::Unix(socket) => socket.accept().await,
            Self::Vsock(socket) => socket.accept().await,
        }
    }
}

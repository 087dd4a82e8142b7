//! Where a forwarded connection begins or ends: a port on loopback, or a Unix socket.

use std::fmt;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};

use crate::{Printable, Stream, unix};

/// A TCP port on the loopback, or a Unix socket.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Endpoint {
    /// For a listener, 0 picks a free one.
    Port(u16),
    /// A listener here accepts its own user alone.
    Socket(PathBuf),
}

/// The text is no [`Endpoint`].
#[derive(Debug, Clone, thiserror::Error)]
#[error("expected a port, or a socket's path with a / in it")]
#[non_exhaustive]
pub struct EndpointError;

impl FromStr for Endpoint {
    type Err = EndpointError;

    fn from_str(text: &str) -> Result<Self, EndpointError> {
        if text.contains('/') {
            return Ok(Self::Socket(text.into()));
        }
        text.parse().map(Self::Port).map_err(|_| EndpointError)
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Port(port) => write!(formatter, "port {port}"),
            Self::Socket(path) => write!(formatter, "{}", Printable(path.display())),
        }
    }
}

impl Endpoint {
    /// Connects to what listens here.
    pub async fn connect(&self) -> io::Result<Connection> {
        match self {
            Self::Socket(path) => Ok(Connection::unix(unix::connect(path).await?)),
            Self::Port(port) => {
                let dial = |address: IpAddr| TcpStream::connect((address, *port));
                // A server that was told `localhost` may have taken either.
                let socket = match dial(Ipv4Addr::LOCALHOST.into()).await {
                    Err(error) => dial(Ipv6Addr::LOCALHOST.into()).await.map_err(|_| error)?,
                    Ok(socket) => socket,
                };
                Connection::tcp(socket)
            }
        }
    }

    /// Listens here.
    pub async fn listen(&self) -> io::Result<EndpointListener> {
        Ok(match self {
            Self::Port(port) => {
                let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).await?;
                let endpoint = Self::Port(socket.local_addr()?.port());
                EndpointListener { endpoint, socket: Socket::Tcp(socket) }
            }
            Self::Socket(path) => {
                let socket = Socket::Unix(unix::Bound::new(path)?);
                EndpointListener { endpoint: self.clone(), socket }
            }
        })
    }
}

/// Listens at an [`Endpoint`]. Dropping it removes a socket's file.
#[derive(Debug)]
pub struct EndpointListener {
    endpoint: Endpoint,
    socket: Socket,
}

#[derive(Debug)]
enum Socket {
    Tcp(TcpListener),
    Unix(unix::Bound),
}

impl EndpointListener {
    /// Where it listens, with the port that was picked for 0.
    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    /// The next connection. Dropping the future loses none.
    pub async fn accept(&self) -> Connection {
        match &self.socket {
            Socket::Unix(socket) => Connection::unix(socket.next().await),
            Socket::Tcp(socket) => loop {
                match socket.accept().await.and_then(|(socket, _)| Connection::tcp(socket)) {
                    Ok(connection) => return connection,
                    Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
                }
            },
        }
    }
}

/// After a failure to accept. Descriptors may have run out for now.
pub(crate) const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// A connection at an [`Endpoint`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Connection {
    /// Its bytes.
    pub stream: Stream,
    /// Disarm it once the connection has ended well.
    pub reset: ResetOnDrop,
}

impl Connection {
    fn tcp(socket: TcpStream) -> io::Result<Self> {
        socket.set_zero_linger()?;
        let reset = ResetOnDrop(Some(socket.as_fd().try_clone_to_owned()?));
        Ok(Self { stream: Stream::tcp(socket)?, reset })
    }

    fn unix(stream: Stream) -> Self {
        Self { stream, reset: ResetOnDrop(None) }
    }
}

/// Has a TCP connection reset when it closes, so that half an answer cannot pass for a whole one.
/// Unix sockets have no such thing.
#[derive(Debug)]
pub struct ResetOnDrop(Option<OwnedFd>);

impl ResetOnDrop {
    /// Lets the connection close in the usual way.
    pub fn disarm(self) {
        if let Some(socket) = self.0 {
            _ = rustix::net::sockopt::set_socket_linger(socket, None);
        }
    }
}

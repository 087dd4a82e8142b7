use std::io;
use std::os::fd::OwnedFd;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec};
use tokio::io::{AsyncRead, AsyncWrite, Interest, ReadBuf};
use tokio_util::sync::CancellationToken;

use crate::descriptor::{Descriptor, Kind};
use crate::halves::Half;
use crate::{Patience, Reader, Writer};

/// What lies at the other end of a [`Stream`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// A Unix socket, the one transport on which a half-close is no disconnect.
    Unix,
    /// vsock, across the boundary of a virtual machine.
    Vsock,
    /// Pipes, or anything else.
    Other,
}

/// A connection.
pub struct Stream {
    reader: Reader,
    writer: Writer,
    hangup: Hangup,
    patience: Patience,
}

impl Stream {
    /// Wraps any duplex byte stream.
    pub fn new(io: impl AsyncRead + AsyncWrite + Send + 'static) -> Self {
        let (reader, writer) = tokio::io::split(io);
        Self::join(Reader::new(reader), Writer::new(writer))
    }

    /// Makes one stream of two halves.
    pub fn join(reader: Reader, writer: Writer) -> Self {
        let watched = match &reader.half {
            Half::Descriptor(descriptor) => Some(descriptor.clone()),
            Half::File(_) | Half::Boxed(_) => None,
        };
        let hangup = Hangup { watched, told: None, origin: Origin::Other };
        Self { reader, writer, hangup, patience: Patience::default() }
    }

    /// Takes over a connected stream socket. Servers trust `origin`: on [`Origin::Vsock`] the
    /// agent lets the peer change the machine.
    pub fn socket(socket: OwnedFd, origin: Origin) -> io::Result<Self> {
        let interest = Interest::READABLE | Interest::WRITABLE;
        let socket = Arc::new(Descriptor::new(socket, Kind::Socket, interest)?);
        Ok(Self {
            reader: Half::Descriptor(socket.clone()).into(),
            writer: Writer(Half::Descriptor(socket.clone())),
            hangup: Hangup { watched: Some(socket), told: None, origin },
            patience: Patience::default(),
        })
    }

    /// Takes over a TCP connection, and has it send small writes at once.
    pub fn tcp(socket: tokio::net::TcpStream) -> io::Result<Self> {
        socket.set_nodelay(true)?;
        Self::socket(socket.into_std()?.into(), Origin::Other)
    }

    /// Two streams that are connected to each other.
    pub fn pair() -> io::Result<(Self, Self)> {
        let (a, b) = std::os::unix::net::UnixStream::pair()?;
        a.set_nonblocking(true).and(b.set_nonblocking(true))?;
        Ok((Self::socket(a.into(), Origin::Unix)?, Self::socket(b.into(), Origin::Unix)?))
    }

    /// What lies at the other end.
    pub fn origin(&self) -> Origin {
        self.hangup.origin
    }

    /// Says how long the client on this stream waits when it is silent.
    pub fn with_patience(self, patience: Patience) -> Self {
        Self { patience, ..self }
    }

    /// How long the client on this stream waits when it is silent.
    pub fn patience(&self) -> Patience {
        self.patience
    }

    /// For a stream without a descriptor: its peer has gone once `token` is cancelled.
    pub fn hung_up_by(mut self, token: CancellationToken) -> Self {
        self.hangup.told = Some(token);
        self
    }

    /// The halves and the watch on the peer. The connection closes when all three are dropped.
    pub fn split(self) -> (Reader, Writer, Hangup) {
        (self.reader, self.writer, self.hangup)
    }

    pub(crate) fn watching(mut self, descriptor: Descriptor) -> Self {
        self.hangup.watched = Some(Arc::new(descriptor));
        self
    }
}

impl std::fmt::Debug for Stream {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_tuple("Stream").field(&self.origin()).finish()
    }
}

/// Notices that the peer of a [`Stream`] has gone, without reading from it.
#[derive(Debug, Clone)]
pub struct Hangup {
    watched: Option<Arc<Descriptor>>,
    told: Option<CancellationToken>,
    origin: Origin,
}

impl Hangup {
    /// Whether the peer may still be listening after the end of its bytes.
    pub fn allows_half_close(&self) -> bool {
        self.origin == Origin::Unix
    }

    /// Resolves once the peer has gone; never, for a stream that has no way to tell.
    pub async fn wait(&self) {
        /// A close that follows a half-close changes no readiness that can be awaited.
        const RECHECK: Duration = Duration::from_millis(200);
        if let Some(token) = &self.told {
            return token.cancelled().await;
        }
        let Some(watched) = &self.watched else { return std::future::pending().await };
        watched.read_closed().await;
        while self.allows_half_close() && !is_fully_closed(watched) {
            tokio::time::sleep(RECHECK).await;
        }
    }
}

fn is_fully_closed(socket: &Descriptor) -> bool {
    let mut polled = [PollFd::new(socket, PollFlags::empty())];
    rustix::event::poll(&mut polled, Some(&Timespec::default())).is_ok()
        && polled[0].revents().intersects(PollFlags::HUP | PollFlags::ERR)
}

impl AsyncRead for Stream {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context, to: &mut ReadBuf) -> Poll<io::Result<()>> {
        Pin::new(&mut self.get_mut().reader).poll_read(cx, to)
    }
}

impl AsyncWrite for Stream {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.get_mut().writer).poll_write(cx, bytes)
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.get_mut().writer).poll_flush(cx)
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.get_mut().writer).poll_shutdown(cx)
    }
}

//! The two directions of a stream.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures::future::BoxFuture;
use rustix::fs::OFlags;
use tokio::io::{AsyncRead, AsyncWrite, Interest, ReadBuf};

use crate::descriptor::{Descriptor, Kind, fill};
use crate::foreground::LoanGuard;

pub(crate) enum Half<T: ?Sized> {
    Descriptor(Arc<Descriptor>),
    /// A file never says "not now", so it is used in place.
    File(File),
    Boxed(Pin<Box<T>>),
}

impl<T: ?Sized> Half<T> {
    fn pipe(fd: OwnedFd, interest: Interest) -> io::Result<Self> {
        rustix::fs::fcntl_setfl(&fd, OFlags::NONBLOCK)?;
        Ok(Self::Descriptor(Arc::new(Descriptor::new(fd, Kind::Pipe, interest)?)))
    }

    pub(crate) fn poll_splice_to(
        &mut self,
        cx: &mut Context,
        pipe: impl AsFd,
        most: usize,
    ) -> Poll<io::Result<usize>> {
        match self {
            Self::Descriptor(from) => from.poll_splice(cx, true, || splice(&*from, &pipe, most)),
            Self::File(from) => tokio::task::coop::poll_proceed(cx).map(|turn| {
                turn.made_progress();
                splice(from, pipe, most)
            }),
            Self::Boxed(_) => Poll::Ready(Err(io::ErrorKind::Unsupported.into())),
        }
    }

    pub(crate) fn poll_splice_from(
        &mut self,
        cx: &mut Context,
        pipe: impl AsFd,
        len: usize,
    ) -> Poll<io::Result<usize>> {
        match self {
            Self::Descriptor(to) => to.poll_splice(cx, false, || splice(&pipe, &*to, len)),
            // Unlike a write, it does not lock the offset that other processes may share.
            Self::File(to) if to.metadata().is_ok_and(|file| !file.is_file()) => {
                Poll::Ready(splice(pipe, to, len))
            }
            _ => Poll::Ready(Err(io::ErrorKind::Unsupported.into())),
        }
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        match self {
            Self::Descriptor(descriptor) => Some(descriptor.as_fd()),
            Self::File(file) => Some(file.as_fd()),
            Self::Boxed(_) => None,
        }
    }
}

#[cfg(target_os = "linux")]
fn splice(from: impl AsFd, to: impl AsFd, most: usize) -> io::Result<usize> {
    let most = most.min(crate::descriptor::KERNEL_BUFFER_BYTES);
    Ok(rustix::pipe::splice(from, None, to, None, most, rustix::pipe::SpliceFlags::NONBLOCK)?)
}

#[cfg(not(target_os = "linux"))]
fn splice(_: impl AsFd, _: impl AsFd, _: usize) -> io::Result<usize> {
    Err(io::ErrorKind::Unsupported.into())
}

/// The receiving half of a [`Stream`](crate::Stream), or a pipe to read.
pub struct Reader {
    pub(crate) half: Half<dyn AsyncRead + Send>,
    epilogue: Option<BoxFuture<'static, io::Result<()>>>,
    loan: Option<LoanGuard>,
}

impl Reader {
    /// Wraps any reader.
    pub fn new(reader: impl AsyncRead + Send + 'static) -> Self {
        Half::<dyn AsyncRead + Send>::Boxed(Box::pin(reader)).into()
    }

    /// Takes over a pipe or terminal that no other process reads, and makes it non-blocking.
    pub fn pipe(fd: OwnedFd) -> io::Result<Self> {
        Half::pipe(fd, Interest::READABLE).map(Self::from)
    }

    /// Awaits `epilogue` at the end of the stream, which may turn that end into an error.
    pub fn with_epilogue(
        self,
        epilogue: impl Future<Output = io::Result<()>> + Send + 'static,
    ) -> Self {
        Self { epilogue: Some(Box::pin(epilogue)), ..self }
    }

    pub(crate) fn holding_until_read(self, loan: LoanGuard) -> Self {
        Self { loan: Some(loan), ..self }
    }

    /// The descriptor, if there is one.
    pub fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        self.half.descriptor()
    }

    /// How many bytes wait in the kernel.
    pub fn waiting(&self) -> io::Result<usize> {
        // A terminal passes on its pending output when it is polled.
        if let Some(fd) = self.descriptor() {
            let mut polled = [rustix::event::PollFd::new(&fd, rustix::event::PollFlags::IN)];
            rustix::event::poll(&mut polled, Some(&Default::default()))?;
        }
        let waiting = self.descriptor().map(rustix::io::ioctl_fionread).transpose()?;
        Ok(waiting.unwrap_or(0) as usize)
    }
}

impl From<Half<dyn AsyncRead + Send>> for Reader {
    fn from(half: Half<dyn AsyncRead + Send>) -> Self {
        Self { half, epilogue: None, loan: None }
    }
}

impl AsyncRead for Reader {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context, to: &mut ReadBuf) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        let room = to.remaining();
        match &mut this.half {
            Half::Descriptor(descriptor) => match ready!(descriptor.poll_read(cx, to)) {
                // The epilogue knows better why the peer left bytes unread.
                Err(error)
                    if error.kind() == io::ErrorKind::ConnectionReset
                        && this.epilogue.is_some() => {}
                read => read?,
            },
            Half::File(file) => {
                ready!(tokio::task::coop::poll_proceed(cx)).made_progress();
                fill(to, |room| Ok(rustix::io::read(&*file, room)?.0.len()))?;
            }
            Half::Boxed(reader) => ready!(reader.as_mut().poll_read(cx, to))?,
        }
        if to.remaining() < room {
            this.loan = None;
        }
        match &mut this.epilogue {
            Some(epilogue) if room > 0 && to.remaining() == room => {
                let verdict = ready!(epilogue.as_mut().poll(cx));
                this.epilogue = None;
                Poll::Ready(verdict)
            }
            _ => Poll::Ready(Ok(())),
        }
    }
}

/// The sending half of a [`Stream`](crate::Stream), or a pipe to write.
pub struct Writer(pub(crate) Half<dyn AsyncWrite + Send>);

impl Writer {
    /// Wraps any writer.
    pub fn new(writer: impl AsyncWrite + Send + 'static) -> Self {
        Self(Half::Boxed(Box::pin(writer)))
    }

    /// Takes over a pipe or terminal that no other process writes, and makes it non-blocking.
    pub fn pipe(fd: OwnedFd) -> io::Result<Self> {
        Half::pipe(fd, Interest::WRITABLE).map(Self)
    }

    /// The descriptor, if there is one.
    pub fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        self.0.descriptor()
    }

    /// Resolves when a write that had to wait is worth trying again.
    pub async fn ready(&mut self) {
        match &self.0 {
            Half::Descriptor(descriptor) => descriptor.clone().writable().await,
            Half::File(_) | Half::Boxed(_) => tokio::task::yield_now().await,
        }
    }
}

impl AsyncWrite for Writer {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        match &mut self.get_mut().0 {
            Half::Descriptor(descriptor) => descriptor.poll_write(cx, bytes),
            Half::File(file) => Poll::Ready(file.write(bytes)),
            Half::Boxed(writer) => writer.as_mut().poll_write(cx, bytes),
        }
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        match &mut self.get_mut().0 {
            Half::Boxed(writer) => writer.as_mut().poll_flush(cx),
            Half::Descriptor(_) | Half::File(_) => Poll::Ready(Ok(())),
        }
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        match &mut self.get_mut().0 {
            Half::Boxed(writer) => writer.as_mut().poll_shutdown(cx),
            Half::Descriptor(socket) if socket.is_socket() => {
                Poll::Ready(Ok(rustix::net::shutdown(socket, rustix::net::Shutdown::Write)?))
            }
            Half::Descriptor(_) | Half::File(_) => Poll::Ready(Ok(())),
        }
    }
}

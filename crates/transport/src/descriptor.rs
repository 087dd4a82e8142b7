//! Non-blocking I/O on any descriptor, so that sockets and pipes share one code path.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, ready};

use rustix::io::Errno;
use rustix::net::{RecvFlags, SendFlags};
use tokio::io::unix::AsyncFd;
use tokio::io::{Interest, ReadBuf};

/// One transfer of this size shows a bulk flow, which larger kernel buffers speed up.
const BULK_BYTES: usize = 32 << 10;

pub(crate) const KERNEL_BUFFER_BYTES: usize = 512 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Asked not to block in each call, so it may be shared with other processes.
    Socket,
    /// A pipe or terminal that is in non-blocking mode.
    Pipe,
}

#[derive(Debug)]
pub(crate) struct Descriptor {
    fd: AsyncFd<OwnedFd>,
    kind: Kind,
    widened: AtomicBool,
    nonblocking: std::sync::OnceLock<bool>,
    /// A new descriptor is tried at once, which saves a turn of the event loop.
    fresh_for_read: AtomicBool,
    fresh_for_write: AtomicBool,
}

impl Descriptor {
    pub(crate) fn new(fd: OwnedFd, kind: Kind, interest: Interest) -> io::Result<Self> {
        Ok(Self {
            fd: register(fd, interest)?,
            kind,
            widened: false.into(),
            nonblocking: std::sync::OnceLock::new(),
            fresh_for_read: (kind == Kind::Socket).into(),
            fresh_for_write: true.into(),
        })
    }

    pub(crate) fn poll_read(&self, cx: &mut Context, into: &mut ReadBuf) -> Poll<io::Result<()>> {
        if self.fresh_for_read.swap(false, Relaxed) {
            match self.read(into) {
                Err(Errno::AGAIN) => {}
                read => return Poll::Ready(Ok(read?)),
            }
        }
        loop {
            let mut ready = ready!(self.fd.poll_read_ready(cx))?;
            if let Ok(result) = ready.try_io(|_| Ok(self.read(into)?)) {
                return Poll::Ready(result);
            }
        }
    }

    pub(crate) fn poll_write(&self, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        if self.fresh_for_write.load(Relaxed) {
            match self.write(bytes) {
                Err(Errno::AGAIN) => self.fresh_for_write.store(false, Relaxed),
                written => return Poll::Ready(Ok(written?)),
            }
        }
        loop {
            let mut ready = ready!(self.fd.poll_write_ready(cx))?;
            if let Ok(result) = ready.try_io(|_| Ok(self.write(bytes)?)) {
                return Poll::Ready(result);
            }
        }
    }

    fn read(&self, into: &mut ReadBuf) -> rustix::io::Result<()> {
        let len = fill(into, |room| match self.kind {
            Kind::Socket => Ok(rustix::net::recv(self, room, RecvFlags::DONTWAIT)?.0.0.len()),
            Kind::Pipe => Ok(rustix::io::read(self, room)?.0.len()),
        })?;
        self.widen_for(len);
        Ok(())
    }

    fn write(&self, bytes: &[u8]) -> rustix::io::Result<usize> {
        #[cfg(target_os = "linux")]
        const FLAGS: SendFlags = SendFlags::DONTWAIT.union(SendFlags::NOSIGNAL);
        #[cfg(not(target_os = "linux"))]
        const FLAGS: SendFlags = SendFlags::DONTWAIT;
        self.widen_for(bytes.len());
        match self.kind {
            Kind::Socket => rustix::net::send(self, bytes, FLAGS),
            Kind::Pipe => rustix::io::write(self, bytes),
        }
    }

    /// Calls `splice` once this end is ready to be read, or else written.
    pub(crate) fn poll_splice(
        &self,
        cx: &mut Context,
        reading: bool,
        splice: impl Fn() -> io::Result<usize>,
    ) -> Poll<io::Result<usize>> {
        // `splice` has no flag that keeps a socket from blocking.
        if !*self.nonblocking.get_or_init(|| {
            rustix::fs::fcntl_getfl(self).is_ok_and(|it| it.contains(rustix::fs::OFlags::NONBLOCK))
        }) {
            return Poll::Ready(Err(io::ErrorKind::Unsupported.into()));
        }
        self.widen_for(BULK_BYTES);
        loop {
            let mut ready = ready!(if reading {
                self.fd.poll_read_ready(cx)
            } else {
                self.fd.poll_write_ready(cx)
            })?;
            if let Ok(result) = ready.try_io(|_| splice()) {
                return Poll::Ready(result);
            }
        }
    }

    /// Resolves when a write may go through.
    pub(crate) async fn writable(&self) {
        _ = self.fd.writable().await;
    }

    /// Only on demand, because the kernel rations each user's pipe memory.
    fn widen_for(&self, len: usize) {
        if len < BULK_BYTES || self.widened.swap(true, Relaxed) {
            return;
        }
        // A refusal costs only speed.
        match self.kind {
            Kind::Socket => {
                _ = rustix::net::sockopt::set_socket_send_buffer_size(self, KERNEL_BUFFER_BYTES);
            }
            #[cfg(target_os = "linux")]
            Kind::Pipe => _ = rustix::pipe::fcntl_setpipe_size(self, KERNEL_BUFFER_BYTES),
            #[cfg(not(target_os = "linux"))]
            Kind::Pipe => {}
        }
    }

    /// Resolves once the peer can send no more, however much is still unread.
    pub(crate) async fn read_closed(&self) {
        // Priority data is never asked for, so only a hang-up satisfies this interest, and the
        // readiness that readers and writers rely on is left alone.
        #[cfg(target_os = "linux")]
        let _ = self.fd.ready(Interest::PRIORITY).await;
        #[cfg(not(target_os = "linux"))]
        std::future::pending::<()>().await;
    }

    pub(crate) fn is_socket(&self) -> bool {
        self.kind == Kind::Socket
    }
}

/// Has the system call `read` fill `into`, without zeroing it first. `read` says how much it filled.
#[allow(unsafe_code)]
pub(crate) fn fill(
    into: &mut ReadBuf,
    read: impl FnOnce(&mut [MaybeUninit<u8>]) -> rustix::io::Result<usize>,
) -> rustix::io::Result<usize> {
    // SAFETY: the kernel only stores bytes there, so no initialised byte is lost.
    let len = read(unsafe { into.unfilled_mut() })?;
    // SAFETY: the kernel has just filled `len` bytes.
    unsafe { into.assume_init(len) };
    into.advance(len);
    Ok(len)
}

/// Makes `fd` non-blocking and puts it in the event loop, for callers that do their own I/O.
pub fn watch(fd: OwnedFd) -> io::Result<AsyncFd<OwnedFd>> {
    rustix::fs::fcntl_setfl(&fd, rustix::fs::OFlags::NONBLOCK)?;
    register(fd, Interest::READABLE | Interest::WRITABLE)
}

#[allow(unsafe_code)]
pub(crate) fn register(fd: OwnedFd, interest: Interest) -> io::Result<AsyncFd<OwnedFd>> {
    // SAFETY: an `OwnedFd` stays open, and the same, for as long as it is held.
    Ok(unsafe { AsyncFd::register_with_interest(fd, interest) }?)
}

impl AsFd for Descriptor {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}

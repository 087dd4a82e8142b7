//! This process's standard streams.
//!
//! Other processes share them, so their blocking mode is never changed. Sockets and pipes are still
//! used from the event loop; only a terminal, or a pipe that cannot be opened anew, takes a thread.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::sync::Arc;

use rustix::fs::{FileType, Mode, OFlags};
use tokio::io::Interest;

use crate::blocking_file::BlockingFile;
use crate::descriptor::{Descriptor, Kind};
use crate::halves::Half;
use crate::{Reader, Stream, Writer};

/// Standard input.
pub fn stdin() -> io::Result<Reader> {
    Ok(match inherit(io::stdin().as_fd(), Interest::READABLE)? {
        Inherited::Direct(half) => half.into(),
        Inherited::Blocking(file) => Reader::new(file),
    })
}

/// Standard output, unbuffered. Flush it before the process ends.
pub fn stdout() -> io::Result<Writer> {
    output(io::stdout().as_fd())
}

/// Standard error, unbuffered. Flush it before the process ends.
pub fn stderr() -> io::Result<Writer> {
    output(io::stderr().as_fd())
}

/// Standard input and output as a connection.
pub fn stream() -> io::Result<Stream> {
    let reader = stdin()?;
    if reader.descriptor().is_some() {
        return Ok(Stream::join(reader, stdout()?));
    }
    // A blocking descriptor can still be watched for a hang-up.
    let watched = io::stdin().as_fd().try_clone_to_owned()?;
    let watched = Descriptor::new(watched, Kind::Pipe, Interest::READABLE)?;
    Ok(Stream::join(reader, stdout()?).watching(watched))
}

/// Whether this process was started with `SIGHUP` ignored, as by `nohup`.
#[allow(unsafe_code)]
pub fn ignores_hangups() -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and without a new action the call only fills it.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

fn output(fd: BorrowedFd) -> io::Result<Writer> {
    Ok(match inherit(fd, Interest::WRITABLE)? {
        Inherited::Direct(half) => Writer(half),
        Inherited::Blocking(file) => Writer::new(file),
    })
}

enum Inherited<T: ?Sized> {
    Direct(Half<T>),
    Blocking(BlockingFile),
}

fn inherit<T: ?Sized>(fd: BorrowedFd, interest: Interest) -> io::Result<Inherited<T>> {
    let copy = fd.try_clone_to_owned()?;
    let direct = |fd, kind| {
        Ok(Inherited::Direct(Half::Descriptor(Arc::new(Descriptor::new(fd, kind, interest)?))))
    };
    match FileType::from_raw_mode(rustix::fs::fstat(fd)?.st_mode) {
        FileType::Socket => return direct(copy, Kind::Socket),
        FileType::Fifo => {
            if let Some(private) = reopen(fd, interest) {
                return direct(private, Kind::Pipe);
            }
        }
        _ if fd.is_terminal() => {}
        _ => return Ok(Inherited::Direct(Half::File(copy.into()))),
    }
    if rustix::fs::fcntl_getfl(fd)?.contains(OFlags::NONBLOCK) {
        return direct(copy, Kind::Pipe);
    }
    Ok(Inherited::Blocking(BlockingFile::new(copy.into())?))
}

/// The same pipe with a blocking mode of its own.
fn reopen(pipe: BorrowedFd, interest: Interest) -> Option<OwnedFd> {
    let path = format!("/proc/self/fd/{}", pipe.as_raw_fd());
    // A named pipe that is opened after its last writer left never reports its end.
    let anonymous = rustix::fs::readlink(&path, []).ok()?.as_bytes().starts_with(b"pipe:");
    let access = if interest.is_readable() { OFlags::RDONLY } else { OFlags::WRONLY };
    let flags = access | OFlags::NONBLOCK | OFlags::CLOEXEC;
    anonymous.then(|| rustix::fs::open(&path, flags, Mode::empty()).ok())?
}

/// Closes every descriptor above stderr. Call it first in a process that will outlive its parent,
/// whose locks and pipes it would otherwise hold.
#[allow(unsafe_code)]
pub fn close_inherited() -> io::Result<()> {
    let listed = std::fs::read_dir("/dev/fd")?.flatten();
    let numbers = listed.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    for number in numbers.filter(|&number| number > 2).collect::<Vec<libc::c_int>>() {
        // SAFETY: Rust opens all its descriptors with close-on-exec, so none without it is owned.
        unsafe {
            if libc::fcntl(number, libc::F_GETFD) == 0 {
                libc::close(number);
            }
        }
    }
    Ok(())
}

/// Puts `/dev/null` in place of all three standard streams.
pub fn detach() -> io::Result<()> {
    let null = File::options().read(true).write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdin(&null)?;
    rustix::stdio::dup2_stdout(&null)?;
    Ok(rustix::stdio::dup2_stderr(&null)?)
}

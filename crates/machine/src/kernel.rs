//! The calls that change the running kernel.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::time::SystemTime;

/// The kernel's side of a [`Machine`](crate::Machine), which tests replace.
pub trait Kernel: Send + Sync {
    /// `RNDADDENTROPY` on `urandom`, where `request` is a whole `struct rand_pool_info`.
    fn add_entropy(&self, urandom: &File, request: &[u8]) -> io::Result<()>;

    /// `RNDRESEEDCRNG` on `urandom`.
    fn reseed_crng(&self, urandom: &File) -> io::Result<()>;

    /// Sets the wall clock.
    fn set_clock(&self, now: SystemTime) -> io::Result<()>;
}

pub(crate) struct Linux;

impl Kernel for Linux {
    fn set_clock(&self, now: SystemTime) -> io::Result<()> {
        let now = now.duration_since(SystemTime::UNIX_EPOCH).map_err(io::Error::other)?;
        Ok(rustix::time::clock_settime(
            rustix::time::ClockId::Realtime,
            now.try_into().map_err(io::Error::other)?,
        )?)
    }

    fn add_entropy(&self, urandom: &File, request: &[u8]) -> io::Result<()> {
        const RNDADDENTROPY: libc::Ioctl = libc::_IOW::<[libc::c_int; 2]>(b'R' as u32, 0x03);
        // SAFETY: the kernel only reads, as many bytes as the request's header names.
        check(unsafe { libc::ioctl(urandom.as_raw_fd(), RNDADDENTROPY, request.as_ptr()) })
    }

    fn reseed_crng(&self, urandom: &File) -> io::Result<()> {
        const RNDRESEEDCRNG: libc::Ioctl = libc::_IO(b'R' as u32, 0x07);
        // SAFETY: this request takes no argument.
        check(unsafe { libc::ioctl(urandom.as_raw_fd(), RNDRESEEDCRNG) })
    }
}

/// Brings `lo` up, unless it is.
pub(crate) fn raise_loopback() -> io::Result<()> {
    let socket = std::os::unix::net::UnixDatagram::unbound()?;
    let socket = socket.as_fd().as_raw_fd();
    // SAFETY: all zeros is a valid `ifreq`, both requests take one, and the first fills its flags.
    unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&b"lo".map(|byte| byte as libc::c_char));
        check(libc::ioctl(socket, libc::SIOCGIFFLAGS as libc::Ioctl, &mut request))?;
        if request.ifr_ifru.ifru_flags & libc::IFF_UP as libc::c_short != 0 {
            return Ok(());
        }
        request.ifr_ifru.ifru_flags |= libc::IFF_UP as libc::c_short;
        check(libc::ioctl(socket, libc::SIOCSIFFLAGS as libc::Ioctl, &request))
    }
}

fn check(result: libc::c_int) -> io::Result<()> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

//! Pseudo-terminals.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;

use rustix::pty::OpenptFlags;
use rustix::termios::{InputModes, OptionalActions, Winsize};

/// Both ends of a new pseudo-terminal.
#[derive(Debug)]
pub struct Pty {
    /// The end that stands for the keyboard and the screen.
    pub master: OwnedFd,
    /// The end that programs use.
    pub slave: OwnedFd,
    /// The slave's name.
    pub path: PathBuf,
}

impl Pty {
    /// A UTF-8 terminal of this size.
    pub fn open(rows: u16, cols: u16) -> io::Result<Self> {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let master = rustix::pty::openpt(flags)?;
        rustix::pty::unlockpt(&master)?;
        let path: PathBuf =
            rustix::pty::ptsname(&master, [])?.to_string_lossy().into_owned().into();
        // By its name, as the C library always could: older gVisor has no `TIOCGPTPEER`.
        let slave = rustix::fs::open(&path, flags.into(), rustix::fs::Mode::empty())?;
        let mut modes = rustix::termios::tcgetattr(&slave)?;
        modes.input_modes |= InputModes::IUTF8;
        rustix::termios::tcsetattr(&slave, OptionalActions::Now, &modes)?;
        resize(&master, rows, cols)?;
        Ok(Self { master, slave, path })
    }
}

/// Makes `slave` the controlling terminal of this process, which must lead a session.
///
/// The kernel hangs up a terminal's foreground processes when the session's leader ends. With this
/// process as the leader, a shell on the terminal can end and leave its children running.
#[allow(unsafe_code)]
pub fn make_controlling(slave: impl AsFd) -> io::Result<()> {
    // Or this process could not set the terminal's modes while a child is in the foreground.
    // SAFETY: ignoring a signal runs no code of ours.
    unsafe { libc::signal(libc::SIGTTOU, libc::SIG_IGN) };
    Ok(rustix::process::ioctl_tiocsctty(slave)?)
}

/// Resizes the terminal of either end, which signals its foreground job.
pub fn resize(terminal: impl AsFd, rows: u16, cols: u16) -> io::Result<()> {
    let size = Winsize { ws_row: rows, ws_col: cols, ws_xpixel: 0, ws_ypixel: 0 };
    Ok(rustix::termios::tcsetwinsize(terminal, size)?)
}

/// The process group in the foreground of the terminal of `master`.
pub fn foreground(master: impl AsFd) -> Option<u32> {
    rustix::termios::tcgetpgrp(master).ok().map(|group| group.as_raw_pid().unsigned_abs())
}

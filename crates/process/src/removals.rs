use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;

use tokio::signal::unix::{Signal, SignalKind, signal};

/// From `fcntl(2)`; the libc crate lacks them.
const DN_DELETE: libc::c_uint = 0x8;
const DN_MULTISHOT: libc::c_uint = 0x8000_0000;

/// Wakes a daemon when an entry of a directory is removed, and costs nothing until then.
///
/// It uses dnotify, because a user may have only 128 inotify instances, and far more daemons.
/// For programs, not libraries: it handles `SIGIO`.
#[derive(Debug)]
pub struct Removals {
    _directory: File,
    signal: Signal,
}

impl Removals {
    /// Watches `directory`. On a kernel or file system without dnotify, it never wakes.
    #[allow(unsafe_code)]
    pub fn watch(directory: &Path) -> io::Result<Self> {
        let signal = signal(SignalKind::io())?;
        let directory = File::open(directory)?;
        // SAFETY: the call takes a descriptor that is open, and a number.
        unsafe { libc::fcntl(directory.as_raw_fd(), libc::F_NOTIFY, DN_DELETE | DN_MULTISHOT) };
        Ok(Self { _directory: directory, signal })
    }

    /// Resolves once something has been removed since the last call.
    pub async fn next(&mut self) {
        self.signal.recv().await;
    }
}

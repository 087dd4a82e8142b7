//! A pseudo-terminal that is always read, whether or not a client is there.

use std::cell::{Cell, RefCell};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use rustix::termios::{self, LocalModes, OptionalActions, QueueSelector, Termios};
use sandwire_process::pty::{self, Pty};
use sandwire_session_proto::stream::Size;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use super::job::Job;
use super::recorder::Recorder;
use crate::server::store::Owner;

pub(super) const DEFAULT_SIZE: Size = Size { rows: 50, cols: 200 };

/// The kernel hands out 4 KiB at a time; the log is written in larger pieces.
const BATCH_BYTES: usize = 64 << 10;

/// More than the kernel holds of a terminal's output.
const BATCHES_IN_KERNEL: usize = 16;

/// In canonical mode the kernel drops the rest of a longer line in silence.
const MAX_CANONICAL_LINE: usize = 4095;

/// How long typed input waits for a program that does not read it.
const INPUT_WAIT: Duration = Duration::from_secs(5);

pub(super) struct Terminal {
    master: AsyncFd<OwnedFd>,
    /// Held so that the terminal outlasts its shells.
    slave: OwnedFd,
    pub(super) path: PathBuf,
    first_modes: Termios,
    pub(super) size: Cell<Size>,
    /// Whose output comes now.
    speaker: RefCell<Option<Rc<Job>>>,
    /// What comes between commands is kept only for the main terminal.
    is_main: bool,
    recorder: Rc<Recorder>,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum InputError {
    #[error("the terminal takes lines of at most {MAX_CANONICAL_LINE} bytes")]
    LongLine,
    #[error("the command does not read its input; part of it was typed")]
    Stalled,
    #[error("cannot write to the terminal: {0}")]
    Io(#[from] io::Error),
}

impl Terminal {
    pub(super) fn open(recorder: Rc<Recorder>, is_main: bool) -> io::Result<Self> {
        let Pty { master, slave, path } = Pty::open(DEFAULT_SIZE.rows, DEFAULT_SIZE.cols)?;
        let mut first_modes = termios::tcgetattr(&slave)?;
        // Or Ctrl-C would throw away output that has not been read yet.
        first_modes.local_modes |= LocalModes::NOFLSH;
        let master = sandwire_transport::watch(master)?;
        Ok(Self {
            master,
            slave,
            path,
            first_modes,
            size: Cell::new(DEFAULT_SIZE),
            speaker: RefCell::default(),
            is_main,
            recorder,
        })
    }

    /// The terminal for a new shell, as if nobody had used it.
    pub(super) fn fresh(&self) -> io::Result<BorrowedFd<'_>> {
        termios::tcsetattr(&self.slave, OptionalActions::Now, &self.first_modes)?;
        Ok(self.slave.as_fd())
    }

    /// Records all output, for ever.
    pub(super) async fn pump(&self) {
        while let Ok(mut ready) = self.master.readable().await {
            if self.record_batch() {
                tokio::task::yield_now().await;
            } else {
                ready.clear_ready();
            }
        }
    }

    /// Records all that has been written so far, and gives what comes next to `speaker`.
    ///
    /// Linux finishes passing on a terminal's pending output before it lets a read come back empty
    /// (`n_tty_read`), so this orders an event that came by another way with the output.
    pub(super) fn hand_over(&self, speaker: Option<Rc<Job>>) {
        _ = (0..BATCHES_IN_KERNEL).all(|_| self.record_batch());
        self.speaker.replace(speaker);
    }

    /// Returns whether there may be more.
    #[inline(never)]
    fn record_batch(&self) -> bool {
        let mut batch = Vec::with_capacity(BATCH_BYTES);
        let mut piece = [MaybeUninit::uninit(); 4096];
        while batch.len() + piece.len() <= BATCH_BYTES {
            match rustix::io::read(&self.master, &mut piece) {
                Ok((read, _)) if !read.is_empty() => batch.extend_from_slice(read),
                _ => break,
            }
        }
        self.print(&batch);
        batch.len() + piece.len() > BATCH_BYTES
    }

    /// Records `bytes` as if a program had written them.
    pub(super) fn print(&self, bytes: &[u8]) {
        match &*self.speaker.borrow() {
            _ if bytes.is_empty() => {}
            Some(job) => job.print(&self.recorder, bytes),
            None if self.is_main => self.recorder.append(Owner::IDLE, 0, bytes),
            None => {}
        }
    }

    pub(super) async fn type_in(&self, mut bytes: &[u8]) -> Result<(), InputError> {
        if bytes.split(|byte| b"\r\n".contains(byte)).any(|line| line.len() > MAX_CANONICAL_LINE)
            && termios::tcgetattr(&self.slave)
                .is_ok_and(|modes| modes.local_modes.contains(LocalModes::ICANON))
        {
            return Err(InputError::LongLine);
        }
        while !bytes.is_empty() {
            let write = self
                .master
                .async_io(Interest::WRITABLE, |master| Ok(rustix::io::write(master, bytes)?));
            bytes = &bytes[tokio::time::timeout(INPUT_WAIT, write)
                .await
                .map_err(|_| InputError::Stalled)??..];
        }
        Ok(())
    }

    /// Drops what was typed and not read, so that it reaches no later command.
    pub(super) fn forget_input(&self) {
        _ = termios::tcflush(&self.slave, QueueSelector::IFlush);
    }

    pub(super) fn resize(&self, size: Size) -> io::Result<()> {
        self.size.set(size);
        pty::resize(&self.master, size.rows, size.cols)
    }

    /// The process group in the foreground.
    pub(super) fn foreground(&self) -> Option<u32> {
        pty::foreground(&self.master)
    }
}

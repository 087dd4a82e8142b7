//! A job's input, of which each byte is written once however often it is sent.

use std::cell::RefCell;
use std::io::{self, PipeReader};
use std::os::fd::OwnedFd;
use std::rc::Rc;

use hashlink::LruCache;
use tokio::io::unix::AsyncFd;

use super::shell::shared_path;

/// How many writers' offsets a job remembers.
const WRITERS: usize = 1024;

/// A write of this size shows a bulk flow, for which the pipe is widened.
const BULK_BYTES: usize = 64 << 10;
const WIDE_PIPE_BYTES: usize = 512 << 10;

/// In canonical mode the kernel drops the rest of a longer line in silence.
pub(super) const MAX_CANONICAL_LINE: usize = 4095;

#[derive(Debug, thiserror::Error)]
pub(crate) enum InputError {
    #[error("the command's stdin is closed")]
    Closed,
    #[error("the command has ended")]
    Ended,
    #[error("the command has pipes, so it takes no keys")]
    NoTerminal,
    #[error("some earlier input is missing")]
    Gap,
    #[error("the terminal takes lines of at most {MAX_CANONICAL_LINE} bytes")]
    LongLine,
    #[error("the command does not read its input; part of it was typed")]
    Stalled,
    #[error("cannot write to the command's stdin: {0}")]
    Io(#[from] io::Error),
}

pub(super) struct Stdin {
    /// Ours while the input has not ended.
    writing_end: RefCell<Option<Rc<AsyncFd<OwnedFd>>>>,
    /// What the shell opens. It is held until the job's end.
    reading_end: RefCell<Option<PipeReader>>,
    /// How much each writer has written.
    taken: RefCell<LruCache<String, u64>>,
}

impl Stdin {
    /// For a job on a terminal, or with no input at all.
    pub(super) fn without_pipe() -> Self {
        Self {
            writing_end: RefCell::default(),
            reading_end: RefCell::default(),
            taken: RefCell::new(LruCache::new(WRITERS)),
        }
    }

    pub(super) fn with_pipe() -> io::Result<Self> {
        let (reading_end, writing_end) = io::pipe()?;
        let stdin = Self::without_pipe();
        stdin.writing_end.replace(Some(Rc::new(sandwire_transport::watch(writing_end.into())?)));
        stdin.reading_end.replace(Some(reading_end));
        Ok(stdin)
    }

    /// Not an empty pipe for no input, because programs such as `rg` would search that.
    pub(super) fn path(&self) -> String {
        self.reading_end.borrow().as_ref().map_or("/dev/null".into(), shared_path)
    }

    pub(super) fn inode(&self) -> Option<u64> {
        Some(rustix::fs::fstat(self.reading_end.borrow().as_ref()?).ok()?.st_ino)
    }

    pub(super) fn pipe(&self) -> Result<Rc<AsyncFd<OwnedFd>>, InputError> {
        self.writing_end.borrow().clone().ok_or(InputError::Closed)
    }

    pub(super) fn end_input(&self) {
        self.writing_end.take();
    }

    pub(super) fn release(&self) {
        self.end_input();
        self.reading_end.take();
    }

    pub(super) fn has_writers(&self) -> bool {
        !self.taken.borrow().is_empty()
    }

    pub(super) fn taken(&self, writer: &str) -> u64 {
        self.taken.borrow_mut().get(writer).copied().unwrap_or(0)
    }

    pub(super) fn set_taken(&self, writer: &str, offset: u64) {
        self.taken.borrow_mut().insert(writer.into(), offset);
    }
}

/// Writes as much as the pipe takes at once.
pub(super) fn write(pipe: &OwnedFd, bytes: &[u8]) -> io::Result<usize> {
    let written = rustix::io::write(pipe, bytes)?;
    if written == BULK_BYTES {
        // A refusal costs only speed.
        _ = rustix::pipe::fcntl_setpipe_size(pipe, WIDE_PIPE_BYTES);
    }
    Ok(written)
}

//! What a solitary job says about itself, apart from its output. It writes to a named pipe, so that
//! each line is an event; the guardian keeps the lines in a file that no limit on output touches.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::path::PathBuf;

use rustix::fs::{CWD, FileType, Mode};
use tokio::io::unix::AsyncFd;

use super::recorder::Recorder;
use crate::server::store::private;

/// What comes after this is dropped.
const MAX_BYTES: u64 = 256 << 10;

pub(super) struct Reports {
    pipe: AsyncFd<OwnedFd>,
    pub(super) path: PathBuf,
    file: File,
    pub(super) len: Cell<u64>,
}

impl Reports {
    pub(super) fn open(recorder: &Recorder) -> io::Result<Self> {
        let path = recorder.dir.reports().with_extension("pipe");
        _ = std::fs::remove_file(&path);
        rustix::fs::mknodat(CWD, &path, FileType::Fifo, Mode::RUSR | Mode::WUSR, 0)?;
        // Also for writing, so that it never ends.
        let pipe =
            sandwire_transport::watch(File::options().read(true).write(true).open(&path)?.into())?;
        Ok(Self {
            pipe,
            path,
            file: private().create(true).open(recorder.dir.reports())?,
            len: Cell::new(0),
        })
    }

    /// Keeps what comes, for ever.
    pub(super) async fn pump(&self, recorder: &Recorder) {
        while let Ok(mut ready) = self.pipe.readable().await {
            if self.take() == 0 {
                ready.clear_ready();
            }
            recorder.announce();
        }
    }

    /// One read empties a pipe.
    fn take(&self) -> usize {
        let mut bytes = Vec::with_capacity(64 << 10);
        _ = rustix::io::read(&self.pipe, rustix::buffer::spare_capacity(&mut bytes));
        let kept = &bytes[..bytes.len().min((MAX_BYTES - self.len.get()) as usize)];
        if (&self.file).write_all(kept).is_ok() {
            self.len.update(|len| len + kept.len() as u64);
        }
        bytes.len()
    }

    /// The job has ended. Its reports are part of its result, and go to disk first.
    pub(super) fn close(&self) {
        self.take();
        if self.len.replace(MAX_BYTES) > 0 {
            _ = self.file.sync_data();
        }
        _ = std::fs::remove_file(&self.path);
    }
}

//! What a solitary job says about itself, apart from its output. It writes to a named pipe, so that
//! each line is an event; the guardian keeps the lines in a file that no limit on output touches.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::path::PathBuf;

use rustix::fs::{CWD, FileType, Mode};
use tokio::io::unix::AsyncFd;

use super::output::JobOutput;
use crate::server::store::{SessionDir, private};

/// What comes after this is dropped.
const MAX_BYTES: u64 = 256 << 10;

pub(super) struct Reports {
    pipe: AsyncFd<OwnedFd>,
    pub(super) path: PathBuf,
    file: File,
}

impl Reports {
    pub(super) fn open(dir: &SessionDir) -> io::Result<Self> {
        let path = dir.reports().with_extension("pipe");
        _ = std::fs::remove_file(&path);
        rustix::fs::mknodat(CWD, &path, FileType::Fifo, Mode::RUSR | Mode::WUSR, 0)?;
        // Also for writing, so that it never ends.
        let pipe = File::options().read(true).write(true).open(&path)?;
        let pipe = sandwire_transport::watch(pipe.into())?;
        Ok(Self { pipe, path, file: private().create(true).open(dir.reports())? })
    }

    /// Keeps what comes, for ever.
    pub(super) async fn pump(&self, output: &JobOutput) {
        while let Ok(mut ready) = self.pipe.readable().await {
            if self.take(output) == 0 {
                ready.clear_ready();
            }
        }
    }

    /// One read empties a pipe.
    fn take(&self, output: &JobOutput) -> usize {
        let mut bytes = Vec::with_capacity(64 << 10);
        _ = rustix::io::read(&self.pipe, rustix::buffer::spare_capacity(&mut bytes));
        let room = MAX_BYTES - output.record.borrow().report_bytes;
        let kept = &bytes[..bytes.len().min(room as usize)];
        if !kept.is_empty() && (&self.file).write_all(kept).is_ok() {
            output.record.send_modify(|record| record.report_bytes += kept.len() as u64);
        }
        bytes.len()
    }

    /// The job has ended.
    pub(super) fn close(self, output: &JobOutput) {
        self.take(output);
        _ = std::fs::remove_file(&self.path);
    }
}

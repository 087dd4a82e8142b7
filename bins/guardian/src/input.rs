//! Passing this process's stdin on to a job.

use std::io::{self, IsTerminal};

use anyhow::Context;
use bytes::BytesMut;
use rustix::io::Errno;
use sandwire_session::{Command, Stdin};
use sandwire_transport::{Reader, stdio};
use tokio::io::AsyncReadExt;

const READ_BYTES: usize = 128 << 10;

pub(crate) struct OwnStdin {
    reader: Reader,
    has_ended: bool,
}

impl OwnStdin {
    pub(crate) fn open() -> io::Result<Self> {
        Ok(Self { reader: stdio::stdin()?, has_ended: false })
    }

    /// `None` at the end.
    pub(crate) async fn read(&mut self) -> anyhow::Result<Option<BytesMut>> {
        let mut bytes = BytesMut::with_capacity(READ_BYTES);
        if !self.has_ended {
            self.has_ended = match self.reader.read_buf(&mut bytes).await {
                // `nohup` gives a stdin that is open for writing only.
                Err(error) if error.raw_os_error() == Some(Errno::BADF.raw_os_error()) => true,
                read => read.context("cannot read stdin")? == 0,
            };
        }
        // A short read must not keep a large buffer alive.
        let is_short = bytes.len() < READ_BYTES / 4;
        Ok((!self.has_ended).then(|| if is_short { bytes[..].into() } else { bytes }))
    }

    /// Gives `command` what can be read at once, which so travels with the request. A terminal is
    /// left alone, because ssh may still ask it for a password.
    pub(crate) async fn give_early_input(&mut self, command: &mut Command) -> anyhow::Result<()> {
        let mut early = BytesMut::new();
        while !io::stdin().is_terminal() && !self.has_ended && early.len() < READ_BYTES {
            tokio::select! {
                biased;
                bytes = self.read() => early.unsplit(bytes?.unwrap_or_default()),
                // It lets the event loop look at the descriptor first.
                () = tokio::task::yield_now() => break,
            }
        }
        command.input(early);
        if !self.has_ended {
            command.open_stdin();
        }
        Ok(())
    }

    /// Copies the rest to `job`, but not the end.
    pub(crate) async fn copy_to(&mut self, job: &mut Stdin) -> anyhow::Result<()> {
        while let Some(bytes) = self.read().await? {
            job.write(bytes).await?;
        }
        Ok(())
    }
}

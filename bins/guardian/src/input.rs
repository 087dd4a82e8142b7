//! Passing this process's stdin on to a job.

use std::collections::VecDeque;
use std::io::{self, IsTerminal};

use anyhow::Context;
use bytes::BytesMut;
use rustix::io::Errno;
use sandwire_session::{Command, Stdin};
use sandwire_transport::{Reader, stdio};
use tokio::io::AsyncReadExt;

const READ_BYTES: usize = 256 << 10;

pub(crate) struct OwnStdin {
    reader: Reader,
    has_ended: bool,
    /// Buffers whose bytes are on their way, oldest first. Fresh memory would cost a page fault for
    /// every 4 KiB.
    used: VecDeque<BytesMut>,
}

impl OwnStdin {
    pub(crate) fn open() -> io::Result<Self> {
        Ok(Self { reader: stdio::stdin()?, has_ended: false, used: VecDeque::new() })
    }

    /// `None` at the end.
    pub(crate) async fn read(&mut self) -> anyhow::Result<Option<BytesMut>> {
        let free = self.used.pop_front_if(|oldest| oldest.try_reclaim(READ_BYTES));
        let mut bytes = free.unwrap_or_else(|| BytesMut::with_capacity(READ_BYTES));
        if !self.has_ended {
            self.has_ended = match self.reader.read_buf(&mut bytes).await {
                // `nohup` gives a stdin that is open for writing only.
                Err(error) if error.raw_os_error() == Some(Errno::BADF.raw_os_error()) => true,
                read => read.context("cannot read stdin")? == 0,
            };
        }
        let mut read = bytes.split();
        if read.len() < READ_BYTES / 8 {
            // A short read must not keep a large buffer busy.
            read = read[..].into();
            self.used.push_front(bytes);
        } else {
            self.used.push_back(bytes);
        }
        Ok((!self.has_ended).then_some(read))
    }

    /// Gives `command` what can be read at once, which so travels with the request. A terminal is
    /// left alone, because ssh may still ask it for a password.
    pub(crate) async fn give_early_input(&mut self, command: &mut Command) -> anyhow::Result<()> {
        let mut early = BytesMut::new();
        while !io::stdin().is_terminal() && !self.has_ended && early.len() < READ_BYTES {
            tokio::select! {
                biased;
                bytes = self.read() => early.extend_from_slice(&bytes?.unwrap_or_default()),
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

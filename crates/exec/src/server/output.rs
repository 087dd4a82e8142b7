//! What the agent sends while a session runs, and what becomes of output after a command's exit.

use std::fs::File;
use std::future::poll_fn;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use rustix::fs::OFlags;
use sandwire_exec_proto::{Channel, EncodeError, Frame};
use sandwire_process::{Child, Command, Leader, SpawnError};
use sandwire_transport::{Parcel, Reader};
use tokio::sync::watch;

use super::input::Progress;
use crate::wire::{Outgoing, Terms};

/// How long after a command's exit its descendants may still add to its output.
const DRAIN_LIMIT: Duration = Duration::from_secs(2);

/// The most that is sent before other sessions get a turn.
pub(super) const TURN_BYTES: usize = 256 << 10;

/// A terminal shows only 4 KiB of what it holds at a time. This many such pieces are more than all.
const TERMINAL_PIECES: usize = 64;

/// The sending half of a session, which also keeps up its credits and pings.
pub(super) struct OutputSender<'a> {
    pub(super) outgoing: &'a mut Outgoing,
    terms: Terms,
    progress: watch::Receiver<Progress>,
}

impl<'a> OutputSender<'a> {
    /// Sends what is queued.
    pub(super) async fn new(
        outgoing: &'a mut Outgoing,
        terms: Terms,
        progress: watch::Receiver<Progress>,
    ) -> Result<Self, EncodeError> {
        outgoing.flush().await?;
        Ok(Self { outgoing, terms, progress })
    }

    /// Awaits `work`, and meanwhile sends the credits and pings that fall due.
    pub(super) async fn during<T>(
        &mut self,
        work: impl Future<Output = T>,
    ) -> Result<T, EncodeError> {
        let mut work = pin!(work);
        loop {
            let due = tokio::select! {
                done = &mut work => return Ok(done),
                Ok(()) = self.progress.changed(), if self.terms.signals => match self.progress.borrow_and_update().taken {
                    0 => continue,
                    taken => Frame::Credit(taken),
                },
                () = self.terms.ping_is_due() => Frame::Ping,
            };
            self.outgoing.send(&due).await?;
        }
    }

    pub(super) async fn send(
        &mut self,
        channel: Channel,
        parcel: &mut Parcel,
    ) -> Result<(), EncodeError> {
        let is_flood = parcel.len() >= TURN_BYTES / 8;
        self.outgoing.send_data(channel, parcel, self.terms.raw).await?;
        if is_flood {
            tokio::task::yield_now().await;
        }
        Ok(())
    }
}

/// The outputs that have not reached their end.
#[derive(Default)]
pub(super) struct Pipes(Vec<(Channel, Reader)>);

impl Pipes {
    pub(super) fn new(outputs: impl Into<Vec<(Channel, Reader)>>) -> Self {
        Self(outputs.into())
    }

    /// Sends output until every pipe ends, or `child` has been gone for [`DRAIN_LIMIT`].
    pub(super) async fn forward(
        &mut self,
        sender: &mut OutputSender<'_>,
        child: &Child,
    ) -> Result<(), EncodeError> {
        let mut parcel = Parcel::default();
        if !sender.terms.raw {
            parcel.never_splice();
        }
        let mut limit = pin!(async {
            _ = child.wait().await;
            tokio::time::sleep(DRAIN_LIMIT).await;
        });
        loop {
            let next = async {
                tokio::select! {
                    biased;
                    () = &mut limit => None,
                    read = self.read(&mut parcel) => read,
                }
            };
            let Some(channel) = sender.during(next).await? else { break };
            sender.send(channel, &mut parcel).await?;
        }
        // All that the command itself wrote has been sent or lies in the pipes, however slow the
        // client was. So what lies there now is still owed.
        for (channel, pipe) in &mut self.0 {
            let pieces = if pipe.descriptor().is_some_and(|fd| fd.is_terminal()) {
                TERMINAL_PIECES
            } else {
                1
            };
            for _ in 0..pieces {
                let owed = parcel.len() + pipe.waiting()?;
                while let missing @ 1.. = owed - parcel.len()
                    && parcel.fill(pipe, missing).await? > 0
                {}
            }
            if !parcel.is_empty() {
                sender.send(*channel, &mut parcel).await?;
            }
        }
        Ok(())
    }

    /// Reads whichever pipe has something. `None` means that all have ended.
    async fn read(&mut self, parcel: &mut Parcel) -> Option<Channel> {
        poll_fn(|cx| {
            // They take turns at being first, so a flood on one cannot starve the other.
            self.0.reverse();
            let mut found = None;
            self.0.retain_mut(|(channel, pipe)| {
                if found.is_some() {
                    return true;
                }
                match parcel.poll_fill(cx, pipe, TURN_BYTES) {
                    Poll::Ready(Ok(1..)) => found = Some(*channel),
                    // A terminal ends with an error.
                    Poll::Ready(_) => return false,
                    Poll::Pending => {}
                }
                true
            });
            if found.is_some() || self.0.is_empty() { Poll::Ready(found) } else { Poll::Pending }
        })
        .await
    }

    /// Reads and drops the late output of background jobs, which a closed pipe would kill.
    pub(super) async fn discard(mut self) {
        let mut parcel = Parcel::default();
        parcel.never_splice();
        while self.read(&mut parcel).await.is_some() {
            parcel.clear();
        }
    }

    /// Leaves [`discard`](Self::discard)'s work to a `cat` for each pipe, which ends with the job.
    /// Returns the pipes for which none could be started.
    pub(super) fn detach_drainers(mut self) -> Self {
        self.0.retain(|(_, pipe)| start_sink(pipe).map(Child::detach).is_err());
        self
    }
}

fn start_sink(pipe: &Reader) -> Result<Child, SpawnError> {
    let pipe = pipe.descriptor().ok_or(io::Error::from(io::ErrorKind::Unsupported))?;
    let null = File::options().write(true).open("/dev/null")?;
    let set_mode = |mode| rustix::fs::fcntl_setfl(pipe, mode).map_err(io::Error::from);
    set_mode(OFlags::empty())?;
    let sink =
        Command::new(["cat"]).leader(Leader::Session).spawn([pipe, null.as_fd(), null.as_fd()]);
    if sink.is_err() {
        set_mode(OFlags::NONBLOCK)?;
    }
    sink
}

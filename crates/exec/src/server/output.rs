//! A command's stdout and stderr, and what becomes of them after its exit.

use std::fs::File;
use std::future::poll_fn;
use std::io;
use std::os::fd::AsFd;
use std::task::Poll;
use std::time::Duration;

use rustix::fs::OFlags;
use sandwire_exec_proto::{Channel, EncodeError};
use sandwire_process::{Child, Command, Leader, SpawnError};
use sandwire_transport::{Buffer, Reader};

use crate::wire::Outgoing;

/// How long after a command's exit its descendants may still add to its output.
const DRAIN_LIMIT: Duration = Duration::from_secs(2);

/// The output pipes that have not reached their end.
#[derive(Default)]
pub(super) struct Pipes(Vec<(Channel, Reader)>);

impl Pipes {
    pub(super) fn new(stdout: Reader, stderr: Reader) -> Self {
        Self(vec![(Channel::Stdout, stdout), (Channel::Stderr, stderr)])
    }

    /// Sends output until both pipes end, or `child` has been gone for [`DRAIN_LIMIT`].
    pub(super) async fn forward(
        &mut self,
        outgoing: &mut Outgoing,
        child: &Child,
    ) -> Result<(), EncodeError> {
        let mut buffer = Buffer::default();
        let mut limit = std::pin::pin!(async {
            _ = child.wait().await;
            tokio::time::sleep(DRAIN_LIMIT).await;
        });
        loop {
            tokio::select! {
                biased;
                () = &mut limit => break,
                read = self.read(&mut buffer) => match read {
                    Some(channel) => outgoing.queue_data(channel, &mut buffer)?,
                    None => return Ok(()),
                },
            }
            outgoing.flush().await?;
        }
        // All that the command itself wrote has been sent or lies in the pipes, however slow the
        // client was. So what lies there now is still owed.
        for (channel, pipe) in &mut self.0 {
            let owed = pipe.waiting()?;
            while buffer.len() < owed && buffer.fill(pipe).await? > 0 {}
            outgoing.queue_data(*channel, &mut buffer)?;
        }
        Ok(())
    }

    /// Reads whichever pipe has something. `None` means that all have ended.
    async fn read(&mut self, buffer: &mut Buffer) -> Option<Channel> {
        poll_fn(|cx| {
            // They take turns at being first, so a flood on one cannot starve the other.
            self.0.reverse();
            let mut found = None;
            self.0.retain_mut(|(channel, pipe)| {
                if found.is_some() {
                    return true;
                }
                match buffer.poll_fill(cx, pipe) {
                    Poll::Ready(Ok(1..)) => found = Some(*channel),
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
        let mut buffer = Buffer::default();
        while self.read(&mut buffer).await.is_some() {
            buffer.clear();
        }
    }

    /// Leaves [`discard`](Self::discard)'s work to a `cat` for each pipe, which ends with the job.
    /// Returns the pipes for which none could be started.
    pub(super) fn bequeath(mut self) -> Self {
        self.0.retain(|(_, pipe)| match start_sink(pipe) {
            Ok(sink) => {
                sink.detach();
                false
            }
            Err(_) => true,
        });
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

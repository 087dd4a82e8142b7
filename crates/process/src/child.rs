use std::io;
use std::os::fd::OwnedFd;
use std::process::ExitStatus;
use std::sync::Arc;

use rustix::process::Signal;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use crate::Usage;
use crate::reaper::Process;

/// A started program. If it is dropped while it runs, its process group is killed and it is reaped.
#[derive(Debug)]
pub struct Child {
    process: Process,
    pidfd: Arc<AsyncFd<OwnedFd>>,
    kill_on_drop: bool,
}

impl Child {
    #[allow(unsafe_code)]
    pub(crate) fn new(process: Process, pidfd: OwnedFd) -> io::Result<Self> {
        // SAFETY: an `OwnedFd` stays open, and the same, for as long as it is held.
        match unsafe { AsyncFd::register_with_interest(pidfd, Interest::READABLE) } {
            Ok(pidfd) => Ok(Self { process, pidfd: Arc::new(pidfd), kill_on_drop: true }),
            Err(error) => {
                process.signal_group(Signal::KILL);
                Err(error.into())
            }
        }
    }

    /// Its process id, which is also its process group's.
    pub fn id(&self) -> u32 {
        self.process.id().unsigned_abs()
    }

    /// Waits for its end. Any number of callers may wait, at any time.
    pub async fn wait(&self) -> io::Result<ExitStatus> {
        wait(&self.process, &self.pidfd).await
    }

    /// Once it has ended: what it used, with the descendants that it waited for. The peak is that of
    /// the largest among them. The kernel counts this process's own size at the start towards it.
    pub fn usage(&self) -> Option<Usage> {
        self.process.try_reap().ok()?.map(|(_, usage)| usage)
    }

    /// Whether it has ended.
    pub fn has_ended(&self) -> bool {
        !matches!(self.process.try_reap(), Ok(None))
    }

    /// Lets it run on, even past the end of this process.
    pub fn detach(mut self) {
        self.kill_on_drop = false;
    }

    /// Signals its process group, unless it has ended: what it left running then lives on.
    pub fn signal(&self, signal: Signal) {
        if !self.has_ended() {
            self.process.signal_group(signal);
        }
    }
}

async fn wait(process: &Process, pidfd: &AsyncFd<OwnedFd>) -> io::Result<ExitStatus> {
    loop {
        let mut ready = pidfd.readable().await?;
        match process.try_reap()? {
            Some((status, _)) => return Ok(status),
            // A debugger sees the end first.
            None => ready.clear_ready(),
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if self.kill_on_drop {
            self.signal(Signal::KILL);
        }
        if !self.has_ended()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let process = self.process.clone();
            let pidfd = self.pidfd.clone();
            runtime.spawn(async move { wait(&process, &pidfd).await });
        }
    }
}

//! Who collects which exit status.
//!
//! A process that reaps orphans with `waitpid(-1)` also gets the children that a [`Child`] waits
//! for. One table, locked around every start, reap and signal, hands each status to its owner, and
//! rules out a signal to a pid that has been used again.
//!
//! [`Child`]: crate::Child

use std::collections::BTreeMap;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions};
use tokio::signal::unix::{SignalKind, signal};

type Slot = Arc<OnceLock<Result<ExitStatus, Errno>>>;

/// The children that are not yet reaped, by pid.
fn unreaped() -> MutexGuard<'static, BTreeMap<i32, Slot>> {
    static TABLE: Mutex<BTreeMap<i32, Slot>> = Mutex::new(BTreeMap::new());
    TABLE.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Debug, Clone)]
pub(crate) struct Process {
    pub(crate) pid: Pid,
    status: Slot,
}

pub(crate) fn register<T, E>(
    start: impl FnOnce() -> Result<(Pid, T), E>,
) -> Result<(Process, T), E> {
    let mut table = unreaped();
    let (pid, rest) = start()?;
    let process = Process { pid, status: Slot::default() };
    table.insert(pid.as_raw_pid(), process.status.clone());
    Ok((process, rest))
}

impl Process {
    /// The status, if the process has ended.
    pub(crate) fn try_reap(&self) -> io::Result<Option<ExitStatus>> {
        let mut table = unreaped();
        if self.status.get().is_none() {
            let status = match rustix::process::waitpid(Some(self.pid), WaitOptions::NOHANG) {
                Ok(None) => return Ok(None),
                Ok(Some((_, status))) => Ok(ExitStatus::from_raw(status.as_raw())),
                Err(errno) => Err(errno),
            };
            table.remove(&self.pid.as_raw_pid());
            _ = self.status.set(status);
        }
        Ok(self.status.get().copied().transpose()?)
    }

    pub(crate) fn signal_group(&self, signal: Signal) {
        let _table = unreaped();
        if self.status.get().is_none() {
            _ = rustix::process::kill_process_group(self.pid, signal);
            // It may have moved itself to another group.
            if signal == Signal::KILL {
                _ = rustix::process::kill_process(self.pid, signal);
            }
        }
    }
}

/// Makes this process the parent of its descendants' orphans, for places whose PID 1 reaps nobody.
pub fn adopt_orphans() -> io::Result<()> {
    Ok(rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?)
}

/// From now on, reaps every child of this process on a task of the current runtime.
///
/// For programs, not libraries: it handles `SIGCHLD`, and takes the status of any child that was
/// not started by this crate.
pub fn reap_orphans() -> io::Result<()> {
    let mut ended = signal(SignalKind::child())?;
    tokio::spawn(async move {
        loop {
            reap_all();
            ended.recv().await;
        }
    });
    Ok(())
}

/// One signal can stand for many children.
fn reap_all() {
    let mut table = unreaped();
    while let Ok(Some((pid, status))) = rustix::process::wait(WaitOptions::NOHANG) {
        if let Some(slot) = table.remove(&pid.as_raw_pid()) {
            _ = slot.set(Ok(ExitStatus::from_raw(status.as_raw())));
        }
    }
}

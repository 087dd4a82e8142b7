//! Who collects which exit status.
//!
//! A process that reaps orphans with `waitpid(-1)` also gets the children that a [`Child`] waits
//! for. One table, locked around every reap and signal, hands each status to its owner, and rules
//! out a signal to a pid that has been used again.
//!
//! A start can hang on a file system, so it holds no lock. The child announces its own pid first.
//!
//! [`Child`]: crate::Child

use std::collections::BTreeMap;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use rustix::io::Errno;
use rustix::process::{Pid, Signal};
use tokio::signal::unix::{SignalKind, signal};

use crate::Usage;

/// How a process ended, and what it and its waited-for children used.
type End = (ExitStatus, Usage);

/// The children that are not yet reaped.
struct Table {
    starting: Vec<Process>,
    running: BTreeMap<i32, Process>,
}

fn table() -> MutexGuard<'static, Table> {
    static TABLE: Mutex<Table> =
        Mutex::new(Table { starting: Vec::new(), running: BTreeMap::new() });
    TABLE.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Process(Arc<State>);

#[derive(Debug, Default)]
struct State {
    /// 0 until it exists.
    pid: AtomicI32,
    is_cancelled: AtomicBool,
    end: OnceLock<Result<End, Errno>>,
}

impl Process {
    /// Keeps its status for it, however soon after `start` has made it it ends.
    pub(crate) fn register<T, E>(&self, start: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        table().starting.push(self.clone());
        let started = start();
        let mut table = table();
        table.starting.retain(|other| !Arc::ptr_eq(&other.0, &self.0));
        if self.0.end.get().is_some() || self.id() == 0 {
            return started;
        }
        if started.is_ok() {
            table.running.insert(self.id(), self.clone());
        } else {
            // It has left this process's memory, and has only to finish dying.
            _ = self
                .0
                .end
                .set(wait(self.id(), 0).and_then(|ended| Ok(ended.ok_or(Errno::CHILD)?.1)));
        }
        started
    }

    /// For the child itself, before anything else.
    pub(crate) fn announce(&self, pid: Pid) {
        self.0.pid.store(pid.as_raw_pid(), SeqCst);
    }

    pub(crate) fn id(&self) -> i32 {
        self.0.pid.load(SeqCst)
    }

    /// Kills it, or keeps it from running its program if it does not exist yet.
    pub(crate) fn cancel(&self) {
        self.0.is_cancelled.store(true, SeqCst);
        self.signal_group(Signal::KILL);
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        self.0.is_cancelled.load(SeqCst)
    }

    /// The status, if the process has ended.
    pub(crate) fn try_reap(&self) -> io::Result<Option<End>> {
        let mut table = table();
        if self.0.end.get().is_none() {
            let Some(end) = wait(self.id(), libc::WNOHANG).transpose() else { return Ok(None) };
            table.running.remove(&self.id());
            _ = self.0.end.set(end.map(|(_, end)| end));
        }
        Ok(self.0.end.get().copied().transpose()?)
    }

    pub(crate) fn signal_group(&self, signal: Signal) {
        let _table = table();
        if self.0.end.get().is_none()
            && let Some(pid) = Pid::from_raw(self.id())
        {
            _ = rustix::process::kill_process_group(pid, signal);
            // It may have moved itself to another group.
            if signal == Signal::KILL {
                _ = rustix::process::kill_process(pid, signal);
            }
        }
    }
}

/// The pid of a child that has ended, and its end.
#[allow(unsafe_code)]
fn wait(pid: i32, flags: i32) -> Result<Option<(i32, End)>, Errno> {
    rustix::io::retry_on_intr(|| {
        let mut status = 0;
        // SAFETY: all zeros is a valid `rusage`.
        let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
        // SAFETY: both pointers are to live values of the right types.
        match unsafe { libc::wait4(pid, &mut status, flags, &mut usage) } {
            0 => Ok(None),
            -1 => Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::CHILD)),
            pid => Ok(Some((pid, (ExitStatus::from_raw(status), usage.into())))),
        }
    })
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
    let mut table = table();
    while let Ok(Some((pid, end))) = wait(-1, libc::WNOHANG) {
        let running = table.running.remove(&pid);
        let starting = || table.starting.iter().find(|process| process.id() == pid);
        if let Some(process) = running.as_ref().or_else(starting) {
            _ = process.0.end.set(Ok(end));
        }
    }
}

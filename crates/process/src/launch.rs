//! From `clone` to `execve`.
//!
//! `posix_spawn` cannot take a terminal or restore a limit, and `fork` copies the page tables, which
//! costs half as much again. So the child borrows this process's memory until it runs its program,
//! while the calling thread sleeps. There it may only make system calls: no allocation, no lock and
//! no panic.

#![allow(unsafe_code)]

use std::convert::Infallible;
use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::ptr;
use std::sync::OnceLock;

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::process::{Gid, Pid, Resource, Rlimit, Uid};

use crate::reaper::Process;
use crate::{SpawnError, oom};

/// The child makes a dozen shallow calls; this is ample even without optimisation.
const STACK_BYTES: usize = 32 << 10;

/// The limit on descriptors that this process was given, which its children get back.
static INHERITED_LIMIT: OnceLock<Rlimit> = OnceLock::new();

/// Lets this process open as many descriptors as it may. Children keep the old limit, because
/// programs that use `select` break above 1,024.
pub fn raise_descriptor_limit() -> io::Result<()> {
    let limit = INHERITED_LIMIT.get_or_init(|| rustix::process::getrlimit(Resource::Nofile));
    Ok(rustix::process::setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..*limit })?)
}

/// What a child leads.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Leader {
    /// A process group in this session.
    Group,
    /// A session without a terminal.
    Session,
    /// A session whose controlling terminal is the child's stdout.
    Terminal,
    /// The foreground process group of this session's terminal, which is the child's stdout.
    Foreground,
}

pub(crate) struct Launch<'a> {
    pub(crate) program: CString,
    pub(crate) argv: Vec<CString>,
    pub(crate) env: Vec<CString>,
    pub(crate) stdio: [BorrowedFd<'a>; 3],
    pub(crate) process: &'a Process,
    /// The `cgroup.procs` of the cgroup to enter.
    pub(crate) cgroup: Option<BorrowedFd<'a>>,
    pub(crate) leader: Leader,
    pub(crate) cwd: Option<CString>,
    /// The user, the primary group, and all groups.
    pub(crate) identity: Option<(Uid, Gid, Vec<Gid>)>,
}

/// What parent and child share.
struct Shared<'a> {
    launch: &'a Launch<'a>,
    argv: Vec<*const c_char>,
    env: Vec<*const c_char>,
    failure: Option<Failure>,
}

enum Failure {
    Setup(Errno),
    User(Errno),
    Cwd(Errno),
    Exec(Errno),
}

impl From<Errno> for Failure {
    fn from(errno: Errno) -> Self {
        Self::Setup(errno)
    }
}

impl Launch<'_> {
    /// Returns once the program runs, with its pidfd.
    pub(crate) fn start(&self) -> Result<OwnedFd, SpawnError> {
        let mut shared = Shared {
            launch: self,
            argv: pointers(&self.argv),
            env: pointers(&self.env),
            failure: None,
        };
        let pidfd = clone_and_wait(&mut shared)?;
        let Some(failure) = shared.failure else { return Ok(pidfd) };
        let path = |path: &CStr| OsStr::from_bytes(path.to_bytes()).into();
        Err(match failure {
            Failure::Setup(errno) => SpawnError::System(errno.into()),
            Failure::User(errno) => SpawnError::User(errno.into()),
            Failure::Cwd(errno) => SpawnError::Cwd {
                path: path(self.cwd.as_deref().unwrap_or_default()),
                cause: errno.into(),
            },
            Failure::Exec(errno) => {
                SpawnError::Exec { path: path(&self.program), cause: errno.into() }
            }
        })
    }
}

fn pointers(strings: &[CString]) -> Vec<*const c_char> {
    strings.iter().map(|string| string.as_ptr()).chain([ptr::null()]).collect()
}

fn clone_and_wait(shared: &mut Shared) -> io::Result<OwnedFd> {
    const FLAGS: c_int = libc::CLONE_VM | libc::CLONE_VFORK | libc::CLONE_PIDFD | libc::SIGCHLD;
    let mut stack = [MaybeUninit::<u128>::uninit(); STACK_BYTES / size_of::<u128>()];
    let stack_top = stack.as_mut_ptr_range().end.cast();
    let mut pidfd = -1;
    // A handler of ours must not run in the child, on memory that is ours.
    let mask = set_signal_mask(u64::MAX);
    // SAFETY: with CLONE_VFORK this thread sleeps until the child has left our memory, so `stack`
    // and `shared` outlive its use of them and nothing else touches them meanwhile.
    let pid = unsafe {
        libc::clone(child, stack_top, FLAGS, ptr::from_mut(shared).cast(), &raw mut pidfd)
    };
    let error = io::Error::last_os_error();
    set_signal_mask(mask);
    let pid = Pid::from_raw(pid.max(0)).ok_or(error)?;
    // It may have been killed before it could say so itself.
    shared.launch.process.announce(pid);
    if pidfd < 0 {
        // An older kernel ignores the flag.
        _ = rustix::process::kill_process_group(pid, rustix::process::Signal::KILL);
        return Err(io::Error::other("this kernel has no pidfd: Linux 5.3 or later is needed"));
    }
    // SAFETY: the kernel has just made this descriptor for us.
    Ok(unsafe { OwnedFd::from_raw_fd(pidfd) })
}

extern "C" fn child(shared: *mut c_void) -> c_int {
    // SAFETY: `clone_and_wait` passed its exclusive reference, and sleeps.
    let shared = unsafe { &mut *shared.cast::<Shared>() };
    let Err(failure) = become_program(shared);
    shared.failure = Some(failure);
    127
}

fn become_program(shared: &Shared) -> Result<Infallible, Failure> {
    let launch = shared.launch;
    launch.process.announce(rustix::process::getpid());
    if launch.process.is_cancelled() {
        return Err(Errno::CANCELED.into());
    }
    if let Some(procs) = launch.cgroup {
        rustix::io::write(procs, b"0")?;
    }
    // Another user could not open it. The kernel lets the child of a `vfork` have a score of its own.
    let score = oom::CHILD_SCORE.get().and_then(|score| {
        Some((
            rustix::fs::open(oom::SCORE_FILE, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())
                .ok()?,
            score,
        ))
    });
    match launch.leader {
        Leader::Group => rustix::process::setpgid(None, None)?,
        Leader::Session => drop(rustix::process::setsid()?),
        Leader::Terminal => {
            rustix::process::setsid()?;
            rustix::process::ioctl_tiocsctty(launch.stdio[1])?;
        }
        // A background process may do this, because all signals are still blocked.
        Leader::Foreground => {
            rustix::process::setpgid(None, None)?;
            rustix::termios::tcsetpgrp(launch.stdio[1], rustix::process::getpid())?;
        }
    }
    // These change the calling thread alone, which is all of the child.
    if let Some((uid, gid, groups)) = &launch.identity {
        rustix::thread::set_thread_groups(groups)
            .and_then(|()| rustix::thread::set_thread_res_gid(*gid, *gid, *gid))
            .and_then(|()| rustix::thread::set_thread_res_uid(*uid, *uid, *uid))
            .map_err(Failure::User)?;
    }
    // Written by root, it would also become the lowest score that the child may return to.
    if let Some((file, score)) = score {
        _ = rustix::io::write(file, score.as_bytes());
    }
    rustix::stdio::dup2_stdin(launch.stdio[0])?;
    rustix::stdio::dup2_stdout(launch.stdio[1])?;
    rustix::stdio::dup2_stderr(launch.stdio[2])?;
    // SAFETY: the descriptor table is the child's own copy. Before Linux 5.9 the call fails, and
    // only what this process inherited without close-on-exec is passed on.
    unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) };
    // Only now, since it can hang, and would hold other commands' pipes open meanwhile.
    if let Some(cwd) = &launch.cwd {
        rustix::process::chdir(cwd.as_c_str()).map_err(Failure::Cwd)?;
    }
    if let Some(limit) = INHERITED_LIMIT.get() {
        rustix::process::setrlimit(Resource::Nofile, *limit)?;
    }
    reset_signals();
    // SAFETY: both arrays end in a null pointer, and point at strings that `launch` owns.
    unsafe { libc::execve(launch.program.as_ptr(), shared.argv.as_ptr(), shared.env.as_ptr()) };
    Err(Failure::Exec(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::INVAL)))
}

/// By system call, because the C library hides two signals that it may leave ignored.
fn reset_signals() {
    // The kernel's `struct sigaction`; all zeros is the default action.
    let default = [0u64; 4];
    for signal in 1..=u64::BITS {
        // SAFETY: `default` is as large as the kernel reads, and the handlers are the child's own.
        unsafe {
            libc::syscall(libc::SYS_rt_sigaction, signal, &default, 0usize, size_of::<u64>())
        };
    }
    set_signal_mask(0);
}

fn set_signal_mask(mask: u64) -> u64 {
    let mut old = 0u64;
    // SAFETY: both sets have the size that is passed.
    unsafe {
        libc::syscall(
            libc::SYS_rt_sigprocmask,
            libc::SIG_SETMASK,
            &mask,
            &mut old,
            size_of::<u64>(),
        )
    };
    old
}

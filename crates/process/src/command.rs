//! What to run: the program's lookup and its environment.

use std::collections::BTreeMap;
use std::ffi::{CString, OsStr, OsString};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;

use crate::launch::{Launch, Leader};
use crate::reaper::Process;
use crate::{Cgroup, Child, User, blocking};

/// The `PATH` of a process that has none, as PID 1 has not.
pub const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// Each start has a thread, so only this many begin at once. One that takes longer than
/// [`SLOW_START`] lets the next begin.
static STARTS: Semaphore = Semaphore::const_new(2);
const SLOW_START: Duration = Duration::from_millis(50);

/// A program to start, without a shell.
///
/// Unlike the standard library's, it is looked up in this process's `PATH` unless it is
/// [told otherwise](Self::search_own_path), and the child inherits no descriptor but its stdio, and no blocked or ignored signal.
#[derive(Debug, Clone)]
pub struct Command {
    argv: Vec<OsString>,
    lookup: Lookup,
    cgroup: Option<Arc<Cgroup>>,
    /// Whole `NAME=value` entries, by name.
    env: BTreeMap<Vec<u8>, Vec<u8>>,
    leader: Leader,
    cwd: Option<PathBuf>,
    program: Option<PathBuf>,
    user: Option<User>,
}

#[derive(Debug, Clone)]
enum Lookup {
    /// In this value of the parent's `PATH`.
    Parent(OsString),
    Child,
}

/// Cancels a start whose caller has gone.
struct CancelOnDrop(Option<Process>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        if let Some(process) = &self.0 {
            process.cancel();
        }
    }
}

/// Why a program did not start.
#[derive(Debug, thiserror::Error)]
pub enum SpawnError {
    /// There is no program name.
    #[error("no command")]
    NoCommand,
    /// No directory of `PATH` has it.
    #[error("executable file not found in $PATH")]
    NotInPath,
    /// Only a relative entry of `PATH` has it, so whoever writes there would choose the program.
    #[error("cannot run executable found relative to current directory")]
    RelativeToCwd,
    /// The environment cannot be passed on.
    #[error("environment variable contains NUL")]
    NulInEnv,
    /// The kernel refused to run the file.
    #[error("{}: {cause}", .path.display())]
    Exec {
        /// The file.
        path: PathBuf,
        /// What the kernel said.
        cause: io::Error,
    },
    /// The child cannot become that user.
    #[error("cannot change user: {0}")]
    User(io::Error),
    /// The directory cannot be entered.
    #[error("cannot enter {}: {cause}", .path.display())]
    Cwd {
        /// The directory.
        path: PathBuf,
        /// What the kernel said.
        cause: io::Error,
    },
    /// No process could be made, whatever the program.
    #[error(transparent)]
    System(#[from] io::Error),
}

impl Command {
    /// The program `argv[0]` with its arguments, this process's environment, and a process group
    /// of its own.
    pub fn new(argv: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        let search_path = std::env::var_os("PATH").filter(|path| !path.is_empty());
        let search_path = search_path.unwrap_or_else(|| DEFAULT_PATH.into());
        let mut command = Self {
            argv: argv.into_iter().map(Into::into).collect(),
            lookup: Lookup::Parent(search_path.clone()),
            cgroup: None,
            env: BTreeMap::new(),
            leader: Leader::Group,
            cwd: None,
            program: None,
            user: None,
        };
        command.envs(std::env::vars_os()).env("PATH", search_path);
        command
    }

    /// Sets a variable.
    pub fn env(&mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> &mut Self {
        let entry = [name.as_ref().as_bytes(), b"=", value.as_ref().as_bytes()].concat();
        // A name may hold `=`, but the child will read only what is before it as the name.
        let name = entry.split(|&byte| byte == b'=').next().unwrap_or_default();
        self.env.insert(name.to_vec(), entry);
        self
    }

    /// Sets several variables.
    pub fn envs(
        &mut self,
        variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
    ) -> &mut Self {
        variables.into_iter().fold(self, |command, (name, value)| command.env(name, value))
    }

    /// Leaves a variable out.
    pub fn env_remove(&mut self, name: impl AsRef<OsStr>) -> &mut Self {
        self.env.remove(name.as_ref().as_bytes());
        self
    }

    /// Leaves out every variable so far.
    pub fn env_clear(&mut self) -> &mut Self {
        self.env.clear();
        self
    }

    /// Says what the child leads.
    pub fn leader(&mut self, leader: Leader) -> &mut Self {
        self.leader = leader;
        self
    }

    /// Starts the child in `directory`, and says so in its `PWD`.
    pub fn cwd(&mut self, directory: impl Into<PathBuf>) -> &mut Self {
        let directory = directory.into();
        if directory.is_absolute() {
            self.env("PWD", &directory);
        }
        self.cwd = Some(directory);
        self
    }

    /// Runs the child as `user`, with the variables that a login would set for that.
    pub fn user(&mut self, user: &User) -> &mut Self {
        // Only root may set groups, even to those that it has.
        let is_us = (user.uid, user.gid)
            == (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
        self.user = (!is_us || user.uid == 0).then(|| user.clone());
        if !is_us {
            // They name this user's directories.
            self.env.retain(|name, _| !name.starts_with(b"XDG_"));
        }
        self.env("HOME", &user.home)
            .env("SHELL", &user.shell)
            .env("USER", &user.name)
            .env("LOGNAME", &user.name)
    }

    /// Runs the file at `path`, and leaves `argv[0]` a mere name.
    pub fn program(&mut self, path: impl Into<PathBuf>) -> &mut Self {
        self.program = Some(path.into());
        self
    }

    /// Looks the program up in the child's `PATH`, as a shell in the child's directory would.
    pub fn search_own_path(&mut self) -> &mut Self {
        self.lookup = Lookup::Child;
        self
    }

    /// Starts the child inside `cgroup`.
    pub fn cgroup(&mut self, cgroup: Arc<Cgroup>) -> &mut Self {
        self.cgroup = Some(cgroup);
        self
    }

    /// Starts the program on these three descriptors. Needs a tokio runtime.
    ///
    /// It blocks for as long as the file system takes to find the program and the directory.
    pub fn spawn(&self, stdio: [BorrowedFd; 3]) -> Result<Child, SpawnError> {
        self.spawn_as(Process::default(), stdio)
    }

    /// The same on another thread, so that a file system that hangs holds up nothing else. Dropping
    /// the future kills the child, or keeps it from being started.
    pub async fn start(self, stdio: [OwnedFd; 3]) -> Result<Child, SpawnError> {
        let permit = STARTS.acquire().await;
        let process = Process::default();
        let mut cancel = CancelOnDrop(Some(process.clone()));
        let spawn = move || self.spawn_as(process, stdio.each_ref().map(AsFd::as_fd));
        let mut spawned = std::pin::pin!(blocking(spawn));
        let in_time = tokio::time::timeout(SLOW_START, &mut spawned).await;
        drop(permit);
        let spawned = match in_time {
            Ok(spawned) => spawned,
            Err(_) => spawned.await,
        };
        cancel.0 = None;
        spawned
    }

    fn spawn_as(&self, process: Process, stdio: [BorrowedFd; 3]) -> Result<Child, SpawnError> {
        let path = self.program.clone().map_or_else(|| self.locate(), Ok)?;
        let cwd = self.cwd.as_ref().map(|cwd| CString::new(cwd.as_os_str().as_bytes()));
        let invalid =
            |_| SpawnError::Exec { path: path.clone(), cause: rustix::io::Errno::INVAL.into() };
        let argv = self.argv.iter().map(|word| CString::new(word.as_bytes()));
        let env = self.env.values().map(|entry| CString::new(&entry[..]));
        let launch = Launch {
            program: CString::new(path.clone().into_os_string().into_vec()).map_err(invalid)?,
            argv: argv.collect::<Result<_, _>>().map_err(invalid)?,
            env: env.collect::<Result<_, _>>().map_err(|_| SpawnError::NulInEnv)?,
            stdio,
            process: &process,
            cgroup: self.cgroup.as_deref().map(Cgroup::procs),
            leader: self.leader,
            identity: self.user.as_ref().map(|user| {
                use rustix::process::{Gid, Uid};
                (
                    Uid::from_raw(user.uid),
                    Gid::from_raw(user.gid),
                    user.groups.iter().copied().map(Gid::from_raw).collect(),
                )
            }),
            cwd: cwd.transpose().map_err(invalid)?,
        };
        let pidfd = process.register(|| launch.start())?;
        Ok(Child::new(process, pidfd)?)
    }

    /// The file that `argv[0]` names.
    pub fn locate(&self) -> Result<PathBuf, SpawnError> {
        let name =
            self.argv.first().filter(|name| !name.is_empty()).ok_or(SpawnError::NoCommand)?;
        if name.as_bytes().contains(&b'/') {
            return Ok(name.into());
        }
        let Lookup::Parent(search_path) = &self.lookup else {
            return self.locate_in_own_path(name);
        };
        let mut candidates = std::env::split_paths(search_path).map(|dir| dir.join(name));
        match candidates.find(|candidate| is_executable(candidate)) {
            Some(found) if found.is_absolute() => Ok(found),
            Some(_) => Err(SpawnError::RelativeToCwd),
            None => Err(SpawnError::NotInPath),
        }
    }

    /// A relative result begins at the child's directory.
    fn locate_in_own_path(&self, name: &OsStr) -> Result<PathBuf, SpawnError> {
        let entry = self.env.get(b"PATH".as_slice()).ok_or(SpawnError::NotInPath)?;
        let search_path = OsStr::from_bytes(&entry["PATH=".len()..]);
        let directory = self.cwd.as_deref().unwrap_or(Path::new("."));
        let mut candidates = std::env::split_paths(search_path).map(|dir| dir.join(name));
        candidates.find(|found| is_executable(&directory.join(found))).ok_or(SpawnError::NotInPath)
    }
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

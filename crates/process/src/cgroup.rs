//! Limits on a family of processes, by cgroup v2.
//!
//! The kernel gives controllers only to the children of a cgroup that has no processes of its own
//! (or is the machine's root). So a new cgroup goes beside this process's, under the nearest
//! ancestor that hands the controllers down, and takes over the limits of those that it passes.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use rustix::process::Signal;

use crate::{Usage, tree};

const MOUNT: &str = "/sys/fs/cgroup";
const PREFIX: &str = "sandwire-job-";

/// In a container, the processes that were in its root cgroup move here.
const SERVERS: &str = "sandwire-main";

/// Below this, a program cannot even be started.
const MIN_MEMORY_BYTES: u64 = 1 << 20;

/// The kernel's own most, which is also the most that `pids.max` takes.
const MAX_PIDS: u32 = 4 << 20;

/// What a family of processes may use together.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Limits {
    /// At this much memory the kernel kills them all. They get no swap.
    pub memory_bytes: Option<u64>,
    /// Of processes and threads. One more cannot be started.
    pub pids: Option<u32>,
}

impl Limits {
    /// Whether there is no limit, so that no cgroup is needed.
    pub fn is_empty(self) -> bool {
        self == Self::default()
    }

    fn controllers(self) -> Vec<&'static str> {
        let wanted = [("memory", self.memory_bytes.is_some()), ("pids", self.pids.is_some())];
        wanted.into_iter().filter(|(_, is_wanted)| *is_wanted).map(|(name, _)| name).collect()
    }
}

/// Why limits cannot be enforced.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CgroupError {
    /// A limit leaves no room to start anything.
    #[error("a limit must be at least 1 MiB of memory, or 1 process")]
    TooLow,
    /// The machine has no unified hierarchy.
    #[error("cgroup v2 is not mounted at {MOUNT}")]
    NotMounted,
    /// The kernel lacks this controller, or has not handed it down.
    #[error("the cgroup controller `{0}` is not available")]
    NoController(&'static str),
    /// A file of the hierarchy cannot be changed.
    #[error("cannot write {}: {}; limits need root or a delegated cgroup", path.display(), cause.kind())]
    Denied {
        /// The file or directory.
        path: PathBuf,
        /// What the kernel said.
        cause: io::Error,
    },
}

/// A cgroup of its own. It is removed when dropped, or by a later one once its last process has gone.
#[derive(Debug)]
pub struct Cgroup {
    path: PathBuf,
    procs: File,
    /// Its directory, locked to show that it is in use even while it is empty.
    _lock: File,
}

impl Cgroup {
    /// Makes one with these limits, or fails if the kernel cannot enforce them all.
    pub fn create(limits: Limits) -> Result<Self, CgroupError> {
        static NUMBER: AtomicU64 = AtomicU64::new(0);
        if limits.memory_bytes.is_some_and(|bytes| bytes < MIN_MEMORY_BYTES)
            || limits.pids == Some(0)
        {
            return Err(CgroupError::TooLow);
        }
        let own = own_path().ok_or(CgroupError::NotMounted)?;
        let parent = find_parent(&own, &limits.controllers())?;
        // Or another process could remove the new one before it is locked.
        let _parent_lock = lock(&parent)?;
        remove_unused(&parent);
        let path = loop {
            let name = format!("{PREFIX}{}-{}", std::process::id(), NUMBER.fetch_add(1, Relaxed));
            let path = parent.join(name);
            match fs::create_dir(&path) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                made => break made.map(|()| path.clone()).map_err(denied(&path))?,
            }
        };
        let procs = path.join("cgroup.procs");
        let procs = File::options().write(true).open(&procs).map_err(denied(&procs))?;
        let cgroup = Self { procs, _lock: lock(&path)?, path };

        let passed = || own.ancestors().take_while(|folder| *folder != parent);
        let lowest = |file, wanted: Option<u64>| {
            passed().filter_map(|folder| number(&folder.join(file))).chain(wanted).min()
        };
        if let Some(bytes) = lowest("memory.max", limits.memory_bytes) {
            cgroup.set("memory.max", bytes)?;
            // Half of a build that goes on is worse than none.
            cgroup.set("memory.oom.group", 1)?;
        }
        if limits.memory_bytes.is_some() && cgroup.path.join("memory.swap.max").exists() {
            cgroup.set("memory.swap.max", 0)?;
        }
        if let Some(count) = lowest("pids.max", limits.pids.map(|count| count.min(MAX_PIDS).into()))
        {
            cgroup.set("pids.max", count)?;
        }
        Ok(cgroup)
    }

    fn set(&self, file: &str, value: u64) -> Result<(), CgroupError> {
        write(&self.path.join(file), &value.to_string())
    }

    pub(crate) fn procs(&self) -> BorrowedFd<'_> {
        self.procs.as_fd()
    }

    /// Moves a running process in. What it starts from then on is inside too.
    pub fn add(&self, pid: u32) -> Result<(), CgroupError> {
        self.set("cgroup.procs", pid.into())
    }

    /// The processes in it now.
    pub fn members(&self) -> Vec<u32> {
        members(&self.path)
    }

    /// What all that has been in it has used. The peak needs Linux 5.19, and counts the page cache.
    pub fn usage(&self) -> Usage {
        let cpu = fs::read_to_string(self.path.join("cpu.stat")).unwrap_or_default();
        let time = |key| Duration::from_micros(field(&cpu, key).unwrap_or(0));
        let events = fs::read_to_string(self.path.join("memory.events")).unwrap_or_default();
        Usage {
            user_time: time("user_usec"),
            system_time: time("system_usec"),
            peak_memory_bytes: number(&self.path.join("memory.peak")),
            out_of_memory: field(&events, "oom_kill").is_some_and(|kills| kills > 0),
        }
    }

    /// Kills everything in it, and waits up to a second for that.
    pub async fn kill(&self) {
        // From Linux 5.14 on, this also gets what is being forked.
        _ = self.set("cgroup.kill", 1);
        for _ in 0..100 {
            let members = self.members();
            if members.is_empty() {
                return;
            }
            for pid in members {
                tree::signal_process(pid, Signal::KILL);
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        _ = fs::remove_dir(&self.path);
    }
}

/// This process's cgroup, if the unified hierarchy is mounted.
pub(crate) fn own_path() -> Option<PathBuf> {
    let listing = fs::read_to_string("/proc/self/cgroup").ok()?;
    let name = listing.lines().find_map(|line| line.strip_prefix("0::/"))?;
    let path = Path::new(MOUNT).join(name);
    (!name.starts_with("..") && path.join("cgroup.controllers").exists()).then_some(path)
}

fn find_parent(own: &Path, controllers: &[&'static str]) -> Result<PathBuf, CgroupError> {
    let first_missing = |file: PathBuf| {
        let listed = fs::read_to_string(file).unwrap_or_default();
        controllers.iter().copied().find(|name| !listed.split_whitespace().any(|it| it == *name))
    };
    let mut ancestors = own.ancestors().take_while(|folder| folder.starts_with(MOUNT));
    if let Some(folder) =
        ancestors.find(|it| first_missing(it.join("cgroup.subtree_control")).is_none())
    {
        return Ok(folder.into());
    }
    let root = Path::new(MOUNT);
    if let Some(name) = first_missing(root.join("cgroup.controllers")) {
        return Err(CgroupError::NoController(name));
    }
    // Only the machine's own root lacks this file, and may have both processes and controllers.
    if root.join("cgroup.type").exists() {
        let servers = root.join(SERVERS);
        fs::create_dir_all(&servers).map_err(denied(&servers))?;
        for pid in members(root) {
            // It may have ended. One that stays makes the next step fail.
            _ = write(&servers.join("cgroup.procs"), &pid.to_string());
        }
    }
    for name in controllers {
        write(&root.join("cgroup.subtree_control"), &format!("+{name}"))?;
    }
    Ok(root.into())
}

/// The kernel refuses to remove one that still has processes.
fn remove_unused(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let is_ours = entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes());
        if is_ours && File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok()) {
            _ = fs::remove_dir(entry.path());
        }
    }
}

fn lock(folder: &Path) -> Result<File, CgroupError> {
    let file = File::open(folder).map_err(denied(folder))?;
    file.lock().map_err(denied(folder))?;
    Ok(file)
}

fn members(folder: &Path) -> Vec<u32> {
    let listing = fs::read_to_string(folder.join("cgroup.procs")).unwrap_or_default();
    // A process of another pid namespace is listed as 0.
    listing.lines().filter_map(|line| line.parse().ok()).filter(|pid| *pid != 0).collect()
}

fn write(path: &Path, text: &str) -> Result<(), CgroupError> {
    fs::write(path, text).map_err(denied(path))
}

fn denied(path: &Path) -> impl FnOnce(io::Error) -> CgroupError {
    move |cause| CgroupError::Denied { path: path.into(), cause }
}

/// `None` also for `max`.
fn number(path: &Path) -> Option<u64> {
    fs::read_to_string(path).ok()?.trim().parse().ok()
}

/// The number on the line of `text` that starts with `key`.
pub(crate) fn field(text: &str, key: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(' ')?.parse().ok())
}

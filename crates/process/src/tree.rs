//! Ending whole families of processes, found through `/proc`.

use std::collections::{HashMap, HashSet};
use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use procfs::process::Process;
use rustix::process::{Pid, Signal};
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::blocking;

/// How long processes get to end by themselves, and then to die.
const GRACE: Duration = Duration::from_secs(1);

/// Bounds a search of the descendants while new orphans keep coming.
const MAX_WALKS: usize = 8;

/// Where the processes to end can be.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// Below this one, which [adopts orphans](crate::adopt_orphans). The others then cost nothing.
    Descendants,
    /// Anywhere.
    Machine,
}

/// A process that runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Member {
    /// Its id.
    pub pid: u32,
    /// Its parent.
    pub parent: u32,
    /// Its process group.
    pub group: u32,
    /// Its session.
    pub session: u32,
    /// In ticks since boot. With the id, it names one process for good.
    pub started: u64,
}

/// A point in time, which tells the processes that start after it from those that were there.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Moment {
    /// Since boot.
    ticks: u64,
    /// Many processes can start within one tick, and their ids give their order.
    last_pid: Option<u32>,
}

impl Moment {
    /// The present.
    pub fn now() -> Self {
        let uptime = rustix::time::clock_gettime(rustix::time::ClockId::Boottime);
        let uptime = Duration::new(uptime.tv_sec as u64, uptime.tv_nsec as u32);
        let ticks = uptime.as_nanos() * u128::from(procfs::ticks_per_second()) / 1_000_000_000;
        Self { ticks: ticks as u64, last_pid: last_pid() }
    }

    /// False if certainly no process has started since. It costs far less than a search.
    pub fn may_have_successors(self) -> bool {
        self.last_pid.is_none() || self.last_pid != last_pid()
    }

    /// Whether `member` started after this moment.
    pub fn precedes(self, member: &Member) -> bool {
        (self.ticks, self.last_pid) < (member.started, Some(member.pid))
    }
}

fn last_pid() -> Option<u32> {
    let mut text = [0; 128];
    let len =
        std::fs::File::open("/proc/loadavg").and_then(|mut file| file.read(&mut text)).ok()?;
    let last_field = str::from_utf8(&text[..len]).ok()?.split_whitespace().next_back()?;
    // An emulated kernel always says 0.
    last_field.parse().ok().filter(|&pid| pid != 0)
}

impl Member {
    /// The process with this id, unless it has ended.
    pub fn read(pid: u32) -> Option<Self> {
        let stat: procfs::process::Stat =
            procfs::FromRead::from_file(format!("/proc/{pid}/stat")).ok()?;
        // A zombie is dead, unless it is only the first of several threads.
        (!"ZX".contains(stat.state) || stat.num_threads > 1).then_some(Self {
            pid,
            parent: stat.ppid as u32,
            group: stat.pgrp as u32,
            session: stat.session as u32,
            started: stat.starttime,
        })
    }

    fn is_running(&self) -> bool {
        Self::read(self.pid).is_some_and(|now| now.started == self.started)
    }

    /// Signals it.
    pub fn signal(&self, signal: Signal) {
        signal_process(self.pid, signal);
    }
}

/// Signals one process, if it still exists.
pub fn signal_process(pid: u32, signal: Signal) {
    if let Some(pid) = Pid::from_raw(pid as i32) {
        _ = rustix::process::kill_process(pid, signal);
    }
}

/// Signals a process group, if it still exists.
pub fn signal_group(group: u32, signal: Signal) {
    if let Some(group) = Pid::from_raw(group as i32) {
        _ = rustix::process::kill_process_group(group, signal);
    }
}

/// Every process, as of some moment from now on. Reading them all is slow, so callers that ask at
/// the same time, as when a host drops a thousand connections, share one reading.
async fn table() -> Arc<[Member]> {
    static LATEST: Mutex<Option<(Instant, Arc<[Member]>)>> = Mutex::const_new(None);
    let asked = Instant::now();
    let mut latest = LATEST.lock().await;
    if let Some((began, members)) = &*latest
        && *began > asked
    {
        return members.clone();
    }
    let began = Instant::now();
    let members = blocking(read_table).await;
    *latest = Some((began, members.clone()));
    members
}

fn read_table() -> Arc<[Member]> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| Member::read(entry.file_name().to_str()?.parse().ok()?)).collect()
}

/// This process's descendants, if the kernel lists children (`CONFIG_PROC_CHILDREN`).
fn descendants() -> Option<Arc<[Member]>> {
    let children = |pid: u32| {
        let tasks = Process::new(pid as i32).and_then(|process| process.tasks()).ok()?;
        tasks.flatten().filter_map(|task| task.children().ok()).reduce(|a, b| [a, b].concat())
    };
    let mut found = Vec::new();
    let mut seen = HashSet::new();
    // A process whose parent ends meanwhile becomes this one's child, so those are read again.
    for _ in 0..MAX_WALKS {
        let mut waiting = children(std::process::id())?;
        waiting.retain(|pid| !seen.contains(pid));
        if waiting.is_empty() {
            break;
        }
        while let Some(pid) = waiting.pop() {
            if seen.insert(pid) {
                found.extend(Member::read(pid));
                waiting.extend(children(pid).unwrap_or_default());
            }
        }
    }
    Some(found.into())
}

/// The processes that `is_root` picks, and all that descend from them.
pub async fn find(scope: Scope, is_root: impl Fn(&Member) -> bool) -> Vec<Member> {
    let listed = match scope {
        Scope::Descendants => blocking(descendants).await,
        Scope::Machine => None,
    };
    let all = match listed {
        Some(descendants) => descendants,
        None => table().await,
    };
    let mut family = Vec::new();
    let mut children = HashMap::<u32, Vec<Member>>::new();
    for member in all.iter().copied().filter(|member| member.pid != std::process::id()) {
        if is_root(&member) {
            family.push(member)
        } else {
            children.entry(member.parent).or_default().push(member)
        }
    }
    let mut next = 0;
    while let Some(member) = family.get(next) {
        family.extend(children.remove(&member.pid).into_iter().flatten());
        next += 1;
    }
    family
}

/// Sends `signals` to the processes that `is_root` picks and their descendants, and after a
/// second kills what is left of them. Returns once
/// all are gone, or another second has shown that some cannot die.
///
/// A process that has been found once stays a target even when its parent dies.
pub async fn end(scope: Scope, signals: &[Signal], is_root: impl Fn(&Member) -> bool) {
    let mut family = find(scope, &is_root).await;
    for member in &family {
        // One that is stopped would not act on the others.
        for &signal in signals.iter().chain([&Signal::CONT]) {
            member.signal(signal);
        }
    }
    let kill_at = Instant::now() + GRACE;
    let mut pause = Duration::from_millis(1);
    while !family.is_empty() && Instant::now() < kill_at + GRACE {
        tokio::time::sleep(pause).await;
        pause = (pause * 2).min(GRACE / 20);
        let overdue = Instant::now() >= kill_at;
        family.retain(Member::is_running);
        if overdue || family.is_empty() {
            // They may have started others meanwhile.
            let known: HashSet<_> = family.iter().map(|member| member.pid).collect();
            family = find(scope, |member| known.contains(&member.pid) || is_root(member)).await;
            for member in &family {
                member.signal(Signal::KILL);
            }
        }
    }
}

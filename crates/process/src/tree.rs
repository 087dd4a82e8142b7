//! Ending whole families of processes, found through `/proc`.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use procfs::process::Process;
use rustix::process::{Pid, Signal};
use tokio::time::Instant;

/// How long processes get to end by themselves, and then to die.
const GRACE: Duration = Duration::from_secs(1);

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

impl Member {
    fn read(pid: i32) -> Option<Self> {
        let stat: procfs::process::Stat =
            procfs::FromRead::from_file(format!("/proc/{pid}/stat")).ok()?;
        // A zombie is dead, unless it is only the first of several threads.
        (!"ZX".contains(stat.state) || stat.num_threads > 1).then_some(Self {
            pid: pid as u32,
            parent: stat.ppid as u32,
            group: stat.pgrp as u32,
            session: stat.session as u32,
            started: stat.starttime,
        })
    }

    fn is_running(&self) -> bool {
        Self::read(self.pid as i32).is_some_and(|now| now.started == self.started)
    }

    fn signal(&self, signal: Signal) {
        if let Some(pid) = Pid::from_raw(self.pid as i32) {
            _ = rustix::process::kill_process(pid, signal);
        }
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
    static LATEST: Mutex<Option<(std::time::Instant, Arc<[Member]>)>> = Mutex::new(None);
    let asked = std::time::Instant::now();
    tokio::task::yield_now().await;
    let mut latest = LATEST.lock().unwrap_or_else(PoisonError::into_inner);
    latest.take_if(|(read, _)| *read < asked);
    let read = || {
        let (began, entries) =
            (std::time::Instant::now(), std::fs::read_dir("/proc").into_iter().flatten().flatten());
        (
            began,
            entries
                .filter_map(|entry| Member::read(entry.file_name().to_str()?.parse().ok()?))
                .collect(),
        )
    };
    latest.get_or_insert_with(read).1.clone()
}

/// This process's descendants, if the kernel lists children (`CONFIG_PROC_CHILDREN`).
fn descendants() -> Option<Arc<[Member]>> {
    let children = |pid: u32| {
        let tasks = Process::new(pid as i32).and_then(|process| process.tasks()).ok()?;
        tasks.flatten().filter_map(|task| task.children().ok()).reduce(|a, b| [a, b].concat())
    };
    let (mut waiting, mut found) = (children(std::process::id())?, Vec::new());
    while let Some(pid) = waiting.pop() {
        found.extend(Member::read(pid as i32));
        waiting.extend(children(pid).unwrap_or_default());
    }
    Some(found.into())
}

/// The processes that `is_root` picks, and all that descend from them.
async fn find(scope: Scope, is_root: impl Fn(&Member) -> bool) -> Vec<Member> {
    let all = match (scope == Scope::Descendants).then(descendants).flatten() {
        Some(descendants) => descendants,
        None => table().await,
    };
    let (mut family, mut children) = (Vec::new(), HashMap::<u32, Vec<Member>>::new());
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
        signals.iter().chain([&Signal::CONT]).for_each(|&signal| member.signal(signal));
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
            family.iter().for_each(|member| member.signal(Signal::KILL));
        }
    }
}

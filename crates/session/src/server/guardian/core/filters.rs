//! Waiting for a command's filters.
//!
//! After `exec > >(tee log)`, `tee` is still passing output on when the command has returned. A
//! server that was started with `&` is still there too, and must not be waited for. What tells them
//! apart is that a filter reads from a pipe whose writers are all gone.

use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::{Mode, OFlags};
use sandwire_process::blocking;
use tokio::time::{Instant, sleep};

use super::output::JobOutput;
use super::processes::Processes;

/// Between two looks. Before the first, it lets a new process set up its stdio.
pub(super) const PAUSE: Duration = Duration::from_millis(20);

/// Filters that read nothing for this long are taken for servers after all.
const PATIENCE: Duration = Duration::from_secs(2);

/// Returns once none of `processes` is a filter at work. `own_stdin` is the inode of the job's own
/// pipe, whose readers are no filters.
pub(super) async fn wait(processes: Processes, own_stdin: Option<u64>, output: &JobOutput) {
    let mut last_seen = Vec::new();
    let mut deadline = Instant::now() + PATIENCE;
    // One look can fall between the end of one filter of a chain and the hang-up of the next.
    let mut empty_looks = 0;
    while Instant::now() < deadline && empty_looks < 2 {
        let pids: Vec<_> = processes.find().await.iter().map(|member| member.pid).collect();
        if pids.is_empty() {
            return;
        }
        let look = move || {
            Vec::from_iter(pids.into_iter().filter_map(|pid| Some((pid, unread(pid, own_stdin)?))))
        };
        let filters = blocking(look).await;
        empty_looks = if filters.is_empty() { empty_looks + 1 } else { 0 };
        if filters != last_seen || output.held_until().is_some() {
            deadline = Instant::now() + PATIENCE;
        }
        last_seen = filters;
        sleep(PAUSE).await;
    }
}

/// How much is left in the pipe that is this process's stdin, if that has no writers.
fn unread(pid: u32, own_stdin: Option<u64>) -> Option<u64> {
    let path = format!("/proc/{pid}/fd/0");
    let link = std::fs::read_link(&path).ok()?;
    let inode = link.to_str()?.strip_prefix("pipe:[")?.strip_suffix(']')?.parse().ok()?;
    if own_stdin == Some(inode) {
        return None;
    }
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let pipe = rustix::fs::open(&path, flags, Mode::empty()).ok()?;
    let mut polled = [PollFd::new(&pipe, PollFlags::empty())];
    rustix::event::poll(&mut polled, Some(&Timespec::default())).ok()?;
    if !polled[0].revents().contains(PollFlags::HUP) {
        return None;
    }
    rustix::io::ioctl_fionread(&pipe).ok()
}

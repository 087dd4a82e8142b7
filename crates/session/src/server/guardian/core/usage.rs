//! What a job has used, as far as that can be told apart from its session.
//!
//! A cgroup knows exactly. Without one, a job's CPU time is what its shell has gained during it,
//! since a shell is charged for each child that it has waited for.

use std::cell::Cell;
use std::time::Duration;

use procfs::FromRead;
use procfs::process::{Stat, Status};
use sandwire_process::{CgroupError, oom};
use sandwire_session_proto::jobs::Usage;
use sandwire_session_proto::stream::End;

use super::job::Job;
use super::shell::Shell;

/// What a shell reports for `SIGKILL`.
const KILLED: End = End::Exited { code: 137 };

/// A job's readings, from when its shell is sent it.
#[derive(Debug, Clone, Copy)]
pub(super) struct Meter {
    /// What the shell had used by then.
    shell_cpu_before: Duration,
    kills_before: oom::Count,
    /// The highest readings so far.
    cpu: Duration,
    peak_memory_bytes: Option<u64>,
}

pub(super) type MeterCell = Cell<Option<Meter>>;

impl Job {
    /// Puts `shell` under the job's limits, and counts from now on.
    pub(super) fn begin_metering(&self, shell: &Shell) -> Result<(), CgroupError> {
        // Only now, so that the start-up files do not count against the limits.
        if let Some(cgroup) = self.cgroup() {
            cgroup.add(shell.id())?;
        }
        self.meter.set(Some(Meter {
            shell_cpu_before: cpu_time(shell.id()),
            kills_before: oom::Count::now(),
            cpu: Duration::ZERO,
            peak_memory_bytes: None,
        }));
        Ok(())
    }

    /// Takes the last reading, once the command has returned or `shell` has ended.
    pub(super) fn finish_metering(&self, shell: &Shell) {
        match shell.usage() {
            Some(usage) => self.note(usage.user_time + usage.system_time, usage.peak_memory_bytes),
            None => self.note(cpu_time(shell.id()), None),
        }
    }

    /// Takes a reading of the processes that run. Those that are killed together with their
    /// parents are never waited for, so this is the last that is known of them.
    pub(super) async fn sample_usage(&self) {
        let Some(processes) = self.state().processes() else { return };
        let members = self.find_processes(processes, &[]).await;
        // The shell may have gone on to another job.
        if self.state().processes().is_none() {
            return;
        }
        let pids = || members.iter().map(|member| member.pid).chain([processes.shell]);
        self.note(pids().map(cpu_time).sum(), pids().filter_map(peak_memory_bytes).max());
    }

    /// `cpu` includes all that the shell has ever used.
    fn note(&self, cpu: Duration, peak_memory_bytes: Option<u64>) {
        let Some(mut meter) = self.meter.get() else { return };
        meter.cpu = meter.cpu.max(cpu.saturating_sub(meter.shell_cpu_before));
        // The main shell's peak may be that of any earlier job.
        if self.request.role.has_own_shell() {
            meter.peak_memory_bytes = meter.peak_memory_bytes.max(peak_memory_bytes);
        }
        self.meter.set(Some(meter));
    }

    /// As of the last reading. `None` if nothing has run.
    pub(super) fn usage(&self, end: Option<End>) -> Option<Usage> {
        let meter = self.meter.get().filter(|_| end != Some(End::NotStarted))?;
        let mut usage = Usage {
            cpu_ms: meter.cpu.as_millis() as u64,
            peak_memory_bytes: meter.peak_memory_bytes,
            memory_limit_bytes: self.request.limits.memory_bytes,
            ..Default::default()
        };
        if let Some(exact) = self.cgroup().map(|cgroup| cgroup.usage()) {
            usage.cpu_ms = (exact.user_time + exact.system_time).as_millis() as u64;
            usage.peak_memory_bytes = exact.peak_memory_bytes.or(usage.peak_memory_bytes);
            usage.out_of_memory = exact.out_of_memory;
        }
        // The kernel keeps no count for the job alone then.
        if usage.memory_limit_bytes.is_none() && end == Some(KILLED) {
            usage.out_of_memory |= meter.kills_before.has_risen();
        }
        Some(usage)
    }
}

/// Of a process and the children that it has waited for. Zero if it has ended.
fn cpu_time(pid: u32) -> Duration {
    let Ok(stat) = Stat::from_file(format!("/proc/{pid}/stat")) else { return Duration::ZERO };
    let ticks = stat.utime + stat.stime + (stat.cutime + stat.cstime).unsigned_abs();
    Duration::from_millis(ticks * 1000 / procfs::ticks_per_second())
}

fn peak_memory_bytes(pid: u32) -> Option<u64> {
    Some(Status::from_file(format!("/proc/{pid}/status")).ok()?.vmhwm? * 1024)
}

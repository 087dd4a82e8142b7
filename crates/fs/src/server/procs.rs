//! The process table. Command lines and environments never leave the machine.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::{Duration, Instant};

use procfs::process::Process;
use sandwire_fs_proto::{Found, MAX_TOP, Name, Pane, Processes, Row};
use sandwire_session_proto::ThreadId;

const REUSE: Duration = Duration::from_millis(900);
const MAX_PANE_PROCESSES: usize = 64;
const KERNEL_THREAD: u32 = 0x0020_0000;
const MEMORY_METRIC: &str = "anonymous resident + swap";

/// The name of a guardian's process.
const GUARDIAN: &str = "sandwire-guard";

/// Names one process between samples.
type Key = (u32, u64);

fn key(row: &Row) -> Key {
    (row.pid, row.start_key)
}

/// What a process's environment says about it.
#[derive(Default)]
struct Marks {
    block_id: Option<String>,
    session: Option<String>,
}

#[derive(Default)]
pub(super) struct Sampler {
    taken: Option<Instant>,
    rows: Vec<Row>,
    /// The CPU time of each, in ticks.
    ticks: HashMap<Key, u64>,
    marks: HashMap<Key, Marks>,
}

impl Sampler {
    fn refresh(&mut self) {
        let elapsed = self.taken.map(|taken| taken.elapsed());
        if elapsed.is_some_and(|elapsed| elapsed < REUSE) {
            return;
        }
        let before = std::mem::take(&mut self.ticks);
        let per_second = procfs::ticks_per_second();
        let boot = procfs::boot_time_secs().ok();
        self.taken = Some(Instant::now());
        self.rows.clear();
        for process in procfs::process::all_processes().into_iter().flatten().flatten() {
            let (Ok(stat), Ok(status)) = (process.stat(), read(&process, "status")) else {
                continue;
            };
            if stat.flags & KERNEL_THREAD != 0 {
                continue;
            }
            let bytes = |label: &str| {
                let kib = status.lines().find_map(|line| line.strip_prefix(label))?;
                Some(kib.trim_end_matches("kB").trim().parse::<u64>().ok()? * 1024)
            };
            let pid = stat.pid as u32;
            let ticks = stat.utime + stat.stime;
            let gained = before
                .get(&(pid, stat.starttime))
                .map(|before| ticks.saturating_sub(*before) as f64 / per_second as f64);
            self.ticks.insert((pid, stat.starttime), ticks);
            self.rows.push(Row {
                pid,
                ppid: (stat.ppid != 0).then_some(stat.ppid as u32),
                start_key: stat.starttime,
                started_at_ms: boot.map(|boot| boot * 1000 + stat.starttime * 1000 / per_second),
                name: stat.comm,
                cpu_milli: gained.zip(elapsed).map(|(gained, elapsed)| {
                    (gained * 1000.0 / elapsed.as_secs_f64()).round() as u32
                }),
                mem: bytes("RssAnon:").map(|anonymous| anonymous + bytes("VmSwap:").unwrap_or(0)),
                mem_resident: bytes("VmRSS:"),
            });
        }
        self.marks.retain(|key, _| self.ticks.contains_key(key));
    }

    pub(super) fn processes(&mut self, top: u32, filter: &str) -> Processes {
        self.refresh();
        let top = top.min(MAX_TOP) as usize;
        let filter = filter.to_lowercase();
        let matches = |row: &&Row| {
            let text = format!("{} {}", row.name.to_lowercase(), row.pid);
            filter.split_whitespace().all(|word| text.contains(word))
        };
        let matched: Vec<_> = self.rows.iter().filter(matches).collect();
        let best = |measure: fn(&Row) -> Option<u64>| {
            let mut ranked = matched.clone();
            ranked.sort_by_key(|row| Reverse(measure(row)));
            ranked.into_iter().take(top)
        };
        let mut rows: Vec<Row> = best(cpu).cloned().collect();
        rows.extend(
            best(|row| row.mem).filter(|row| !rows.contains(row)).cloned().collect::<Vec<_>>(),
        );
        Processes {
            cpu_count: online(),
            memory_metric: MEMORY_METRIC.into(),
            total: self.rows.len() as u32,
            matched: matched.len() as u32,
            unmeasured: 0,
            cpu_milli: sum(&self.rows, cpu),
            mem: sum(&self.rows, |row| row.mem).unwrap_or(0),
            rows,
        }
    }

    pub(super) fn pane(&mut self, block_id: &str, session: &str) -> Pane {
        let host = self.processes(0, "");
        let (found, mut members) = self.roots(block_id, session);
        members.sort_by_key(|row| (row.start_key, row.pid));
        let mut next = 0;
        while next < members.len() && members.len() < MAX_PANE_PROCESSES {
            let parent = members[next].clone();
            let is_child = |row: &&Row| {
                row.ppid == Some(parent.pid)
                    && row.start_key >= parent.start_key
                    && !members.contains(row)
            };
            members.extend(self.rows.iter().filter(is_child).cloned().collect::<Vec<_>>());
            next += 1;
        }
        members.truncate(MAX_PANE_PROCESSES);
        let mut names: Vec<Name> = Vec::new();
        for row in &members {
            match names.iter_mut().find(|known| known.name == row.name) {
                Some(known) => known.count += 1,
                None => names.push(Name { name: row.name.clone(), count: 1 }),
            }
        }
        names.get_mut(1..).unwrap_or_default().sort_by_key(|name| Reverse(name.count));
        Pane {
            found,
            processes: members.len() as u32,
            names,
            started_at_ms: members.first().and_then(|first| first.started_at_ms),
            cpu_milli: sum(&members, cpu),
            mem: sum(&members, |row| row.mem),
            mem_resident: sum(&members, |row| row.mem_resident),
            unmeasured: 0,
            memory_metric: host.memory_metric,
            cpu_count: host.cpu_count,
            host_cpu_milli: host.cpu_milli,
            host_mem: host.mem,
            host_processes: host.total,
            host_unmeasured: host.unmeasured,
        }
    }

    /// A session's shells are found through `/proc`, so that no daemon need be asked or started.
    fn roots(&mut self, block_id: &str, session: &str) -> (Found, Vec<Row>) {
        let guardians: Vec<_> =
            self.rows.iter().filter(|row| row.name == GUARDIAN).map(|row| Some(row.pid)).collect();
        let session = ThreadId::new(session).map(|name| name.to_string()).ok();
        let mut marked = |row: &Row, holds: &dyn Fn(&Marks) -> bool| {
            holds(self.marks.entry(key(row)).or_insert_with(|| marks(row.pid)))
        };
        // A guardian adopts its session's orphans, so those count too.
        let is_shell = |row: &&Row| session.is_some() && guardians.contains(&row.ppid);
        let shells: Vec<_> = self
            .rows
            .iter()
            .filter(is_shell)
            .filter(|row| marked(row, &|it| it.session == session))
            .cloned()
            .collect();
        if !shells.is_empty() {
            return (Found::Session, shells);
        }
        let is_marked = |row: &&Row| {
            !block_id.is_empty() && marked(row, &|it| it.block_id.as_deref() == Some(block_id))
        };
        let roots: Vec<_> = self.rows.iter().filter(is_marked).cloned().collect();
        (if roots.is_empty() { Found::None } else { Found::Marker }, roots)
    }
}

/// A name in it need not be UTF-8.
fn read(process: &Process, file: &str) -> std::io::Result<String> {
    Ok(String::from_utf8_lossy(&std::fs::read(format!("/proc/{}/{file}", process.pid))?).into())
}

fn marks(pid: u32) -> Marks {
    let environment =
        Process::new(pid as i32).and_then(|process| process.environ()).unwrap_or_default();
    let value =
        |name: &str| environment.get(std::ffi::OsStr::new(name))?.to_str().map(String::from);
    Marks { block_id: value("AGENTMUX_BLOCKID"), session: value("SANDWIRE_SESSION") }
}

fn online() -> u32 {
    <procfs::KernelStats as procfs::CurrentSI>::current()
        .map_or(1, |stats| stats.cpu_time.len() as u32)
}

fn cpu(row: &Row) -> Option<u64> {
    row.cpu_milli.map(u64::from)
}

/// Absent if every value is.
fn sum(rows: &[Row], measure: fn(&Row) -> Option<u64>) -> Option<u64> {
    rows.iter().filter_map(measure).reduce(|a, b| a + b)
}

//! Looks at other processes.

use procfs::process::Process;
use rustix::process::Pid;
pub use rustix::process::Signal;

fn process(pid: u32) -> Process {
    Process::new(pid as i32).unwrap()
}

/// Whether `pid` exists and is no zombie. One with threads left still has its sockets open.
pub fn is_running(pid: u32) -> bool {
    let stat = Process::new(pid as i32).and_then(|it| it.stat());
    stat.is_ok_and(|stat| !"ZX".contains(stat.state) || stat.num_threads > 1)
}

/// Waits until `pid` has ended.
#[track_caller]
pub fn await_end(pid: u32) {
    crate::eventually(&format!("the end of process {pid}"), || !is_running(pid));
}

/// Signals a process that the test has started.
pub fn signal(pid: u32, signal: Signal) {
    rustix::process::kill_process(Pid::from_raw(pid as i32).unwrap(), signal).unwrap();
}

/// Its children, zombies included.
pub fn children(pid: u32) -> Vec<u32> {
    let all = procfs::process::all_processes().unwrap().filter_map(|it| it.ok()?.stat().ok());
    all.filter(|stat| stat.ppid as u32 == pid).map(|stat| stat.pid as u32).collect()
}

/// The id of its session. That is 0 below an init that never made one, or whose leader is in another namespace.
pub fn session(pid: u32) -> i32 {
    process(pid).stat().unwrap().session
}

/// How many descriptors it has open.
pub fn descriptors(pid: u32) -> usize {
    process(pid).fd().unwrap().count()
}

/// Its memory and threads. Sizes are in KiB.
pub fn status(pid: u32) -> procfs::process::Status {
    process(pid).status().unwrap()
}

/// The most memory that it has had resident, in MiB.
pub fn peak_mib(pid: u32) -> f64 {
    status(pid).vmhwm.unwrap() as f64 / 1024.0
}

/// Its share of the memory that it has resident, in MiB.
pub fn pss_mib(pid: u32) -> f64 {
    let rollup = process(pid).smaps_rollup().unwrap().memory_map_rollup;
    rollup.0[0].extension.map["Pss"] as f64 / (1 << 20) as f64
}

/// How much it has read so far, from files and from sockets.
pub fn bytes_read(pid: u32) -> u64 {
    procfs::process::Process::new(pid as i32).unwrap().io().unwrap().rchar
}

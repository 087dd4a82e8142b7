//! `cargo xtask soak`: heavy load on this machine, with links cut and processes killed at random.

mod commands;
mod copies;
mod sessions;

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use sandwire_testkit::process;

/// The allocator keeps this much to itself without any leak.
const MEMORY_SLACK_MIB: f64 = 1.0;

#[derive(Default)]
struct Tally {
    /// Cuts and kills.
    faults: usize,
    bytes_lost: usize,
    run_twice: usize,
    leaked_descriptors: usize,
    leaked_mib: f64,
}

impl Tally {
    fn compare(&mut self, got: &[u8], expected: &[u8]) {
        let common = got.iter().zip(expected).take_while(|(got, expected)| got == expected).count();
        self.bytes_lost += got.len().max(expected.len()) - common;
    }

    /// Each command adds a line of its own to the file.
    fn count_runs(&mut self, file: &Path) -> Result<()> {
        let runs = std::fs::read_to_string(file)?;
        self.run_twice +=
            runs.lines().count() - runs.lines().collect::<std::collections::HashSet<_>>().len();
        Ok(())
    }

    /// Compares a server at rest with how it was after the same work before.
    fn weigh(&mut self, pid: u32, before: Footprint) {
        let after = Footprint::at_rest(pid);
        self.leaked_descriptors += after.descriptors.saturating_sub(before.descriptors);
        self.leaked_mib += (after.mib - before.mib - MEMORY_SLACK_MIB).max(0.0);
    }
}

#[derive(Clone, Copy)]
struct Footprint {
    descriptors: usize,
    mib: f64,
}

impl Footprint {
    fn at_rest(pid: u32) -> Self {
        // Longer than the grace that a command gets after its link is cut.
        std::thread::sleep(Duration::from_secs(6));
        Self {
            descriptors: process::descriptors(pid),
            mib: process::status(pid).rssanon.unwrap_or_default() as f64 / 1024.0,
        }
    }
}

/// The processes whose home is `home`.
fn living_in(home: &Path) -> Result<Vec<u32>> {
    let mut pids = Vec::new();
    for process in procfs::process::all_processes()?.flatten() {
        let variables = process.environ().unwrap_or_default();
        if variables.get(std::ffi::OsStr::new("HOME")).is_some_and(|own| own == home) {
            pids.push(process.pid.try_into()?);
        }
    }
    Ok(pids)
}

pub(crate) fn run() -> Result<()> {
    println!(
        "| Load | Seconds | Cuts and kills | Bytes lost | Run twice | Leaked processes | Descriptors | MiB |\n|---|---|---|---|---|---|---|---|"
    );
    let mut is_clean = true;
    for (name, load) in [
        ("100,000 commands, 2,000 at a time", commands::run as fn(&Path, &mut Tally) -> Result<()>),
        ("500 live sessions, 6 piped commands each", sessions::run),
        ("1,000 copies", copies::run),
    ] {
        let (home, mut tally, start) = (tempfile::tempdir()?, Tally::default(), Instant::now());
        load(home.path(), &mut tally)?;
        let seconds = start.elapsed().as_secs();
        std::thread::sleep(Duration::from_secs(2));
        let Tally { faults, bytes_lost, run_twice, leaked_descriptors, leaked_mib } = tally;
        let processes = living_in(home.path())?.len();
        println!(
            "| {name} | {seconds} | {faults} | {bytes_lost} | {run_twice} | {processes} | {leaked_descriptors} | {leaked_mib:.1} |"
        );
        is_clean &= faults > 0
            && bytes_lost + run_twice + processes + leaked_descriptors == 0
            && leaked_mib == 0.0;
    }
    ensure!(is_clean, "the soak failed");
    Ok(())
}

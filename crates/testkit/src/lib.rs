//! What the tests and benchmarks of sandwire's binaries share. Failures panic.

mod agent;
mod daemon;
pub mod link;
pub mod process;
mod run;
mod sshd;
mod terminal;
pub mod tree;
pub mod vmm;
mod work;

use std::time::{Duration, Instant};

pub use agent::start_agent;
pub use daemon::Daemon;
pub use run::{Ran, Run, write_script};
pub use sshd::Sshd;
pub use terminal::Terminal;
pub use work::execution;

/// Only a hang takes this long, however busy the machine is.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Waits for a state that announces itself with no event, such as a file's existence.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < PATIENCE, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// The same incompressible bytes on every run.
pub fn noise(len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(len as u64).fill(&mut bytes);
    bytes
}

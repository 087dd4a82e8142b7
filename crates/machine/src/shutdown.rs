//! What a machine's PID 1 does in place of exiting.

use std::convert::Infallible;
use std::fs;
use std::io;
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::mount::MountFlags;
use rustix::process::{Pid, Signal, WaitOptions};
use rustix::system::RebootCommand;

use crate::Init;

/// How long processes get to end by themselves, and then to die.
const GRACE: Duration = Duration::from_secs(5);

/// Ends every process, writes the disks out, and turns the machine off.
///
/// For a container it does nothing and returns `Ok`. For a machine it returns only on failure.
pub fn power_off(init: Init) -> io::Result<()> {
    if init == Init::Machine {
        shut_down()?;
    }
    Ok(())
}

fn shut_down() -> io::Result<Infallible> {
    tracing::info!("shutting down");
    // A stopped process would not act on the first signal.
    end_all(&[Signal::TERM, Signal::CONT]);
    end_all(&[Signal::KILL]);
    rustix::fs::sync();
    make_disks_read_only();
    let command = if can_power_off() { RebootCommand::PowerOff } else { RebootCommand::Restart };
    rustix::system::reboot(command)?;
    Err(io::Error::other("the kernel did not turn the machine off"))
}

/// Every process descends from PID 1, so all are gone once it has no child.
fn end_all(signals: &[Signal]) {
    for signal in signals {
        // To `kill`, the group of PID 1 means every other process.
        _ = rustix::process::kill_process_group(Pid::INIT, *signal);
    }
    let deadline = Instant::now() + GRACE;
    while Instant::now() < deadline {
        match rustix::process::wait(WaitOptions::NOHANG) {
            Err(Errno::CHILD) => return,
            Ok(Some(_)) => {}
            _ => std::thread::sleep(Duration::from_millis(5)),
        }
    }
}

/// That marks a file system as clean, so the next boot has no journal to replay.
fn make_disks_read_only() {
    let mounts = fs::read_to_string("/proc/self/mounts").unwrap_or_default();
    for line in mounts.lines().rev().filter(|line| line.starts_with("/dev/")) {
        let place = line.split(' ').nth(1).unwrap_or_default().replace("\\040", " ");
        if let Err(error) = rustix::mount::mount_remount(&place, MountFlags::RDONLY, "") {
            tracing::warn!("cannot make {place} read-only: {error}");
        }
    }
}

/// On x86, Firecracker has no power switch: a guest that powers off only halts. It ends when its
/// guest restarts. Older versions have no ACPI, and newer ones sign their tables.
fn can_power_off() -> bool {
    const MAKER: std::ops::Range<usize> = 10..16;
    let is_another_makers = |table: Vec<u8>| table.get(MAKER) != Some(b"FIRECK");
    !cfg!(target_arch = "x86_64")
        || fs::read("/sys/firmware/acpi/tables/FACP").is_ok_and(is_another_makers)
}

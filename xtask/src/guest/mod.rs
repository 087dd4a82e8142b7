//! The binaries in a real guest, over a real virtio-vsock device.
//!
//! It needs no KVM. The host's side uses Unix sockets alone: `AF_VSOCK`, modules and reseeding
//! happen only inside the guest, whose `/init` first checks that it is the test guest.

mod exec;
mod image;
mod vm;

use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Result, ensure};
use xshell::Shell;

use self::vm::Vm;
use crate::tools;

/// A name, and a function that panics on failure.
type Check = (&'static str, fn(&Vm));

pub(crate) fn run(sh: &Shell) -> Result<()> {
    ensure!(std::env::consts::ARCH == "x86_64", "the test guest is an x86-64 machine");
    tools::debian_packages(sh, &["qemu-system-x86", "busybox-static", "cpio"])?;
    let vm = Vm::boot(sh, tools::build_static(sh, &[])?)?;
    let checks = exec::CHECKS;
    let mut failed = 0;
    for (name, check) in checks {
        let passed = catch_unwind(AssertUnwindSafe(|| check(&vm))).is_ok();
        println!("{name} ... {}", if passed { "ok" } else { "FAILED" });
        failed += usize::from(!passed);
    }
    println!("guest: {} passed, {failed} failed", checks.len() - failed);
    ensure!(failed == 0, "{}", vm.logs());
    Ok(())
}

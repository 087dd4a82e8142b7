//! The binaries in a real guest, over a real virtio-vsock device.
//!
//! It needs no KVM. The host's side uses Unix sockets alone: `AF_VSOCK`, modules and reseeding
//! happen only inside the guest, whose `/init` first checks that it is the test guest.

mod exec;
mod extensions;
mod files;
mod image;
mod vm;

use anyhow::{Context, Result, ensure};
use xshell::Shell;

use self::vm::Vm;
use crate::tools;

type Check = crate::checks::Check<Vm>;

pub(crate) fn run(sh: &Shell) -> Result<()> {
    ensure!(std::env::consts::ARCH == "x86_64", "the test guest is an x86-64 machine");
    tools::debian_packages(sh, &["qemu-system-x86", "busybox-static", "cpio"])?;
    let vm = Vm::boot(sh, tools::build_static(sh, &[])?)?;
    crate::checks::run("guest", &vm, &[exec::CHECKS, files::CHECKS, extensions::CHECKS].concat())
        .with_context(|| vm.logs())
}

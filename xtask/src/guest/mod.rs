//! The binaries in a real guest, over a real virtio-vsock device.
//!
//! It needs no KVM. The host's side uses Unix sockets alone: `AF_VSOCK`, modules and reseeding
//! happen only inside the guest, whose `/init` first checks that it is the test guest.

mod exec;
mod extensions;
mod files;
mod image;
mod jobs;
pub(crate) mod systemd;
mod vm;

use anyhow::{Context, Result};
use xshell::Shell;

use self::vm::Vm;

type Check = crate::checks::Check<Vm>;

pub(crate) fn run(sh: &Shell) -> Result<()> {
    let vm = Vm::boot(sh, &|_| Ok(()))?;
    crate::checks::run(
        "guest",
        &vm,
        &[exec::CHECKS, files::CHECKS, extensions::CHECKS, jobs::CHECKS].concat(),
    )
    .with_context(|| vm.logs())
}

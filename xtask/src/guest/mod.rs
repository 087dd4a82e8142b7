//! The binaries in a real guest, over a real virtio-vsock device.
//!
//! It needs no KVM. The host's side uses Unix sockets alone: `AF_VSOCK`, modules and reseeding
//! happen only inside the guest, whose `/init` first checks that it is the test guest.

mod exec;
mod extensions;
mod files;
mod image;
mod init;
mod jobs;
mod limits;
pub(crate) mod systemd;
mod vm;

use anyhow::{Context, Result};
use xshell::Shell;

use self::vm::Vm;

type Check = crate::checks::Check<Vm>;

pub(crate) fn run(sh: &Shell) -> Result<()> {
    let checks = [
        exec::CHECKS,
        files::CHECKS,
        extensions::CHECKS,
        jobs::CHECKS,
        init::CHECKS,
        limits::CHECKS,
    ];
    let [by_signal, by_keys] = init::ENDINGS;
    for checks in [[&checks.concat(), &[by_signal][..]].concat(), vec![by_keys]] {
        let vm = Vm::boot(sh, &|_| Ok(()))?;
        crate::checks::run("guest", &vm, &checks).with_context(|| vm.logs())?;
    }
    Ok(())
}

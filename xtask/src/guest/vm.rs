//! QEMU and its vsock back end.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};
use sandwire_testkit::{Daemon, Ran, Run, eventually, process};
use tempfile::TempDir;
use xshell::{Shell, cmd};

use super::image;
use crate::tools;

const QEMU_FLAGS: &str = "-accel tcg -nic none -nodefaults -no-user-config -display none \
    -no-reboot -cpu max -smp 1 -m 512M -M q35,memory-backend=mem \
    -object memory-backend-memfd,id=mem,size=512M,share=on -serial file:console \
    -chardev socket,id=vs,path=vhost.sock -device vhost-user-vsock-pci,chardev=vs -initrd initramfs \
    -drive file=disk,format=raw,if=virtio -monitor unix:monitor.sock,server,nowait";

/// A running guest, whose agent listens on port 1024.
pub(super) struct Vm {
    qemu: Daemon,
    back_end: Daemon,
    binaries: PathBuf,
    pub(super) dir: TempDir,
}

impl Vm {
    pub(super) fn boot(sh: &Shell, furnish: image::Furnish) -> Result<Self> {
        ensure!(std::env::consts::ARCH == "x86_64", "the test guest is an x86-64 machine");
        tools::debian_packages(sh, &["qemu-system-x86", "busybox-static", "cpio", "e2fsprogs"])?;
        let binaries = tools::build_static(sh, &[])?;
        let kernel = image::kernel(sh)?;
        let dir = TempDir::new()?;
        let disk = dir.path().join("disk");
        cmd!(sh, "/sbin/mke2fs -q -t ext4 {disk} 16M").quiet().ignore_stdout().run()?;
        image::initramfs(sh, &kernel, &binaries, furnish, &dir.path().join("initramfs"))?;

        let mut back_end = Command::new(tools::cargo_install(sh, "vhost-device-vsock", "0.3.0")?);
        back_end.args(["--guest-cid", "3", "--socket", "vhost.sock", "--uds-path", "v.sock"]);
        let back_end = Daemon::spawn(back_end.current_dir(&dir));
        eventually("the vsock back end listens", || dir.path().join("vhost.sock").exists());

        let mut qemu = Command::new("qemu-system-x86_64");
        qemu.args(QEMU_FLAGS.split(' ')).arg("-kernel").arg(kernel.join("vmlinuz"));
        qemu.args(["-append", "console=ttyS0 quiet panic=-1 sandwire_test_guest=1"]);
        let vm = Self { qemu: Daemon::spawn(qemu.current_dir(&dir)), back_end, binaries, dir };

        // Dialling too early can panic the back end.
        let listens = || vm.console().contains("listening on vsock:1024");
        eventually("the guest boots", || listens() || !process::is_running(vm.qemu.id()));
        ensure!(listens(), "the guest did not boot\n{}", vm.logs());
        Ok(vm)
    }

    /// One of our binaries on the host, aimed at the guest.
    pub(super) fn host(&self, binary: &str) -> Command {
        let mut command = Command::new(self.binaries.join(binary));
        command.env("SANDWIRE_CONNECT", "hvsock:v.sock:1024").current_dir(&self.dir);
        command
    }

    /// Runs a shell script in the guest.
    pub(super) fn sh(&self, script: &str) -> Ran {
        self.host("sandwire-agent").args(["exec", "sh", "-c", script]).run()
    }

    /// Stops the whole machine while `meanwhile` runs.
    pub(super) fn while_frozen<T>(&self, meanwhile: impl FnOnce() -> T) {
        process::signal(self.qemu.id(), process::Signal::STOP);
        meanwhile();
        process::signal(self.qemu.id(), process::Signal::CONT);
    }

    pub(super) fn await_end(&self) {
        process::await_end(self.qemu.id());
    }

    pub(super) fn console(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(self.dir.path().join("console")).unwrap_or_default())
            .into()
    }

    pub(super) fn logs(&self) -> String {
        let (qemu, back_end) = (self.qemu.unread_log(), self.back_end.unread_log());
        format!("console:\n{}\nqemu: {qemu:#?}\nback end: {back_end:#?}", self.console())
    }
}

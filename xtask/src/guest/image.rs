//! The guest's kernel and initramfs.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::tools;

/// In loading order. A kernel that has one built in has no file for it.
const MODULES: [&str; 10] = [
    "virtio_ring",
    "virtio",
    "virtio_pci_modern_dev",
    "virtio_pci_legacy_dev",
    "virtio_pci",
    "virtio_blk",
    "vsock",
    "vmw_vsock_virtio_transport_common",
    "vmw_vsock_virtio_transport",
    "vsock_loopback",
];

/// A folder with Debian's cloud kernel as `vmlinuz`, and its `modules`. Nothing is installed.
pub(super) fn kernel(sh: &Shell) -> Result<PathBuf> {
    tools::cached(&format!("guest-kernel-{}-modules", MODULES.len()), |folder| {
        tools::apt(sh, &["update"])?;
        let depends = cmd!(sh, "apt-cache depends linux-image-cloud-amd64").read()?;
        let package = depends.lines().find_map(|line| line.trim().strip_prefix("Depends: "));
        let package = package.context("Debian's cloud kernel was not found")?;
        let scratch = tempfile::tempdir()?;
        let _inside = sh.push_dir(scratch.path());
        cmd!(sh, "apt-get -qq download {package}").run()?;
        let archive = sh.read_dir(".")?;
        cmd!(sh, "dpkg -x {archive...} .").run()?;

        let find = |pattern: &str| cmd!(sh, "find . -type f -name {pattern}").read();
        sh.copy_file(find("vmlinuz-*")?, folder.join("vmlinuz"))?;
        sh.create_dir(folder.join("modules"))?;
        for (order, module) in MODULES.iter().enumerate() {
            for file in find(&format!("{module}.ko*"))?.lines() {
                let name = file.rsplit('/').next().unwrap_or(file);
                sh.copy_file(file, folder.join(format!("modules/{order}-{name}")))?;
            }
        }
        Ok(())
    })
}

/// Adds files below the root that it is given.
pub(super) type Furnish<'a> = &'a dyn Fn(&Path) -> Result<()>;

/// Writes the initramfs to `path`.
pub(super) fn initramfs(
    sh: &Shell,
    kernel: &Path,
    binaries: &Path,
    furnish: Furnish,
    path: &Path,
) -> Result<()> {
    let root = tempfile::tempdir()?;
    let _inside = sh.push_dir(root.path());
    furnish(root.path())?;
    cmd!(sh, "mkdir -p bin etc proc tmp").quiet().run()?;
    let programs = tools::BINARIES.map(|name| binaries.join(name));
    cmd!(sh, "cp /bin/busybox {programs...} bin").quiet().run()?;
    // busybox's own cannot make a cgroup namespace.
    sh.copy_file("/usr/bin/unshare", "bin/util-unshare")?;
    let needed = cmd!(sh, "ldd /usr/bin/unshare").read()?;
    let libraries = needed.split_whitespace().filter(|word| word.starts_with('/'));
    let libraries: Vec<_> = libraries.filter(|path| !sh.path_exists(&path[1..])).collect();
    for library in libraries {
        cmd!(sh, "cp --parents --dereference {library} .").quiet().run()?;
    }
    cmd!(sh, "cp -r {kernel}/modules .").quiet().run()?;
    sh.write_file("init", include_str!("init.sh"))?;
    cmd!(sh, "chmod 755 . init").quiet().run()?;
    let names = cmd!(sh, "find .").read()?;
    let archive = cmd!(sh, "cpio --quiet -o -H newc -R 0:0").stdin(names).output()?;
    Ok(fs::write(path, archive.stdout)?)
}

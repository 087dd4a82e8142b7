//! What PID 1 does before anything runs.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use rustix::fs::Access;
use rustix::mount::MountFlags;

/// The kernel's file systems, by type and place.
const KERNEL_MOUNTS: [(&str, &str); 4] =
    [("proc", "/proc"), ("sysfs", "/sys"), ("devtmpfs", "/dev"), ("devpts", "/dev/pts")];

/// What a machine needs besides, and a container's runtime decides on: type, place and options.
const MACHINE_MOUNTS: [(&str, &str, &std::ffi::CStr); 3] = [
    ("tmpfs", "/dev/shm", c"mode=1777"),
    ("tmpfs", "/run", c"mode=755"),
    ("cgroup2", "/sys/fs/cgroup", c""),
];

/// devtmpfs lacks these, and `echo >/dev/stdout` would write to a new file.
const LINKS: [(&str, &str); 4] = [
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "fd/0"),
    ("/dev/stdout", "fd/1"),
    ("/dev/stderr", "fd/2"),
];

/// The inode of the first pid namespace, which the kernel fixes (`PROC_PID_INIT_INO`).
const FIRST_PID_NAMESPACE: u64 = 0xEFFF_FFFC;

/// Whose PID 1 this process is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Init {
    /// A whole machine's. If it exits, the kernel panics, so it must [power off](crate::power_off).
    Machine,
    /// A container's, which ends with it.
    Container,
}

/// Does what an init system would: mounts the usual file systems where nothing is, and brings `lo`
/// up. On a machine, Ctrl-Alt-Del becomes `SIGINT`. A step that fails is logged, and the rest go on.
///
/// Returns `None`, having done nothing, unless this process is PID 1.
pub fn boot() -> Option<Init> {
    if std::process::id() != 1 {
        return None;
    }
    for (kind, place) in KERNEL_MOUNTS {
        // An image's /dev often has a console or two, which are of no use without the rest.
        let is_bare =
            if place == "/dev" { !Path::new("/dev/urandom").exists() } else { is_unused(place) };
        if is_bare {
            log_failure("mount", place, mount(kind, place, c""));
        }
    }
    for (link, target) in LINKS.into_iter().filter(|(link, _)| fs::symlink_metadata(link).is_err())
    {
        log_failure("make", link, std::os::unix::fs::symlink(target, link));
    }
    log_failure("bring up", "lo", crate::kernel::raise_loopback());
    if !is_first_pid_namespace() {
        return Some(Init::Container);
    }
    for (kind, place, options) in MACHINE_MOUNTS {
        if is_unused(place) {
            log_failure("mount", place, mount(kind, place, options));
        }
    }
    log_failure("prepare", "/tmp", prepare_tmp());
    let caught = rustix::system::reboot(rustix::system::RebootCommand::CadOff);
    log_failure("catch", "Ctrl-Alt-Del", caught.map_err(Into::into));
    Some(Init::Machine)
}

fn is_first_pid_namespace() -> bool {
    match fs::metadata("/proc/self/ns/pid") {
        Ok(namespace) => namespace.ino() == FIRST_PID_NAMESPACE,
        // A kernel that is built without pid namespaces has the folder, but not this entry.
        Err(error) => {
            error.kind() == io::ErrorKind::NotFound && Path::new("/proc/self/ns/mnt").exists()
        }
    }
}

/// Whether a mount at `place` would hide nothing: neither files, nor another mount.
fn is_unused(place: &str) -> bool {
    let device = |path: &Path| path.metadata().map(|found| found.dev()).ok();
    let place = Path::new(place);
    match fs::read_dir(place) {
        Ok(mut entries) => entries.next().is_none() && device(place) == device(&place.join("..")),
        Err(error) => error.kind() == io::ErrorKind::NotFound,
    }
}

/// It stays on the disk if that can be written, since a microVM has little memory.
fn prepare_tmp() -> io::Result<()> {
    fs::create_dir_all("/tmp")?;
    if rustix::fs::access("/tmp", Access::WRITE_OK).is_ok() {
        fs::set_permissions("/tmp", Permissions::from_mode(0o1777))
    } else if is_unused("/tmp") {
        mount("tmpfs", "/tmp", c"mode=1777")
    } else {
        Err(io::Error::other("it is read-only, and not empty"))
    }
}

fn mount(kind: &str, place: &str, options: &std::ffi::CStr) -> io::Result<()> {
    fs::create_dir_all(place)?;
    Ok(rustix::mount::mount(kind, place, kind, MountFlags::NOSUID, options)?)
}

fn log_failure(verb: &str, what: &str, outcome: io::Result<()>) {
    if let Err(error) = outcome {
        tracing::warn!("cannot {verb} {what}: {error}");
    }
}

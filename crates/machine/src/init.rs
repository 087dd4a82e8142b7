use std::io;
use std::path::Path;

use rustix::mount::MountFlags;

/// A file system that programs expect: its type, its place, and a name that shows it is there.
const MOUNTS: [(&str, &str, &str); 4] = [
    ("proc", "/proc", "self"),
    ("sysfs", "/sys", "kernel"),
    ("devtmpfs", "/dev", "urandom"),
    ("devpts", "/dev/pts", "ptmx"),
];

/// devtmpfs lacks these, and `echo >/dev/stdout` would write to a new file.
const LINKS: [(&str, &str); 4] = [
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "fd/0"),
    ("/dev/stdout", "fd/1"),
    ("/dev/stderr", "fd/2"),
];

/// Does for a bare machine what an init system would: mounts the kernel's file systems where they
/// are missing, and brings `lo` up. For PID 1. A step that fails is logged, and the rest go on.
pub fn boot() {
    for (kind, place, sign) in MOUNTS {
        if !Path::new(place).join(sign).exists()
            && let Err(error) = mount(kind, place)
        {
            tracing::warn!("cannot mount {place}: {error}");
        }
    }
    for (link, target) in LINKS {
        if let Err(error) = std::os::unix::fs::symlink(target, link)
            && error.kind() != io::ErrorKind::AlreadyExists
        {
            tracing::warn!("cannot make {link}: {error}");
        }
    }
    if let Err(error) = crate::kernel::raise_loopback() {
        tracing::warn!("cannot bring lo up: {error}");
    }
}

fn mount(kind: &str, place: &str) -> io::Result<()> {
    std::fs::create_dir_all(place)?;
    Ok(rustix::mount::mount(kind, place, kind, MountFlags::NOSUID, None)?)
}

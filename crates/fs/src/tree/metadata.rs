//! What a copy knows of a file without reading it, and how it gives that to another.

use std::io;
use std::os::fd::AsFd;
use std::time::Duration;

use rustix::fs::{FileType, Mode, Stat, Timespec, Timestamps};
use sandwire_fs_proto::{Flag, Node, NodeKind, Version};
use twox_hash::XxHash3_64;

/// The longest tick of the clock that dates files.
pub(super) const CLOCK_TICK: Duration = Duration::from_millis(10);

/// The unit of `st_blocks`.
const BLOCK_BYTES: u64 = 512;

/// `now` is the [`file_clock`], read before the file's content is.
#[allow(clippy::unnecessary_cast, reason = "the fields' types differ between systems")]
pub(super) fn describe(path: String, stat: &Stat, now: Duration) -> Node {
    let kind = match FileType::from_raw_mode(stat.st_mode) {
        FileType::RegularFile => NodeKind::File,
        FileType::Directory => NodeKind::Dir,
        FileType::Symlink => NodeKind::Link,
        _ => NodeKind::Special,
    };
    let mut node = Node {
        path,
        kind,
        mode: stat.st_mode as u32 & 0o7777,
        size: 0,
        mtime: stat.st_mtime as i64,
        mtime_nanos: stat.st_mtime_nsec as u32,
        stamp: stamp(stat),
        text: String::new(),
    };
    if kind == NodeKind::File {
        node.size = stat.st_size as u64;
        node.set(Flag::Unsettled, !has_fine_times(stat) || changed_at(stat) >= now);
        node.set(Flag::Sparse, stat.st_blocks as u64 * BLOCK_BYTES < node.size);
        node.set(Flag::Linked, stat.st_nlink > 1);
    }
    node
}

/// Changes when the file does. It covers the ctime, which no program can set back.
#[allow(clippy::unnecessary_cast, reason = "the fields' types differ between systems")]
pub(super) fn stamp(stat: &Stat) -> u64 {
    let facts = [
        stat.st_ino as u64,
        stat.st_size as u64,
        stat.st_mtime as u64,
        stat.st_mtime_nsec as u64,
        stat.st_ctime as u64,
        stat.st_ctime_nsec as u64,
    ];
    XxHash3_64::oneshot(facts.map(u64::to_be_bytes).as_flattened())
}

#[allow(clippy::unnecessary_cast, reason = "the fields' types differ between systems")]
pub(crate) fn version_of(stat: &Stat) -> Version {
    Version { inode: stat.st_ino as u64, size: stat.st_size as u64, stamp: stamp(stat) }
}

/// Stands for the fact that the two ends' files at `path` are equal while they have these stamps.
pub(crate) fn receipt(path: &str, source_stamp: u64, sink_stamp: u64) -> u64 {
    let parts = [&source_stamp.to_be_bytes(), &sink_stamp.to_be_bytes(), path.as_bytes()];
    XxHash3_64::oneshot(&parts.concat())
}

/// The ctime.
#[allow(clippy::unnecessary_cast, reason = "the fields' types differ between systems")]
pub(super) fn changed_at(stat: &Stat) -> Duration {
    Duration::new((stat.st_ctime as i64).max(0) as u64, stat.st_ctime_nsec as u32)
}

/// File systems that round times to 10 ms or more, such as FAT and sshfs, mostly keep no true ctime.
pub(super) fn has_fine_times(stat: &Stat) -> bool {
    !changed_at(stat).subsec_nanos().is_multiple_of(10_000_000)
}

/// The earliest ctime that a change from now on can get.
#[cfg(target_os = "linux")]
pub(super) fn file_clock() -> Duration {
    let now = rustix::time::clock_gettime(rustix::time::ClockId::RealtimeCoarse);
    now.try_into().unwrap_or_default()
}

/// The earliest ctime that a change from now on can get.
#[cfg(not(target_os = "linux"))]
pub(super) fn file_clock() -> Duration {
    std::time::UNIX_EPOCH.elapsed().unwrap_or_default().saturating_sub(CLOCK_TICK)
}

pub(super) fn times(node: &Node) -> Timestamps {
    Timestamps {
        last_access: Timespec { tv_sec: 0, tv_nsec: rustix::fs::UTIME_OMIT },
        last_modification: Timespec {
            tv_sec: node.mtime,
            tv_nsec: node.mtime_nanos.min(999_999_999).into(),
        },
    }
}

pub(super) fn set_metadata(fd: impl AsFd, node: &Node) -> io::Result<()> {
    let mut mode = Mode::from_raw_mode(node.permissions() as _);
    // The copy has kept these bits for this process's user and group, and for no other owner.
    if node.kind == NodeKind::File && mode.intersects(Mode::SUID | Mode::SGID) {
        let stat = rustix::fs::fstat(&fd)?;
        if stat.st_uid != rustix::process::geteuid().as_raw() {
            mode.remove(Mode::SUID);
        }
        if stat.st_gid != rustix::process::getegid().as_raw() {
            mode.remove(Mode::SGID);
        }
    }
    rustix::fs::futimens(&fd, &times(node))?;
    Ok(rustix::fs::fchmod(fd, mode)?)
}

//! Where a tree lies, in terms that hold however its path is spelled.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;

use rustix::fs::{AtFlags, Mode, OFlags, Stat};
use sandwire_fs_proto::{FileId, Location};

use super::Namespace;
use super::dirs::Dirs;
use super::part::partial_name;

/// Containers share it with their host, and so do their device and inode numbers.
pub(crate) const BOOT_ID: &str = "/proc/sys/kernel/random/boot_id";

/// A directory above the tree need not be readable.
#[cfg(target_os = "linux")]
const SEARCH: OFlags = OFlags::PATH;
#[cfg(not(target_os = "linux"))]
const SEARCH: OFlags = OFlags::RDONLY;

pub(super) fn locate(dirs: &mut Dirs, namespace: &dyn Namespace) -> io::Result<Location> {
    let (dir, name) = dirs.locate("")?;
    let mut ancestors = lineage(&dir)?;
    let mut root = Vec::new();
    if name == "." {
        root.push(ancestors.remove(0));
    }
    let holds_home = root.first().is_some_and(|root| {
        ancestors.is_empty() || namespace.home().is_some_and(|home| leads_through(&home, root))
    });
    let partial = partial_name(name.as_encoded_bytes());
    Ok(Location {
        machine: std::fs::read_to_string(BOOT_ID).unwrap_or_default().trim().into(),
        root,
        ancestors,
        holds_home,
        has_partial: rustix::fs::statat(&dir, partial, AtFlags::SYMLINK_NOFOLLOW).is_ok(),
        user: rustix::process::geteuid().as_raw(),
        group: rustix::process::getegid().as_raw(),
    })
}

#[allow(clippy::unnecessary_cast, reason = "the fields' types differ between systems")]
pub(super) fn file_id(stat: &Stat) -> FileId {
    FileId { device: stat.st_dev as u64, inode: stat.st_ino as u64 }
}

/// `dir`, and then each directory above it that can be reached.
fn lineage(dir: impl AsFd) -> io::Result<Vec<FileId>> {
    let parent_of = |dir: &dyn AsFd| -> Option<OwnedFd> {
        rustix::fs::openat(dir, "..", SEARCH | OFlags::CLOEXEC, Mode::empty()).ok()
    };
    let mut ids = vec![file_id(&rustix::fs::fstat(&dir)?)];
    let mut next = parent_of(&dir);
    while let Some(parent) = next {
        let id = file_id(&rustix::fs::fstat(&parent)?);
        if ids.last() == Some(&id) {
            break;
        }
        ids.push(id);
        next = parent_of(&parent);
    }
    Ok(ids)
}

/// Whether `dir` is on the way to `path`, as that is written or as it resolves.
fn leads_through(path: &Path, dir: &FileId) -> bool {
    let resolved = path.canonicalize().unwrap_or_default();
    let mut steps = path.ancestors().chain(resolved.ancestors());
    steps.any(|step| rustix::fs::stat(step).is_ok_and(|stat| file_id(&stat) == *dir))
}

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::sync::Arc;

use rustix::fs::{Mode, OFlags};
use sandwire_fs_proto::name;

use crate::error::invalid;

pub(super) type Dir = Arc<OwnedFd>;

/// Finds the paths of a tree, a step at a time. It keeps the last path's directories open, since the
/// next path mostly shares them.
#[derive(Clone)]
pub(super) struct Dirs {
    above_root: Dir,
    root: OsString,
    open: Vec<(OsString, Dir)>,
}

impl Dirs {
    pub(super) fn new(above_root: Dir, root: OsString) -> Self {
        Self { above_root, root, open: Vec::new() }
    }

    /// The directory that holds `path`, and its name there.
    pub(super) fn locate(&mut self, path: &str) -> io::Result<(Dir, OsString)> {
        let (mut dir, mut name) = (self.above_root.clone(), self.root.clone());
        for (depth, part) in path.split('/').filter(|_| !path.is_empty()).enumerate() {
            let part = name::unescape(part).filter(|part| !matches!(&part[..], b"" | b"." | b".."));
            let part =
                OsString::from_vec(part.ok_or_else(|| invalid("not a path inside the tree"))?);
            if self.open.get(depth).is_none_or(|(open, _)| *open != name) {
                self.open.truncate(depth);
                self.open.push((name.clone(), Arc::new(open_dir(&dir, &name)?)));
            }
            (dir, name) = (self.open[depth].1.clone(), part);
        }
        Ok((dir, name))
    }

    /// A directory has been removed.
    pub(super) fn forget(&mut self) {
        self.open.clear();
    }
}

pub(super) fn open_dir(parent: impl AsFd, name: &OsStr) -> io::Result<OwnedFd> {
    open_at(parent, name, OFlags::RDONLY | OFlags::DIRECTORY)
}

/// It follows no link, and no pipe blocks it.
pub(super) fn open_at(parent: impl AsFd, name: &OsStr, flags: OFlags) -> io::Result<OwnedFd> {
    let flags = flags | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    Ok(rustix::fs::openat(parent, name, flags, Mode::RUSR | Mode::WUSR)?)
}

/// All but `.` and `..`, in no order.
pub(super) fn names(dir: impl AsFd) -> io::Result<Vec<OsString>> {
    let mut names = Vec::new();
    for entry in rustix::fs::Dir::read_from(dir)? {
        let name = entry?.file_name().to_bytes().to_vec();
        names.extend((name != b"." && name != b"..").then(|| OsString::from_vec(name)));
    }
    Ok(names)
}

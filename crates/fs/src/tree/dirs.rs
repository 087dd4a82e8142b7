//! Finding a tree's paths, by descriptors.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use rustix::fs::{Mode, OFlags};
use sandwire_fs_proto::name;

use super::Namespace;
use crate::error::invalid;
use crate::path::{from_wire, is_name};

pub(super) type Dir = Arc<OwnedFd>;

/// Finds the paths of a tree, a step at a time. It keeps the last path's directories open, since the
/// next path mostly shares them.
#[derive(Clone)]
pub(super) struct Dirs {
    above_root: Dir,
    /// The root's name in `above_root`; `.` if the root is a directory that exists.
    root: OsString,
    open: Vec<(OsString, Dir)>,
}

impl Dirs {
    /// A link is followed only here, at the root.
    pub(super) fn open(namespace: &dyn Namespace, root: &str) -> io::Result<Self> {
        let path = namespace.written(&namespace.expand(root)?)?;
        let is_dir = namespace.describe(&path).is_ok_and(|found| found.is_dir());
        let (dir, name) = match (path.parent(), path.file_name()) {
            (Some(parent), Some(name)) if !is_dir => (parent, name),
            _ => (&*path, OsStr::new(".")),
        };
        let above_root = open_dir(namespace.open(dir)?, ".".as_ref())?;
        Ok(Self { above_root: above_root.into(), root: name.into(), open: Vec::new() })
    }

    /// The directory that holds `path`, and its name there.
    pub(super) fn locate(&mut self, path: &str) -> io::Result<(Dir, OsString)> {
        let mut dir = self.above_root.clone();
        let mut name = self.root.clone();
        if path.is_empty() {
            return Ok((dir, name));
        }
        for (depth, part) in path.split('/').enumerate() {
            if !is_name(part) {
                return Err(invalid("not a path inside the tree"));
            }
            if self.open.get(depth).is_none_or(|(open, _)| *open != name) {
                self.open.truncate(depth);
                self.open.push((name.clone(), Arc::new(open_dir(&dir, &name)?)));
            }
            dir = self.open[depth].1.clone();
            name = from_wire(part)?.into_owned();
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

/// All but `.` and `..`, in the form of the wire and in no order.
pub(super) fn names(dir: impl AsFd) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in rustix::fs::Dir::read_from(dir)? {
        let entry = entry?;
        let name = OsStr::from_bytes(entry.file_name().to_bytes());
        if name != "." && name != ".." {
            names.push(name::escape(name.as_bytes()));
        }
    }
    Ok(names)
}

//! Scanning a tree, a page at a time.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;

use rustix::fs::{AtFlags, FileType, OFlags, Stat};
use sandwire_fs_proto::{Node, NodeKind, Reply, name};
use sandwire_transport::os_reason;

use super::dirs::{Dir, Dirs, names, open_at, open_dir};
use super::filter::{Filter, MAX_RULES_BYTES};
use super::is_partial;
use crate::error::invalid;

const PAGE_BYTES: usize = 128 << 10;

/// Each level holds descriptors, of which a process may have only 1,024.
pub(crate) const MAX_DEPTH: usize = 200;

pub(super) struct Walk {
    /// Until the root has been looked at.
    start: Option<Dirs>,
    recursive: bool,
    gitignore: bool,
    filter: Filter,
    /// The directories on the way here, each with its path and the names still to come, last first.
    stack: Vec<(Dir, String, Vec<OsString>)>,
}

impl Walk {
    pub(super) fn new(dirs: Dirs, recursive: bool, gitignore: bool, filter: Filter) -> Self {
        Self { start: Some(dirs), recursive, gitignore, filter, stack: Vec::new() }
    }

    pub(super) fn page(&mut self) -> Reply {
        let root = self.start.take().and_then(|mut dirs| dirs.locate("").ok());
        let mut nodes =
            Vec::from_iter(root.and_then(|(dir, name)| self.visit(&dir, &name, String::new())));
        let mut bytes = 0;
        while bytes < PAGE_BYTES
            && let Some((dir, prefix, names)) = self.stack.last_mut()
        {
            let Some(name) = names.pop() else {
                self.stack.pop();
                continue;
            };
            let (dir, path) = (dir.clone(), format!("{prefix}{}", name::escape(name.as_bytes())));
            if let Some(node) = self.visit(&dir, &name, path) {
                bytes += size_of::<Node>() + node.path.len() + node.text.len();
                nodes.push(node);
            }
        }
        Reply::Nodes { done: self.stack.is_empty(), nodes }
    }

    fn visit(&mut self, dir: &Dir, name: &OsStr, path: String) -> Option<Node> {
        let mut node = Node { path, ..Node::default() };
        let described = match rustix::fs::statat(dir, name, AtFlags::SYMLINK_NOFOLLOW) {
            Err(rustix::io::Errno::NOENT) if node.path.is_empty() => return None,
            stat => stat.map(|stat| describe(&mut node, &stat)).map_err(io::Error::from),
        };
        if self.filter.skips(&node) {
            return Some(Node { path: node.path, kind: NodeKind::Excluded, ..Node::default() });
        }
        let looked_into = described.and_then(|()| match node.kind {
            NodeKind::Link => {
                node.text = name::escape(rustix::fs::readlinkat(dir, name, [])?.as_bytes());
                Ok(())
            }
            NodeKind::Dir if self.recursive => self.enter(dir, name, &mut node),
            _ => Ok(()),
        });
        if let Err(error) = looked_into {
            (node.kind, node.text) = (NodeKind::Unreadable, os_reason(&error));
        }
        Some(node)
    }

    fn enter(&mut self, parent: &Dir, name: &OsStr, node: &mut Node) -> io::Result<()> {
        if self.stack.len() >= MAX_DEPTH {
            return Err(invalid(&format!("it is more than {MAX_DEPTH} directories deep")));
        }
        let dir = open_dir(parent, name)?;
        let mut names = names(&dir)?;
        names.retain(|name| !is_partial(name.as_bytes()));
        names.sort_by_cached_key(|name| std::cmp::Reverse(name::escape(name.as_bytes())));
        if self.gitignore && names.iter().any(|name| name == ".gitignore") {
            let mut rules = Vec::new();
            // Like git, it follows no link here.
            match open_at(&dir, ".gitignore".as_ref(), OFlags::RDONLY) {
                Err(error)
                    if error.raw_os_error() == Some(rustix::io::Errno::LOOP.raw_os_error()) => {}
                file => drop(
                    File::from(file?).take(MAX_RULES_BYTES as u64 + 1).read_to_end(&mut rules)?,
                ),
            }
            node.text = String::from_utf8_lossy(&rules).into();
            self.filter.enter(node)?;
        }
        let prefix = if node.path.is_empty() { String::new() } else { format!("{}/", node.path) };
        self.stack.push((dir.into(), prefix, names));
        Ok(())
    }
}

#[allow(clippy::unnecessary_cast, reason = "the fields' types differ between systems")]
fn describe(node: &mut Node, stat: &Stat) {
    node.kind = match FileType::from_raw_mode(stat.st_mode) {
        FileType::RegularFile => NodeKind::File,
        FileType::Directory => NodeKind::Dir,
        FileType::Symlink => NodeKind::Link,
        _ => NodeKind::Special,
    };
    node.mode = stat.st_mode as u32 & 0o7777;
    node.size = if node.kind == NodeKind::File { stat.st_size as u64 } else { 0 };
    (node.mtime, node.mtime_nanos, node.stamp) =
        (stat.st_mtime as i64, stat.st_mtime_nsec as u32, stamp(stat));
}

pub(super) fn stamp(stat: &Stat) -> u64 {
    let mut hasher = DefaultHasher::new();
    (
        stat.st_ino,
        stat.st_size,
        stat.st_mtime,
        stat.st_mtime_nsec,
        stat.st_ctime,
        stat.st_ctime_nsec,
    )
        .hash(&mut hasher);
    hasher.finish()
}

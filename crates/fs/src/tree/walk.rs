//! Scanning a tree, a page at a time.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io;
use std::time::Duration;

use rustix::fs::{AtFlags, Stat};
use rustix::io::Errno;
use sandwire_fs_proto::{Flag, Node, NodeKind, name};
use sandwire_transport::os_reason;

use super::dirs::{Dir, Dirs, names, open_dir};
use super::location::file_id;
use super::metadata::{describe, file_clock};
use super::{Filter, Scope, is_partial};
use crate::error::invalid;
use crate::path::{MAX_DEPTH, MAX_PATH_BYTES, from_wire, join};

const PAGE_BYTES: usize = 128 << 10;

/// For the first paths of files with several names. Further hard links are copied as separate files.
const MAX_LINK_TABLE_BYTES: usize = 32 << 20;
const LINK_ENTRY_BYTES: usize = 64;

pub(crate) struct Page {
    pub(crate) nodes: Vec<Node>,
    pub(crate) is_last: bool,
}

pub(super) struct Walk {
    /// Until the root has been looked at.
    start: Option<(Dirs, Scope)>,
    recursive: bool,
    pub(super) filter: Filter,
    stack: Vec<Level>,
    /// By device and inode.
    first_paths: HashMap<(u64, u64), String>,
    link_table_bytes: usize,
    /// The file clock when the page was begun.
    now: Duration,
}

/// A directory on the way to the next node.
struct Level {
    dir: Dir,
    path: String,
    /// The names still to come, last first.
    names: Vec<(String, Scope)>,
}

impl Walk {
    pub(super) fn new(dirs: Dirs, recursive: bool, filter: Filter, scope: Scope) -> Self {
        Self {
            start: Some((dirs, scope)),
            recursive,
            filter,
            stack: Vec::new(),
            first_paths: HashMap::new(),
            link_table_bytes: 0,
            now: Duration::ZERO,
        }
    }

    pub(super) fn page(&mut self) -> io::Result<Page> {
        self.now = file_clock();
        let mut nodes = Vec::new();
        if let Some((mut dirs, scope)) = self.start.take() {
            let (dir, name) = dirs.locate("")?;
            nodes.extend(self.visit(&dir, &name, String::new(), scope));
        }
        let mut bytes = 0;
        while bytes < PAGE_BYTES
            && let Some(level) = self.stack.last_mut()
        {
            let Some((name, scope)) = level.names.pop() else {
                self.stack.pop();
                continue;
            };
            let dir = level.dir.clone();
            let path = join(&level.path, &name);
            if let Some(node) = self.visit(&dir, &from_wire(&name)?, path, scope) {
                bytes += size_of::<Node>() + node.path.len() + node.text.len();
                nodes.push(node);
            }
        }
        Ok(Page { nodes, is_last: self.stack.is_empty() })
    }

    pub(super) fn prune(&mut self, path: &str) {
        if let Some(depth) = self.stack.iter().position(|level| level.path == path) {
            self.stack.truncate(depth);
        }
    }

    fn visit(&mut self, dir: &Dir, name: &OsStr, path: String, scope: Scope) -> Option<Node> {
        let stat = match rustix::fs::statat(dir, name, AtFlags::SYMLINK_NOFOLLOW) {
            Ok(stat) => stat,
            Err(Errno::NOENT) => return None,
            Err(error) => return self.filter.apply(unreadable(path, &error.into())),
        };
        let mut node = self.filter.apply(describe(path, &stat, self.now))?;
        let looked_into = match node.kind {
            NodeKind::Link => read_link(dir, name, &mut node),
            NodeKind::Dir if self.recursive || matches!(scope, Scope::Only(_)) => {
                self.enter(dir, name, &mut node, scope)
            }
            NodeKind::File if node.has(Flag::Linked) => {
                node.text = self.earlier_path(&stat, &node.path).unwrap_or_default();
                Ok(())
            }
            _ => Ok(()),
        };
        match looked_into {
            Ok(()) => Some(node),
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(error) => Some(unreadable(node.path, &error)),
        }
    }

    fn enter(
        &mut self,
        parent: &Dir,
        name: &OsStr,
        node: &mut Node,
        scope: Scope,
    ) -> io::Result<()> {
        if self.stack.len() >= MAX_DEPTH {
            return Err(invalid(&format!("it is more than {MAX_DEPTH} directories deep")));
        }
        let dir = open_dir(parent, name)?;
        let mut names = match scope {
            Scope::All => Vec::from_iter(names(&dir)?.into_iter().map(|name| (name, Scope::All))),
            Scope::Only(children) => Vec::from_iter(children),
        };
        let with_partials = names.len();
        names.retain(|(name, _)| !is_partial(name.as_bytes()));
        node.set(Flag::HasPartials, names.len() < with_partials);
        if names.iter().any(|(name, _)| node.path.len() + name.len() >= MAX_PATH_BYTES) {
            return Err(invalid(&format!("it holds a path of more than {MAX_PATH_BYTES} bytes")));
        }
        names.sort_unstable_by(|(a, _), (b, _)| b.cmp(a));
        self.stack.push(Level { dir: dir.into(), path: node.path.clone(), names });
        Ok(())
    }

    /// The path at which the scan has met this file before.
    fn earlier_path(&mut self, stat: &Stat, path: &str) -> Option<String> {
        let id = file_id(stat);
        let key = (id.device, id.inode);
        let earlier = self.first_paths.get(&key).cloned();
        if earlier.is_none() && self.link_table_bytes < MAX_LINK_TABLE_BYTES {
            self.link_table_bytes += LINK_ENTRY_BYTES + path.len();
            self.first_paths.insert(key, path.into());
        }
        earlier
    }
}

fn read_link(dir: &Dir, name: &OsStr, node: &mut Node) -> io::Result<()> {
    node.text = name::escape(rustix::fs::readlinkat(dir, name, [])?.as_bytes());
    Ok(())
}

fn unreadable(path: String, error: &io::Error) -> Node {
    Node { path, kind: NodeKind::Unreadable, text: os_reason(error), ..Node::default() }
}

//! Scanning a tree by listing each of its directories.

use std::io;

use sandwire_fs_proto::{Entry, ErrorKind, Flag, Kind, Node, NodeKind, Role};

use super::server::Server;
use crate::Error;
use crate::client::plain_stamp;
use crate::path::{MAX_DEPTH, MAX_PATH_BYTES, join};
use crate::tree::{Filter, Page, Scope, Selection, is_partial};

/// For the entries that wait in the directories on the way down.
const MAX_WAITING_BYTES: usize = 48 << 20;
const PAGE_NODES: usize = 64;

pub(super) struct Walk {
    server: Server,
    root: String,
    recursive: bool,
    pub(super) filter: Filter,
    stack: Vec<Level>,
    /// Until the root has been looked at.
    start: Option<Scope>,
}

/// A directory on the way to the next node.
struct Level {
    path: String,
    scope: Scope,
    /// Last first.
    entries: Vec<Entry>,
    bytes: usize,
}

impl Walk {
    pub(super) fn new(
        server: Server,
        selection: &Selection,
        role: Role,
        paths: &[String],
    ) -> Result<Self, Error> {
        let files = server.clone();
        let root = selection.path.clone();
        let filter = Filter::new(selection, role, move || {
            let root = files.realpath(&root).map_err(io::Error::other)?;
            Ok((Box::new(files.clone()), root.into()))
        });
        let invalid = |error| Error::io("", error);
        Ok(Self {
            server,
            root: selection.path.clone(),
            recursive: selection.recursive,
            filter: filter.map_err(invalid)?,
            stack: Vec::new(),
            start: Some(Scope::of(paths).map_err(invalid)?),
        })
    }

    /// A directory's listing is read before its node is given, and so before anything is written in it.
    pub(super) fn page(&mut self) -> Result<Page, Error> {
        let mut nodes = Vec::new();
        if let Some(scope) = self.start.take()
            && let Some(entry) = self.server.stat(&self.root)?
        {
            nodes.extend(self.visit(String::new(), entry, scope)?);
        }
        while nodes.len() < PAGE_NODES
            && let Some(level) = self.stack.last_mut()
        {
            let Some(entry) = level.entries.pop() else {
                self.stack.pop();
                continue;
            };
            let scope = match &mut level.scope {
                Scope::All => Some(Scope::All),
                Scope::Only(children) => children.remove(&entry.name),
            };
            if let Some(scope) = scope {
                let path = join(&level.path, &entry.name);
                nodes.extend(self.visit(path, entry, scope)?);
            }
        }
        Ok(Page { nodes, is_last: self.stack.is_empty() })
    }

    pub(super) fn prune(&mut self, path: &str) {
        if let Some(depth) = self.stack.iter().position(|level| level.path == path) {
            self.stack.truncate(depth);
        }
    }

    fn visit(&mut self, path: String, entry: Entry, scope: Scope) -> Result<Option<Node>, Error> {
        let Some(mut node) = self.filter.apply(describe(path, entry)) else { return Ok(None) };
        if node.kind == NodeKind::Dir && (self.recursive || matches!(scope, Scope::Only(_))) {
            match self.enter(&mut node, scope) {
                Err(Error::File { message, .. }) => {
                    node.kind = NodeKind::Unreadable;
                    node.text = message;
                }
                entered => entered?,
            }
        }
        Ok(Some(node))
    }

    fn enter(&mut self, dir: &mut Node, scope: Scope) -> Result<(), Error> {
        let refuse = |message| Err(Error::file("", ErrorKind::Invalid, message));
        if self.stack.len() >= MAX_DEPTH {
            return refuse("it is too many directories deep");
        }
        let waiting: usize = self.stack.iter().map(|level| level.bytes).sum();
        let room = MAX_WAITING_BYTES.saturating_sub(waiting);
        let mut entries = self.server.list(&join(&self.root, &dir.path), room)?;
        if entries.iter().any(|entry| entry.name.contains('/')) {
            return refuse("the server lists a name with a slash in it");
        }
        if entries.iter().any(|entry| dir.path.len() + entry.name.len() >= MAX_PATH_BYTES) {
            return refuse("it holds a path that is too long");
        }
        let size =
            |entry: &Entry| 2 * size_of::<Entry>() + entry.name.len() + entry.link_target.len();
        let bytes = entries.iter().map(size).sum();
        let with_partials = entries.len();
        entries.retain(|entry| !is_partial(entry.name.as_bytes()));
        dir.set(Flag::HasPartials, entries.len() < with_partials && matches!(scope, Scope::All));
        entries.sort_unstable_by(|a, b| b.name.cmp(&a.name));
        entries.dedup_by(|a, b| a.name == b.name);
        self.stack.push(Level { path: dir.path.clone(), scope, entries, bytes });
        Ok(())
    }
}

fn describe(path: String, entry: Entry) -> Node {
    // It stands for bytes that the server cannot send, and may hide several names.
    let is_lossy = entry.name.contains('\u{fffd}') || entry.link_target.contains('\u{fffd}');
    if is_lossy && !path.is_empty() {
        let text = "its name or target is not UTF-8, which protocol 3 cannot carry".into();
        return Node { path, kind: NodeKind::Unreadable, text, ..Node::default() };
    }
    let kind = match entry.kind {
        _ if entry.symlink && !path.is_empty() => NodeKind::Link,
        Kind::File => NodeKind::File,
        Kind::Dir => NodeKind::Dir,
        Kind::Other => NodeKind::Special,
    };
    Node {
        path,
        kind,
        mode: entry.mode & 0o7777,
        size: if kind == NodeKind::File { entry.size } else { 0 },
        mtime: entry.mtime_ms.div_euclid(1000),
        mtime_nanos: entry.mtime_ms.rem_euclid(1000) as u32 * 1_000_000,
        stamp: plain_stamp(&entry),
        text: if kind == NodeKind::Link { entry.link_target } else { String::new() },
    }
}

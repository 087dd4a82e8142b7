//! A tree's changes, with the same filter as its scans.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use sandwire_fs_proto::{ChangeKind, Changes, Flag, Node, NodeKind, PathChange, Role, name};

use super::{Filter, Namespace, Piece, Selection, Switch, Tree, is_partial};
use crate::path::is_in_tree;
use crate::watcher::{self, Batch, WatchFilter, Watcher};

/// Previews are for a person's edit, and not for a checkout.
const MAX_PREVIEWED_PATHS: usize = 8;
const MAX_PREVIEW_BYTES: u64 = 256 << 10;

pub(crate) struct TreeWatch {
    namespace: Arc<dyn Namespace>,
    selection: Selection,
    /// What the selection's path led to when the watch began.
    root: PathBuf,
    watcher: Watcher,
}

/// A scan's filter, for a tree that may be reached through a link.
struct Rules {
    filter: Filter,
    link: Option<PathBuf>,
}

impl TreeWatch {
    /// Blocks until the whole tree is watched.
    pub(crate) fn start(namespace: Arc<dyn Namespace>, selection: Selection) -> io::Result<Self> {
        let path = namespace.expand(&selection.path)?;
        let root = namespace.resolved(&path)?;
        let link =
            path.ancestors().find(|step| namespace.describe(step).is_ok_and(|it| it.is_symlink()));
        let filter = Filter::on_disk(&namespace, &selection, Role::Source)?;
        let watcher = Watcher::start(&root, Rules { filter, link: link.map(PathBuf::from) })?;
        Ok(Self { namespace, selection, root, watcher })
    }

    /// Calls `deliver` once, when something has changed. That may be on another thread.
    pub(crate) fn request(
        &mut self,
        previews: bool,
        deliver: impl FnOnce(io::Result<Changes>) + Send + 'static,
    ) {
        let namespace = self.namespace.clone();
        let leads_to =
            namespace.expand(&self.selection.path).and_then(|it| namespace.resolved(&it));
        if leads_to.is_ok_and(|root| root != self.root) {
            match Self::start(namespace, self.selection.clone()) {
                Ok(restarted) => {
                    *self = restarted;
                    deliver(Ok(Changes { missed: true, ..Changes::default() }));
                }
                Err(error) => deliver(Err(error)),
            }
            return;
        }
        let root = self.selection.path.clone();
        self.watcher.request(move |batch| {
            let mut changes = batch.map(changes_of);
            if previews && let Ok(changes) = &mut changes {
                // The scan that follows finds whatever has gone wrong here.
                _ = add_previews(changes, namespace, root);
            }
            deliver(changes);
        });
    }
}

fn changes_of(batch: Batch) -> Changes {
    let mut changes =
        Changes { missed: batch.missed, rules_changed: batch.rules_changed, ..Changes::default() };
    for (path, kind) in batch.changes {
        let kind = match kind {
            watcher::ChangeKind::Created => ChangeKind::Created,
            watcher::ChangeKind::Modified => ChangeKind::Modified,
            watcher::ChangeKind::Removed => ChangeKind::Removed,
        };
        let path = name::escape(&path);
        if is_in_tree(&path) {
            changes.paths.push(PathChange { kind, path });
        } else {
            changes.missed = true;
        }
    }
    changes
}

fn add_previews(
    changes: &mut Changes,
    namespace: Arc<dyn Namespace>,
    root: String,
) -> io::Result<()> {
    if changes.missed || changes.rules_changed || changes.paths.len() > MAX_PREVIEWED_PATHS {
        return Ok(());
    }
    let mut tree = Tree::open(namespace, Selection::shallow(root), Switch::default())?;
    let paths = Vec::from_iter(changes.paths.iter().map(|change| change.path.clone()));
    tree.select(Role::Source, &paths)?;
    let is_plain_file = |node: &Node| {
        node.kind == NodeKind::File && !node.has(Flag::Linked) && !node.has(Flag::Sparse)
    };
    let mut data = Vec::new();
    for node in tree.scan()?.nodes.into_iter().filter(is_plain_file) {
        if data.len() as u64 + node.size > MAX_PREVIEW_BYTES {
            continue;
        }
        let piece = Piece {
            path: node.path.clone(),
            stamp: node.stamp,
            offset: 0,
            len: node.size as u32,
            compress: false,
        };
        if let Ok(content) = tree.source.fetch(piece) {
            data.extend_from_slice(&content);
            changes.previews.push(node);
        }
    }
    changes.data = data.into();
    Ok(())
}

fn last_name(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/').next().unwrap_or(path)
}

impl WatchFilter for Rules {
    fn skips(&mut self, path: &[u8], is_dir: bool) -> bool {
        // A path whose rules cannot be read is reported, and its scan says why.
        is_partial(last_name(path))
            || self.filter.skips(&name::escape(path), is_dir).unwrap_or(false)
    }

    fn is_rule(&self, path: &[u8]) -> bool {
        self.filter.follows_git() && matches!(last_name(path), b".gitignore" | b".git")
    }

    fn rule_files(&self) -> Vec<PathBuf> {
        self.filter.rule_files().into_iter().chain(self.link.clone()).collect()
    }

    fn reload(&mut self) {
        self.filter.forget_rules();
    }
}

//! One end of a copy, on this machine's files. A server and a client run the same code, so neither
//! trusts the other: below the tree's root, no link is followed and no `..` is taken.

mod assembly;
mod batch;
mod chunks;
mod dirs;
mod filter;
mod location;
mod metadata;
mod namespace;
mod part;
mod scope;
mod sink;
mod source;
mod switch;
mod walk;
mod watch;

use std::io;
use std::sync::Arc;

use sandwire_fs_proto::{Location, Node, Role};

pub(crate) use self::chunks::{FileMap, MAX_SPANS, MapRequest, chunk_bytes_for};
use self::dirs::Dirs;
pub(crate) use self::filter::{Excludes, Filter};
pub(crate) use self::location::BOOT_ID;
pub(crate) use self::metadata::receipt;
#[cfg(all(feature = "server", target_os = "linux"))]
pub(crate) use self::metadata::version_of;
pub(crate) use self::namespace::{Host, Namespace};
#[cfg(all(feature = "server", target_os = "linux"))]
pub(crate) use self::part::unique_name;
pub(crate) use self::part::{is_partial, partial_name};
pub(crate) use self::scope::Scope;
pub(crate) use self::sink::{Edit, MAX_FAILURES, MAX_RECEIPTS, Sink, decompressed};
pub(crate) use self::source::{ANY_STAMP, Mapped, Piece, Source, compressed};
pub(crate) use self::switch::Switch;
pub(crate) use self::walk::Page;
use self::walk::Walk;
pub(crate) use self::watch::TreeWatch;
use crate::error::invalid;

/// The most that one Fetch or Store carries.
pub(crate) const MAX_PIECE_BYTES: u32 = 1 << 20;

/// Which tree to open, and what its scans pass over.
#[derive(Debug, Clone)]
pub(crate) struct Selection {
    pub(crate) path: String,
    pub(crate) recursive: bool,
    pub(crate) gitignore: bool,
    pub(crate) exclude: Vec<String>,
}

impl Selection {
    /// Filters nothing, and enters only the directories that a scan's paths lead through.
    pub(crate) fn shallow(path: String) -> Self {
        Self { path, recursive: false, gitignore: false, exclude: Vec::new() }
    }
}

pub(crate) struct Tree {
    namespace: Arc<dyn Namespace>,
    selection: Selection,
    dirs: Dirs,
    walk: Option<Walk>,
    pub(crate) source: Source,
    pub(crate) sink: Sink,
}

impl Tree {
    /// Nothing in the tree changes once `switch` is off.
    pub(crate) fn open(
        namespace: Arc<dyn Namespace>,
        selection: Selection,
        switch: Switch,
    ) -> io::Result<Self> {
        let dirs = Dirs::open(&*namespace, &selection.path)?;
        Ok(Self {
            namespace,
            selection,
            walk: None,
            source: Source::new(dirs.clone()),
            sink: Sink::new(dirs.clone(), switch),
            dirs,
        })
    }

    pub(crate) fn location(&mut self) -> io::Result<Location> {
        location::locate(&mut self.dirs, &*self.namespace)
    }

    /// Begins a scan.
    pub(crate) fn select(&mut self, role: Role, paths: &[String]) -> io::Result<()> {
        let filter = Filter::on_disk(&self.namespace, &self.selection, role)?;
        let scope = Scope::of(paths)?;
        self.walk = Some(Walk::new(self.dirs.clone(), self.selection.recursive, filter, scope));
        Ok(())
    }

    pub(crate) fn scan(&mut self) -> io::Result<Page> {
        self.walk()?.page()
    }

    pub(crate) fn prune(&mut self, path: &str) -> io::Result<()> {
        self.walk()?.prune(path);
        Ok(())
    }

    /// Which of `nodes` the scan would skip.
    pub(crate) fn skips(&mut self, nodes: &[Node]) -> io::Result<Vec<bool>> {
        Ok(self.walk()?.filter.protects(nodes))
    }

    fn walk(&mut self) -> io::Result<&mut Walk> {
        self.walk.as_mut().ok_or_else(|| invalid("no scan has begun"))
    }
}

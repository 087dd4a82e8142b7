//! The end on this machine.

use std::fs::File;
use std::io;
use std::sync::Arc;

use bytes::Bytes;
use sandwire_fs_proto::{Failure, Location, Node, Role, Span};

use super::worker::Worker;
use super::{End, Pending, TreeLock};
use crate::Error;
use crate::error::invalid;
use crate::tree::{
    Edit, Host, MapRequest, Mapped, Namespace, Page, Piece, Selection, Switch, Tree,
};

pub(crate) struct LocalEnd {
    worker: Worker<Option<Tree>>,
    switch: Switch,
}

impl LocalEnd {
    pub(crate) fn new(tree_lock: TreeLock) -> Self {
        let switch = Switch::default();
        Self { worker: Worker::start(None, switch.clone(), tree_lock), switch }
    }

    fn change<T: Send + Sync + 'static>(
        &self,
        call: impl FnOnce(&mut Tree) -> io::Result<T> + Send + 'static,
    ) -> Pending<T> {
        self.worker.run(|tree| on_open_tree(tree, call))
    }

    fn read<T: Send + Sync + 'static>(
        &self,
        call: impl FnOnce(&mut Tree) -> io::Result<T> + Send + 'static,
    ) -> Pending<T> {
        self.worker.ask(|tree| on_open_tree(tree, call))
    }
}

fn on_open_tree<T>(
    tree: &mut Option<Tree>,
    call: impl FnOnce(&mut Tree) -> io::Result<T>,
) -> Result<T, Error> {
    let tree = tree.as_mut().ok_or_else(|| invalid("no tree is open"));
    tree.and_then(call).map_err(|error| Error::io("", error))
}

impl End for LocalEnd {
    fn ping(&self) -> Pending<()> {
        Box::pin(std::future::ready(Ok(())))
    }

    fn make_dirs(&self, path: &str) -> Pending<()> {
        let path = path.to_owned();
        self.worker.run(move |_| make_dirs(&path).map_err(|error| Error::io(&path, error)))
    }

    fn open(&self, selection: Selection) -> Pending<Location> {
        let switch = self.switch.clone();
        self.worker.run(|tree| {
            *tree = None;
            let opened = Tree::open(Arc::new(Host), selection, switch);
            *tree = Some(opened.map_err(|error| Error::io("", error))?);
            on_open_tree(tree, Tree::location)
        })
    }

    fn select(&self, role: Role, paths: Vec<String>) -> Pending<()> {
        self.change(move |tree| tree.select(role, &paths))
    }

    fn scan(&self) -> Pending<Page> {
        self.read(Tree::scan)
    }

    fn prune(&self, path: String) -> Pending<()> {
        self.change(move |tree| tree.prune(&path))
    }

    fn skips(&self, nodes: Vec<Node>) -> Pending<Vec<bool>> {
        self.read(move |tree| tree.skips(&nodes))
    }

    fn owner(&self, path: &str) -> Pending<Option<(u32, u32)>> {
        let path = path.to_owned();
        self.read(move |tree| Ok(tree.source.owner(&path).ok()))
    }

    fn hash(&self, node: &Node) -> Pending<(u64, Bytes)> {
        let Node { path, size, .. } = node.clone();
        self.read(move |tree| tree.source.hash(&path, size))
    }

    fn map(&self, path: &str, request: MapRequest) -> Pending<Mapped> {
        let path = path.to_owned();
        self.read(move |tree| tree.source.map(path, request))
    }

    fn fetch(&self, piece: Piece) -> Pending<Bytes> {
        self.read(|tree| tree.source.fetch(piece))
    }

    fn apply(&self, edit: Edit) -> Pending<()> {
        self.change(|tree| tree.sink.apply(edit))
    }

    fn assemble(&self, path: String, chunk_bytes: u32, spans: Vec<Span>) -> Pending<Vec<u32>> {
        self.change(move |tree| tree.sink.assemble(path, chunk_bytes, spans))
    }

    fn commit(&self) -> Pending<Vec<Failure>> {
        self.change(|tree| Ok(tree.sink.commit()))
    }

    fn receipts(&self) -> Pending<Vec<u64>> {
        self.read(|tree| Ok(tree.sink.receipts()))
    }

    fn close(&self) -> Pending<()> {
        self.worker.run(|tree| {
            *tree = None;
            Ok(())
        })
    }
}

fn make_dirs(path: &str) -> io::Result<()> {
    let path = Host.expand(path)?;
    std::fs::create_dir_all(&path)?;
    for dir in path.ancestors().filter_map(|dir| File::open(dir).ok()) {
        _ = dir.sync_all();
    }
    Ok(())
}

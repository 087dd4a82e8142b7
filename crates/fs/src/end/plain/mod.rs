//! The end at a server that has only version 3 of the protocol.

mod location;
mod server;
mod sink;
mod walk;

use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use futures::FutureExt;
use sandwire_fs_proto::{ErrorKind, Failure, Location, Node, Reply, Request, Role, Span};

use self::server::{Server, unsupported};
use self::sink::Sink;
use self::walk::Walk;
use super::worker::Worker;
use super::{End, Pending, TreeLock};
use crate::client::plain_stamp;
use crate::error::changed;
use crate::path::{join, split};
use crate::tree::{Edit, MapRequest, Mapped, Page, Piece, Selection, Switch};
use crate::{Client, Error};

pub(super) struct PlainEnd {
    server: Server,
    worker: Worker<Option<Tree>>,
    /// Of the open tree, for reads, which do not wait for each other.
    root: Arc<Mutex<String>>,
}

struct Tree {
    selection: Selection,
    walk: Option<Walk>,
    sink: Sink,
}

impl PlainEnd {
    pub(super) fn new(client: Client, tree_lock: TreeLock) -> Self {
        let switch = Switch::default();
        let worker = Worker::start(None, switch.clone(), tree_lock);
        Self { server: Server::new(client, switch), worker, root: Arc::default() }
    }

    fn on_tree<T: Send + Sync + 'static>(
        &self,
        call: impl FnOnce(&mut Tree) -> Result<T, Error> + Send + 'static,
    ) -> Pending<T> {
        self.worker.run(|tree| call(tree.as_mut().ok_or_else(not_begun)?))
    }
}

fn not_begun() -> Error {
    Error::file("", ErrorKind::Invalid, "no scan has begun")
}

fn lacking<T: Send + Sync + 'static>(what: &str) -> Pending<T> {
    Box::pin(std::future::ready(Err(unsupported(what))))
}

impl End for PlainEnd {
    fn is_plain(&self) -> bool {
        true
    }

    fn ping(&self) -> Pending<()> {
        Box::pin(self.server.client.call(Request::Hello {}).map(|reply| reply.map(drop)))
    }

    fn make_dirs(&self, path: &str) -> Pending<()> {
        let server = self.server.clone();
        let request = Request::Mkdir { path: path.into(), parents: true };
        self.worker.run(move |_| server.change([request]).map(drop))
    }

    fn open(&self, mut selection: Selection) -> Pending<Location> {
        let server = self.server.clone();
        let root = self.root.clone();
        self.worker.run(move |tree| {
            *tree = None;
            let found = server.stat(&selection.path)?;
            match &found {
                Some(entry) if entry.symlink => {
                    selection.path = server.realpath(&selection.path)?
                }
                Some(_) => {}
                // Its parent must exist.
                None => drop(server.realpath(split(&selection.path).map_or("~", |(dir, _)| dir))?),
            }
            let location = location::locate(&server, &selection.path, found)?;
            root.lock().unwrap_or_else(PoisonError::into_inner).clone_from(&selection.path);
            let sink = Sink::new(server, selection.path.clone());
            *tree = Some(Tree { selection, walk: None, sink });
            Ok(location)
        })
    }

    fn select(&self, role: Role, paths: Vec<String>) -> Pending<()> {
        let server = self.server.clone();
        self.on_tree(move |tree| {
            tree.walk = Some(Walk::new(server, &tree.selection, role, &paths)?);
            Ok(())
        })
    }

    fn scan(&self) -> Pending<Page> {
        self.on_tree(|tree| tree.walk.as_mut().ok_or_else(not_begun)?.page())
    }

    fn prune(&self, path: String) -> Pending<()> {
        self.on_tree(move |tree| {
            tree.walk.as_mut().ok_or_else(not_begun)?.prune(&path);
            Ok(())
        })
    }

    fn skips(&self, nodes: Vec<Node>) -> Pending<Vec<bool>> {
        self.on_tree(move |tree| {
            Ok(tree.walk.as_mut().ok_or_else(not_begun)?.filter.protects(&nodes))
        })
    }

    fn hash(&self, _: &Node) -> Pending<(u64, Bytes)> {
        lacking("a hash")
    }

    fn map(&self, _: &str, _: MapRequest) -> Pending<Mapped> {
        lacking("a file's chunks")
    }

    fn fetch(&self, piece: Piece) -> Pending<Bytes> {
        let Piece { stamp, offset, len, .. } = piece;
        let path = join(&self.root.lock().unwrap_or_else(PoisonError::into_inner), &piece.path);
        let read = self.server.client.call(Request::Read { path: path.clone(), offset, len });
        let stat = self.server.client.call(Request::Stat { path });
        Box::pin(async move {
            match (read.await?, stat.await?) {
                (Reply::Read { data, eof }, Reply::Stat { entry }) => {
                    let is_whole = data.len() == len as usize
                        && eof == (offset + u64::from(len) == entry.size);
                    if is_whole && plain_stamp(&entry) == stamp {
                        Ok(data)
                    } else {
                        Err(Error::io("", changed()))
                    }
                }
                (Reply::Read { .. }, other) | (other, _) => Err(Error::unexpected("", other)),
            }
        })
    }

    fn apply(&self, edit: Edit) -> Pending<()> {
        self.on_tree(|tree| tree.sink.apply(edit))
    }

    fn assemble(&self, _: String, _: u32, _: Vec<Span>) -> Pending<Vec<u32>> {
        lacking("a file's chunks")
    }

    /// Each file has been synced and named as it was finished.
    fn commit(&self) -> Pending<Vec<Failure>> {
        self.worker.run(|_| Ok(Vec::new()))
    }

    fn receipts(&self) -> Pending<Vec<u64>> {
        Box::pin(std::future::ready(Ok(Vec::new())))
    }

    fn close(&self) -> Pending<()> {
        self.worker.run(|tree| {
            *tree = None;
            Ok(())
        })
    }
}

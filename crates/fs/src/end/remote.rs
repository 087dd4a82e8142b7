//! The end at a server that has the extension.

use bytes::Bytes;
use futures::FutureExt;
use sandwire_fs_proto::{Failure, Location, Node, Reply, Request, Role, Span};

use super::{End, Pending, TreeLock};
use crate::Error;
use crate::client::Pipeline;
use crate::tree::{Edit, FileMap, MapRequest, Mapped, Page, Piece, Selection};

pub(super) struct RemoteEnd {
    pipeline: Pipeline,
    _tree_lock: TreeLock,
}

/// Sends a request at once, and takes its outcome from the one reply that fits it.
macro_rules! call {
    ($end:expr, $request:expr, $reply:pat => $outcome:expr) => {{
        let answer = $end.pipeline.send($request);
        let outcome = answer.map(|reply| match reply? {
            $reply => Ok($outcome),
            other => Err(Error::unexpected("", other)),
        });
        Box::pin(outcome)
    }};
}

impl RemoteEnd {
    pub(super) fn new(pipeline: Pipeline, tree_lock: TreeLock) -> Self {
        Self { pipeline, _tree_lock: tree_lock }
    }

    fn tell(&self, request: Request) -> Pending<()> {
        call!(self, request, Reply::Done {} => ())
    }
}

impl End for RemoteEnd {
    fn ping(&self) -> Pending<()> {
        call!(self, Request::Hello {}, Reply::Hello { .. } => ())
    }

    fn make_dirs(&self, path: &str) -> Pending<()> {
        self.tell(Request::Mkdir { path: path.into(), parents: true })
    }

    fn open(&self, selection: Selection) -> Pending<Location> {
        let Selection { path, recursive, gitignore, exclude } = selection;
        let request = Request::Open { path, recursive, gitignore, exclude };
        call!(self, request, Reply::Opened { location } => location)
    }

    fn select(&self, role: Role, paths: Vec<String>) -> Pending<()> {
        self.tell(Request::Select { role, paths })
    }

    fn scan(&self) -> Pending<Page> {
        call!(self, Request::Scan {}, Reply::Nodes { done, nodes } => Page { nodes, is_last: done })
    }

    fn prune(&self, path: String) -> Pending<()> {
        self.tell(Request::Prune { path })
    }

    fn skips(&self, nodes: Vec<Node>) -> Pending<Vec<bool>> {
        call!(self, Request::Skips { nodes }, Reply::Skipped { verdicts } => verdicts)
    }

    fn hash(&self, node: &Node) -> Pending<(u64, Bytes)> {
        let request = Request::Hash { path: node.path.clone(), partial: false, len: node.size };
        call!(self, request, Reply::Digest { len, hash } => (len, hash))
    }

    fn map(&self, path: &str, request: MapRequest) -> Pending<Mapped> {
        let request = Request::Map {
            path: path.into(),
            size: request.size,
            offset: request.offset,
            len: request.len,
            chunk: request.chunk_bytes.unwrap_or(0),
        };
        call!(self, request, Reply::Spans { file, version, end, spans } => {
            Mapped { file, version, map: FileMap { end, spans } }
        })
    }

    fn fetch(&self, piece: Piece) -> Pending<Bytes> {
        let Piece { path, stamp, offset, len, compress } = piece;
        let request = Request::Fetch { path, stamp, offset, len, pack: compress };
        call!(self, request, Reply::Data { data } => data)
    }

    fn apply(&self, edit: Edit) -> Pending<()> {
        self.tell(match edit {
            Edit::Create { path, basis } => Request::Create { path, basis },
            Edit::Store { node, offset, len, data } => Request::Store { node, offset, len, data },
            Edit::Finish(node) => Request::Finish { node },
            Edit::Discard(path) => Request::Discard { path },
            Edit::Place(node) => Request::Place { node },
            Edit::Seal(node) => Request::Seal { node },
            Edit::Remove(path) => Request::Remove { path },
            Edit::Sweep(path) => Request::Sweep { path },
        })
    }

    fn assemble(&self, path: String, chunk_bytes: u32, spans: Vec<Span>) -> Pending<Vec<u32>> {
        let request = Request::Assemble { path, chunk: chunk_bytes, spans };
        call!(self, request, Reply::Missing { indexes } => indexes)
    }

    fn commit(&self) -> Pending<Vec<Failure>> {
        call!(self, Request::Commit {}, Reply::Committed { failures } => failures)
    }

    fn receipts(&self) -> Pending<Vec<u64>> {
        call!(self, Request::Receipts {}, Reply::Receipts { receipts } => receipts)
    }

    fn close(&self) -> Pending<()> {
        self.tell(Request::Close {})
    }
}

/// The server takes requests in order, so every later call on the client finds the tree closed.
impl Drop for RemoteEnd {
    fn drop(&mut self) {
        drop(self.close());
    }
}

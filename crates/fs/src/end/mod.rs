//! The ends of a copy: this machine, a sandwire server, or a server without the extension.

mod local;
mod plain;
mod remote;
mod worker;

use std::sync::Arc;

use bytes::Bytes;
use sandwire_fs_proto::{Failure, Location, Node, Role, Span};
use std::pin::Pin;
use tokio::sync::OwnedMutexGuard;

pub(crate) use self::local::LocalEnd;
use self::plain::PlainEnd;
use self::remote::RemoteEnd;
use crate::tree::{Edit, MapRequest, Mapped, Page, Piece, Selection};
use crate::{Client, Error};

/// The outcome of a call that has been made. It is `Sync` so that a copy's future is `Send`.
pub(crate) type Pending<T> = Pin<Box<dyn Future<Output = Result<T, Error>> + Send + Sync>>;

/// A connection has one open tree, so one copy runs at a time. It holds this lock until both its
/// ends have closed.
pub(crate) type TreeLock = Arc<OwnedMutexGuard<()>>;

/// One end of a copy. Each call is made at once, and calls take effect in their order, so none has
/// to be awaited before the next. The requests of the same names say what each does.
///
/// Dropping an end closes it, without waiting.
pub(crate) trait End: Send + Sync {
    /// Whether it lacks hashes, links, holes and the modes of directories.
    fn is_plain(&self) -> bool {
        false
    }

    /// Does nothing, in one round trip.
    fn ping(&self) -> Pending<()>;

    /// Makes a directory outside any tree, and those above it.
    fn make_dirs(&self, path: &str) -> Pending<()>;

    fn open(&self, selection: Selection) -> Pending<Location>;
    fn select(&self, role: Role, paths: Vec<String>) -> Pending<()>;
    fn scan(&self) -> Pending<Page>;
    fn prune(&self, path: String) -> Pending<()>;
    fn skips(&self, nodes: Vec<Node>) -> Pending<Vec<bool>>;

    /// A file's user and group, if this end is trusted to say so.
    fn owner(&self, _path: &str) -> Pending<Option<(u32, u32)>> {
        Box::pin(std::future::ready(Ok(None)))
    }

    fn hash(&self, node: &Node) -> Pending<(u64, Bytes)>;
    fn map(&self, path: &str, request: MapRequest) -> Pending<Mapped>;
    fn fetch(&self, piece: Piece) -> Pending<Bytes>;

    fn apply(&self, edit: Edit) -> Pending<()>;
    fn assemble(&self, path: String, chunk_bytes: u32, spans: Vec<Span>) -> Pending<Vec<u32>>;
    fn commit(&self) -> Pending<Vec<Failure>>;
    fn receipts(&self) -> Pending<Vec<u64>>;

    /// Drops what has not been committed. Once this resolves, the copy changes nothing more here.
    fn close(&self) -> Pending<()>;
}

/// The server's end. Until the server has answered, it is taken for sandwire's.
pub(crate) fn far_end(client: &Client, tree_lock: TreeLock) -> Box<dyn End> {
    let pipeline = client.pipeline();
    if pipeline.is_known_plain() {
        Box::new(PlainEnd::new(client.clone(), tree_lock))
    } else {
        Box::new(RemoteEnd::new(pipeline, tree_lock))
    }
}

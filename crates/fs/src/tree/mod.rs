//! One end of a copy, on this machine's files. A server and a client run the same code, so neither
//! trusts the other: below the tree's root, no link is followed and no `..` is taken.

mod batch;
mod dirs;
mod filter;
mod part;
mod sink;
mod source;
mod walk;

use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use sandwire_fs_proto::{Reply, Request};

use self::dirs::Dirs;
pub(crate) use self::filter::{Filter, MAX_RULES_BYTES};
pub(crate) use self::part::{RESUMABLE_BYTES, is_partial, partial_name};
use self::sink::Sink;
use self::source::Source;
pub(crate) use self::walk::MAX_DEPTH;
use self::walk::Walk;
use crate::error::invalid;

/// The most that one Fetch or Store carries.
pub(crate) const MAX_PIECE_BYTES: u32 = 1 << 20;

pub(crate) struct Tree {
    walk: Walk,
    source: Source,
    sink: Sink,
}

/// Where a tree is: the directory that holds its root, and the root's name there.
pub(crate) type Anchor = (OwnedFd, OsString);

/// Answers an op of the extension. `anchor` finds the path of an Open.
pub(crate) fn answer(
    open: &mut Option<Tree>,
    request: Request,
    anchor: impl FnOnce(&str) -> io::Result<Anchor>,
) -> io::Result<Reply> {
    if let Request::Open { path, recursive, gitignore, exclude } = &request {
        *open = None;
        let (parent, name) = anchor(path)?;
        let dirs = Dirs::new(Arc::new(parent), name);
        let walk = Walk::new(dirs.clone(), *recursive, *gitignore, Filter::new(exclude)?);
        *open = Some(Tree { walk, source: Source::new(dirs.clone()), sink: Sink::new(dirs) });
    }
    let Tree { walk, source, sink } = open.as_mut().ok_or_else(|| invalid("no tree is open"))?;
    let done = |()| Reply::Done {};
    match request {
        Request::Open { .. } | Request::Scan {} => Ok(walk.page()),
        Request::Fetch { path, stamp, offset, len, pack } => {
            source.fetch(&path, stamp, offset, len, pack)
        }
        Request::Hash { path, partial: false, len } => source.hash(&path, len),
        Request::Hash { path, partial: true, len } => sink.hash_partial(path, len),
        Request::Store { node, offset, len, data } => {
            sink.store(node, offset, len, &data).map(done)
        }
        Request::Place { node } => sink.place(&node).map(done),
        Request::Seal { node } => sink.seal(node).map(done),
        Request::Remove { path } => sink.remove(&path).map(done),
        Request::Commit {} => Ok(sink.finish()),
        _ => Err(invalid("unknown op")),
    }
}

/// The anchor for a path in which every link has been resolved; `open_dir` opens its parent.
pub(crate) fn anchor_at(
    path: &std::path::Path,
    open_dir: impl FnOnce(&std::path::Path) -> io::Result<OwnedFd>,
) -> io::Result<Anchor> {
    match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) if !path.is_dir() => Ok((open_dir(parent)?, name.into())),
        _ => Ok((open_dir(path)?, ".".into())),
    }
}

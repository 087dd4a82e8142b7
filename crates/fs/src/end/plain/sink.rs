//! Writing a tree with the requests of version 3. Each file is synced and named on its own.

use std::collections::HashSet;

use bytes::Bytes;
use futures::executor::block_on;
use sandwire_fs_proto::{ErrorKind, Node, NodeKind, Reply, Request};

use super::server::{Server, unsupported};
use crate::Error;
use crate::path::join;
use crate::tree::{Edit, is_partial, partial_name};

/// Of a directory that is searched for partial files.
const MAX_LISTING_BYTES: usize = 48 << 20;

pub(super) struct Sink {
    server: Server,
    root: String,
    /// The temporary files that are being written.
    unfinished: HashSet<String>,
}

impl Sink {
    pub(super) fn new(server: Server, root: String) -> Self {
        Self { server, root, unfinished: HashSet::new() }
    }

    pub(super) fn apply(&mut self, edit: Edit) -> Result<(), Error> {
        match edit {
            Edit::Create { path, .. } => self.write(&path, Begin::New, None, None),
            Edit::Store { node, offset, data, .. } => {
                let is_whole = offset == 0 && data.len() as u64 == node.size;
                if is_whole && !self.unfinished.contains(&temporary_for(&self.whole(&node.path)?)) {
                    self.write(&node.path, Begin::New, Some(data), Some(&node))
                } else {
                    self.write(&node.path, Begin::Continued, Some(data), None)
                }
            }
            Edit::Finish(node) => self.write(&node.path, Begin::Continued, None, Some(&node)),
            Edit::Discard(path) => {
                self.discard(temporary_for(&self.whole(&path)?));
                Ok(())
            }
            Edit::Place(node) if node.kind != NodeKind::Dir => Err(unsupported("a link")),
            Edit::Place(node) => {
                self.tell(Request::Mkdir { path: self.whole(&node.path)?, parents: true })
            }
            Edit::Seal(node) if node.kind == NodeKind::Dir => Ok(()),
            Edit::Seal(node) => self.tell(set_meta(&self.whole(&node.path)?, &node)),
            Edit::Remove(path) => self.remove(&path),
            Edit::Sweep(path) => self.sweep(&path),
        }
    }

    fn tell(&self, request: Request) -> Result<(), Error> {
        self.server.change([request]).map(drop)
    }

    fn whole(&self, path: &str) -> Result<String, Error> {
        let whole = join(&self.root, path);
        if whole.contains('\0') { Err(unsupported("a name that is not UTF-8")) } else { Ok(whole) }
    }

    /// Adds `data` to the file, and gives it its name if it is `finished`. After a failure the file
    /// is dropped, and its later pieces fail too.
    fn write(
        &mut self,
        path: &str,
        begin: Begin,
        data: Option<Bytes>,
        finished: Option<&Node>,
    ) -> Result<(), Error> {
        let path = self.whole(path)?;
        let temporary = temporary_for(&path);
        let mut requests = Vec::new();
        if begin == Begin::New {
            self.unfinished.insert(temporary.clone());
            // Private before it holds anything.
            requests.push(Request::Write { path: temporary.clone(), data: Bytes::new() });
            requests.push(Request::SetMeta { path: temporary.clone(), mode: 0o600, mtime_ms: 0 });
        }
        requests.extend(data.map(|data| Request::Append { path: temporary.clone(), data }));
        let written = match finished {
            Some(node) => self.finish(requests, path, node),
            None => self.server.change(requests).map(drop),
        };
        if written.is_err() {
            self.discard(temporary);
        }
        written
    }

    fn finish(
        &mut self,
        mut requests: Vec<Request>,
        path: String,
        node: &Node,
    ) -> Result<(), Error> {
        let temporary = temporary_for(&path);
        requests.extend([
            set_meta(&temporary, node),
            Request::Sync { path: temporary.clone() },
            Request::Stat { path: temporary.clone() },
        ]);
        let last = self.server.change(requests)?;
        if !matches!(last, Reply::Stat { entry } if entry.size == node.size) {
            return Err(Error::file(&path, ErrorKind::Other, "another copy is writing it"));
        }
        // It cannot sync a directory, but journalling file systems take the new name along.
        let sync = Request::Sync { path: path.clone() };
        let rename = Request::Rename { from: temporary.clone(), to: path.clone() };
        match self.server.change([rename, sync.clone()]) {
            Err(error) if error.kind() == Some(ErrorKind::AlreadyExists) => self
                .server
                .change([Request::Replace { from: temporary.clone(), to: path }, sync])?,
            renamed => renamed?,
        };
        self.unfinished.remove(&temporary);
        Ok(())
    }

    fn remove(&self, path: &str) -> Result<(), Error> {
        let delete = Request::Delete { path: self.whole(path)?, recursive: false };
        match self.tell(delete.clone()) {
            Err(error) if error.kind() == Some(ErrorKind::DirectoryNotEmpty) => {
                self.sweep(path)?;
                self.tell(delete)
            }
            deleted => deleted,
        }
    }

    /// There are no locks, so a copy that is writing one of these files fails for that file.
    fn sweep(&self, path: &str) -> Result<(), Error> {
        let dir = self.whole(path)?;
        let entries = self.server.list(&dir, MAX_LISTING_BYTES)?;
        let partials = entries.iter().filter(|entry| is_partial(entry.name.as_bytes()));
        let orphans =
            partials.map(|it| join(&dir, &it.name)).filter(|it| !self.unfinished.contains(it));
        self.server.change(orphans.map(|path| Request::Delete { path, recursive: false })).map(drop)
    }

    /// Also after the copy has ended.
    fn discard(&mut self, temporary: String) {
        if self.unfinished.remove(&temporary) {
            let delete = Request::Delete { path: temporary, recursive: false };
            _ = block_on(self.server.client.call(delete));
        }
    }
}

impl Drop for Sink {
    fn drop(&mut self) {
        for temporary in self.unfinished.clone() {
            self.discard(temporary);
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Begin {
    New,
    Continued,
}

fn temporary_for(path: &str) -> String {
    let (dir, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
    format!("{dir}{}", partial_name(name.as_bytes()))
}

fn set_meta(path: &str, node: &Node) -> Request {
    Request::SetMeta {
        path: path.into(),
        mode: node.permissions(),
        mtime_ms: node.mtime.saturating_mul(1000) + i64::from(node.mtime_nanos / 1_000_000),
    }
}

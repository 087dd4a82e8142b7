//! The extension's requests in terms of version 3, for a server that has nothing else.

use std::hash::{DefaultHasher, Hash, Hasher};

use bytes::Bytes;
use futures::future::try_join_all;
use sandwire_fs_proto::{Entry, ErrorKind, Kind, Node, NodeKind, Reply, Request};

use super::ends::join;
use crate::client::Pipeline;
use crate::tree::{Filter, MAX_DEPTH, MAX_RULES_BYTES, is_partial, partial_name};
use crate::{Client, Error};

/// The most entries that wait in the directories on the way down.
const MAX_WAITING: usize = 1 << 20;

pub(super) fn adapt(client: Client) -> Pipeline {
    let (pipeline, mut calls) = Pipeline::over(&client.pipeline);
    tokio::spawn(async move {
        let mut plain = Plain { client, root: String::new(), walk: None, unfinished: None };
        while let Some((request, answer)) = calls.recv().await {
            let send = |outcome| match outcome {
                Ok(reply) => _ = answer.send(reply),
                Err(Error::File { kind, message, .. }) => {
                    _ = answer.send(Reply::Err { kind, message })
                }
                // Whoever waits learns why from the pipeline.
                Err(_) => {}
            };
            match request {
                // Reads need not wait for each other.
                Request::Fetch { path, stamp, offset, len, .. } => {
                    let fetched = plain.fetch(&path, stamp, offset, len);
                    tokio::spawn(async { send(fetched.await) });
                }
                request => send(plain.answer(request).await),
            }
        }
        plain.abandon().await;
    });
    pipeline
}

struct Plain {
    client: Client,
    root: String,
    walk: Option<Walk>,
    /// The temporary file that is being written.
    unfinished: Option<String>,
}

struct Walk {
    recursive: bool,
    gitignore: bool,
    filter: Filter,
    /// Last first.
    waiting: Vec<Node>,
}

fn unsupported(what: &str) -> Error {
    Error::file(
        "",
        ErrorKind::Invalid,
        format!("the server speaks only protocol 3, which cannot carry {what}"),
    )
}

fn stamp(entry: &Entry) -> u64 {
    let mut hasher = DefaultHasher::new();
    (entry.size, entry.mtime_ms).hash(&mut hasher);
    hasher.finish()
}

fn node(path: String, entry: Entry) -> Node {
    let kind = match entry.kind {
        _ if entry.symlink && !path.is_empty() => NodeKind::Link,
        Kind::File => NodeKind::File,
        Kind::Dir => NodeKind::Dir,
        Kind::Other => NodeKind::Special,
    };
    Node {
        path,
        kind,
        mode: entry.mode,
        size: if kind == NodeKind::File { entry.size } else { 0 },
        mtime: entry.mtime_ms.div_euclid(1000),
        mtime_nanos: entry.mtime_ms.rem_euclid(1000) as u32 * 1_000_000,
        stamp: stamp(&entry),
        text: if kind == NodeKind::Link { entry.link_target } else { String::new() },
    }
}

fn set_meta(path: &str, node: &Node) -> Request {
    Request::SetMeta {
        path: path.into(),
        mode: node.mode,
        mtime_ms: node.mtime.saturating_mul(1000) + i64::from(node.mtime_nanos / 1_000_000),
    }
}

impl Plain {
    /// Sends all at once, and returns the last reply or the first error.
    async fn all(&self, requests: impl IntoIterator<Item = Request>) -> Result<Reply, Error> {
        let mut replies =
            try_join_all(requests.into_iter().map(|request| self.client.call(request))).await?;
        match replies.iter().position(|reply| matches!(reply, Reply::Err { .. })) {
            Some(failed) => Err(Error::unexpected(&self.root, replies.swap_remove(failed))),
            None => Ok(replies.pop().unwrap_or(Reply::Done {})),
        }
    }

    fn whole(&self, path: &str) -> Result<String, Error> {
        let whole = join(&self.root, path);
        if whole.contains('\0') { Err(unsupported("a name that is not UTF-8")) } else { Ok(whole) }
    }

    async fn answer(&mut self, request: Request) -> Result<Reply, Error> {
        match request {
            Request::Open { path, recursive, gitignore, exclude } => {
                self.root = path;
                let filter = Filter::new(&exclude)
                    .map_err(|error| Error::file("", ErrorKind::Invalid, error.to_string()))?;
                self.walk = Some(Walk {
                    recursive,
                    gitignore,
                    filter,
                    waiting: Vec::from_iter(self.open_root().await?),
                });
                self.page().await
            }
            Request::Scan {} => self.page().await,
            Request::Store { node, offset, data, .. } => {
                let stored = self.store(&node, offset, data).await;
                if stored.is_err() {
                    self.abandon().await;
                }
                stored
            }
            Request::Place { node } if node.kind == NodeKind::Link => Err(unsupported("a link")),
            Request::Place { node } => {
                self.all([Request::Mkdir { path: self.whole(&node.path)?, parents: true }]).await
            }
            Request::Seal { node } if node.kind == NodeKind::Dir => Ok(Reply::Done {}),
            Request::Seal { node } => self.all([set_meta(&self.whole(&node.path)?, &node)]).await,
            Request::Remove { path } => {
                self.all([Request::Delete { path: self.whole(&path)?, recursive: false }]).await
            }
            Request::Commit {} => {
                self.abandon().await;
                Ok(Reply::Committed { failures: Vec::new() })
            }
            plain => self.all([plain]).await,
        }
    }

    async fn open_root(&mut self) -> Result<Option<Node>, Error> {
        let entry = match self.all([Request::Stat { path: self.whole("")? }]).await {
            Ok(Reply::Stat { entry }) => entry,
            Err(error) if error.kind() == Some(ErrorKind::NotFound) => {
                let parent = self
                    .root
                    .trim_end_matches('/')
                    .rsplit_once('/')
                    .map_or("~".into(), |(parent, _)| format!("{parent}/"));
                return self.all([Request::Stat { path: parent }]).await.map(|_| None);
            }
            other => return Err(Error::unexpected(&self.root, other?)),
        };
        if entry.symlink {
            self.root = self.client.realpath(&self.root).await?;
        }
        Ok(Some(node(String::new(), entry)))
    }

    /// Up to and with the next directory, whose listing is read before anything is written in it.
    async fn page(&mut self) -> Result<Reply, Error> {
        let Some(mut walk) = self.walk.take() else {
            return Ok(Reply::Nodes { done: true, nodes: Vec::new() });
        };
        let mut nodes = Vec::new();
        while let Some(mut node) = walk.waiting.pop() {
            if walk.filter.skips(&node) {
                node.kind = NodeKind::Excluded;
            }
            let enters = node.kind == NodeKind::Dir && walk.recursive;
            if enters {
                match self.enter(&mut walk, &mut node).await {
                    Err(Error::File { message, .. }) => {
                        (node.kind, node.text) = (NodeKind::Unreadable, message)
                    }
                    entered => entered?,
                }
            }
            nodes.push(node);
            if enters {
                break;
            }
        }
        let done = walk.waiting.is_empty();
        self.walk = Some(walk);
        Ok(Reply::Nodes { done, nodes })
    }

    async fn enter(&self, walk: &mut Walk, dir: &mut Node) -> Result<(), Error> {
        let path = self.whole(&dir.path)?;
        let mut entries = self.client.list_by_wire_path(&path).await?;
        if walk.waiting.len() + entries.len() > MAX_WAITING
            || dir.path.matches('/').count() + 1 >= MAX_DEPTH
        {
            return Err(Error::file(&path, ErrorKind::TooLarge, "it is too large or too deep"));
        }
        if entries.iter().any(|entry| entry.name.contains('/')) {
            return Err(Error::file(
                &path,
                ErrorKind::Invalid,
                "the server lists a name with a slash in it",
            ));
        }
        if walk.gitignore
            && entries.iter().any(|entry| entry.name == ".gitignore" && !entry.symlink)
        {
            let rules = self.client.read_to_end(join(&path, ".gitignore"), MAX_RULES_BYTES).await?;
            dir.text = String::from_utf8_lossy(&rules).into();
            walk.filter
                .enter(dir)
                .map_err(|error| Error::file(&path, ErrorKind::Invalid, error.to_string()))?;
        }
        entries.retain(|entry| !is_partial(entry.name.as_bytes()));
        entries.sort_by(|a, b| b.name.cmp(&a.name));
        entries.dedup_by(|a, b| a.name == b.name);
        walk.waiting.extend(entries.into_iter().map(|entry| {
            // It stands for bytes that the server cannot send, and may hide several names.
            let is_lossy =
                entry.name.contains('\u{fffd}') || entry.link_target.contains('\u{fffd}');
            let node = node(join(&dir.path, &entry.name), entry);
            let text = "its name or target is not UTF-8, which protocol 3 cannot carry".into();
            if is_lossy { Node { kind: NodeKind::Unreadable, text, ..node } } else { node }
        }));
        Ok(())
    }

    fn fetch(
        &self,
        path: &str,
        expected: u64,
        offset: u64,
        len: u32,
    ) -> impl Future<Output = Result<Reply, Error>> + use<> {
        let path = join(&self.root, path);
        let read = self.client.call(Request::Read { path: path.clone(), offset, len });
        let stat = self.client.call(Request::Stat { path: path.clone() });
        async move {
            match (read.await?, stat.await?) {
                (Reply::Read { data, eof }, Reply::Stat { entry }) => {
                    let is_whole = data.len() == len as usize
                        && eof == (offset + u64::from(len) == entry.size);
                    let changed = || {
                        Error::file(&path, ErrorKind::Other, "it changed while it was being copied")
                    };
                    (is_whole && stamp(&entry) == expected)
                        .then_some(Reply::Data { data })
                        .ok_or_else(changed)
                }
                (Reply::Read { .. }, other) | (other, _) => Err(Error::unexpected(&path, other)),
            }
        }
    }

    async fn store(&mut self, node: &Node, offset: u64, data: Bytes) -> Result<Reply, Error> {
        let path = self.whole(&node.path)?;
        let (dir, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
        let temporary = format!("{dir}{}", partial_name(name.as_bytes()));
        let (is_last, mut requests) = (offset + data.len() as u64 == node.size, Vec::new());
        if offset == 0 {
            self.abandon().await;
            self.unfinished = Some(temporary.clone());
            // Private before it holds anything.
            requests.push(Request::Write { path: temporary.clone(), data: Bytes::new() });
            requests.push(Request::SetMeta { path: temporary.clone(), mode: 0o600, mtime_ms: 0 });
        }
        requests.push(Request::Append { path: temporary.clone(), data });
        if !is_last {
            return self.all(requests).await;
        }
        requests.extend([
            set_meta(&temporary, node),
            Request::Sync { path: temporary.clone() },
            Request::Stat { path: temporary.clone() },
        ]);
        if !matches!(self.all(requests).await?, Reply::Stat { entry } if entry.size == node.size) {
            return Err(Error::file(&path, ErrorKind::Other, "another copy is writing it"));
        }
        // It cannot sync a directory, but journalling file systems take the new name along.
        let sync = Request::Sync { path: path.clone() };
        let renamed = match self
            .all([Request::Rename { from: temporary.clone(), to: path.clone() }, sync.clone()])
            .await
        {
            Err(error) if error.kind() == Some(ErrorKind::AlreadyExists) => {
                self.all([Request::Replace { from: temporary, to: path }, sync]).await
            }
            renamed => renamed,
        };
        renamed.inspect(|_| self.unfinished = None)
    }

    async fn abandon(&mut self) {
        if let Some(path) = self.unfinished.take() {
            _ = self.client.call(Request::Delete { path, recursive: false }).await;
        }
    }
}

//! The requests of sandwire's extension.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use sandwire_fs_proto::{Reply, Request};

use super::connection::Notifier;
use super::edit::edit;
use super::excerpt::{Wanted, excerpt};
use super::paths::Paths;
use super::search::{Listing, Search};
use super::upload::Upload;
use crate::error::{invalid, refusal};
use crate::tree::{Edit, MapRequest, Mapped, Piece, Selection, Switch, Tree, TreeWatch};

/// A disconnect that is noticed later than this after the last request lands no files. Its client
/// may have given up long ago, and done other things there since.
const PROMPT_DISCONNECT: Duration = Duration::from_secs(1);

pub(super) struct Extension {
    paths: Arc<Paths>,
    notifier: Notifier,
    tree: Option<Tree>,
    watches: HashMap<u32, TreeWatch>,
    searches: HashMap<u32, Search>,
    uploads: HashMap<u32, Upload>,
    last_answered: Instant,
}

impl Extension {
    pub(super) fn new(paths: Paths, notifier: Notifier) -> Self {
        Self {
            paths: Arc::new(paths),
            notifier,
            tree: None,
            watches: HashMap::new(),
            searches: HashMap::new(),
            uploads: HashMap::new(),
            last_answered: Instant::now(),
        }
    }

    /// `None` if the reply comes later.
    pub(super) fn answer(&mut self, id: u32, request: Request) -> io::Result<Option<Reply>> {
        let reply = match request {
            Request::Open { path, recursive, gitignore, exclude } => {
                self.open(Selection { path, recursive, gitignore, exclude })
            }
            Request::Close {} => {
                self.tree = None;
                Ok(Reply::Done {})
            }
            Request::Watch { watch, path, gitignore, exclude } => {
                let selection = Selection { path, recursive: true, gitignore, exclude };
                self.watches.insert(watch, TreeWatch::start(self.paths.clone(), selection)?);
                Ok(Reply::Done {})
            }
            Request::Next { watch, previews } => {
                return self.next(id, watch, previews).map(|()| None);
            }
            Request::Unwatch { watch } => {
                self.watches.remove(&watch);
                Ok(Reply::Done {})
            }
            Request::Find { search, walk, details, directories } => {
                let listing = Listing { details, directories };
                self.searches.insert(search, Search::find(self.paths.clone(), walk, listing)?);
                Ok(Reply::Done {})
            }
            Request::Grep { search, walk, query } => {
                self.searches.insert(search, Search::grep(self.paths.clone(), walk, query)?);
                Ok(Reply::Done {})
            }
            Request::More { search, pack } => {
                let search = self.searches.get(&search).ok_or_else(|| invalid("no such search"))?;
                search.request(self.notifier.late_reply(id), pack);
                return Ok(None);
            }
            Request::Stop { search } => {
                self.searches.remove(&search);
                Ok(Reply::Done {})
            }
            Request::Excerpt { path, unit, skip, take, max_bytes, whole } => {
                excerpt(&self.paths, &path, &Wanted { unit, skip, take, max_bytes, whole })
            }
            Request::Edit { path, if_hash, edits } => edit(&self.paths, &path, if_hash, &edits),
            Request::Draft { draft, path, parents, conditions } => {
                let needs_file = conditions.if_hash.is_some();
                match Upload::begin(&self.paths, &path, parents, conditions) {
                    Err(error) if needs_file && error.kind() == io::ErrorKind::NotFound => {
                        Ok(Reply::Stale { hash: None })
                    }
                    begun => {
                        self.uploads.insert(draft, begun?);
                        Ok(Reply::Done {})
                    }
                }
            }
            Request::Extend { draft, data } => {
                let mut upload = self.take_upload(draft)?;
                upload.extend(&data)?;
                self.uploads.insert(draft, upload);
                Ok(Reply::Done {})
            }
            Request::Save { draft } => self.take_upload(draft)?.save(&self.paths),
            Request::Abandon { draft } => {
                self.uploads.remove(&draft);
                Ok(Reply::Done {})
            }
            request => {
                answer_on(self.tree.as_mut().ok_or_else(|| invalid("no tree is open"))?, request)
            }
        };
        self.last_answered = Instant::now();
        reply.map(Some)
    }

    fn take_upload(&mut self, draft: u32) -> io::Result<Upload> {
        self.uploads.remove(&draft).ok_or_else(|| invalid("no such draft"))
    }

    fn open(&mut self, selection: Selection) -> io::Result<Reply> {
        self.tree = None;
        let mut tree = Tree::open(self.paths.clone(), selection, Switch::default())?;
        let location = tree.location()?;
        self.tree = Some(tree);
        Ok(Reply::Opened { location })
    }

    fn next(&mut self, id: u32, watch: u32, previews: bool) -> io::Result<()> {
        let watch = self.watches.get_mut(&watch).ok_or_else(|| invalid("no such watch"))?;
        let late_reply = self.notifier.late_reply(id);
        watch.request(previews, |changes| {
            late_reply.send(changes.map_or_else(refusal, |changes| Reply::Changes { changes }));
        });
        Ok(())
    }
}

impl Drop for Extension {
    fn drop(&mut self) {
        if let Some(tree) = &mut self.tree
            && self.last_answered.elapsed() < PROMPT_DISCONNECT
        {
            tree.sink.commit_after_disconnect();
        }
    }
}

fn answer_on(tree: &mut Tree, request: Request) -> io::Result<Reply> {
    let mut apply = |edit| tree.sink.apply(edit).map(|()| Reply::Done {});
    match request {
        Request::Create { path, basis } => apply(Edit::Create { path, basis }),
        Request::Store { node, offset, len, data } => {
            apply(Edit::Store { node, offset, len, data })
        }
        Request::Finish { node } => apply(Edit::Finish(node)),
        Request::Discard { path } => apply(Edit::Discard(path)),
        Request::Place { node } => apply(Edit::Place(node)),
        Request::Seal { node } => apply(Edit::Seal(node)),
        Request::Remove { path } => apply(Edit::Remove(path)),
        Request::Sweep { path } => apply(Edit::Sweep(path)),
        Request::Assemble { path, chunk, spans } => {
            Ok(Reply::Missing { indexes: tree.sink.assemble(path, chunk, spans)? })
        }
        Request::Commit {} => Ok(Reply::Committed { failures: tree.sink.commit() }),
        Request::Receipts {} => Ok(Reply::Receipts { receipts: tree.sink.receipts() }),
        Request::Select { role, paths } => tree.select(role, &paths).map(|()| Reply::Done {}),
        Request::Scan {} => {
            let page = tree.scan()?;
            Ok(Reply::Nodes { done: page.is_last, nodes: page.nodes })
        }
        Request::Prune { path } => tree.prune(&path).map(|()| Reply::Done {}),
        Request::Skips { nodes } => Ok(Reply::Skipped { verdicts: tree.skips(&nodes)? }),
        Request::Fetch { path, stamp, offset, len, pack } => {
            let piece = Piece { path, stamp, offset, len, compress: pack };
            Ok(Reply::Data { data: tree.source.fetch(piece)? })
        }
        Request::Hash { path, partial: false, len } => {
            let (len, hash) = tree.source.hash(&path, len)?;
            Ok(Reply::Digest { len, hash })
        }
        Request::Map { path, offset, len, size, chunk } => {
            let chunk_bytes = Some(chunk).filter(|&bytes| bytes > 0);
            let Mapped { file, version, map } =
                tree.source.map(path, MapRequest { offset, len, size, chunk_bytes })?;
            Ok(Reply::Spans { file, version, end: map.end, spans: map.spans })
        }
        _ => Err(invalid("unknown op")),
    }
}

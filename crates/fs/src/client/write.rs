//! Replacing a whole file.

use std::collections::VecDeque;
use std::path::Path;

use bytes::Bytes;
use futures::{Stream, TryStreamExt};
use sandwire_fs_proto::{Conditions, ContentHash, MAX_WRITE_BYTES, Reply, Request};
use tokio::io::AsyncRead;
use tokio_util::io::ReaderStream;

use super::pipeline::{Answer, Pipeline, new_number};
use crate::path::to_wire;
use crate::{Client, CopyOptions, Error};

/// Of each piece of a long write, and how many are under way.
const PIECE_BYTES: usize = 512 << 10;
const PIECES_AHEAD: usize = 16;

/// A request that goes out before the server has confirmed the extension takes up to twice its
/// size. Past this many bytes it is quicker to wait.
const MAX_UNCONFIRMED_BYTES: usize = 64 << 10;

/// What a write depends on, and what else it does.
#[derive(Debug, Clone, Default)]
pub struct WriteOptions {
    conditions: Conditions,
    parents: bool,
}

impl WriteOptions {
    /// Makes the file or replaces it, in a directory that exists.
    pub fn new() -> Self {
        Self::default()
    }

    /// Fails with [`Error::Stale`] unless the file has this hash. Of two such writes or edits that
    /// race, one fails.
    pub fn if_hash(&mut self, hash: impl Into<Option<ContentHash>>) -> &mut Self {
        self.conditions.if_hash = hash.into();
        self
    }

    /// Fails with `AlreadyExists` if there is such a file.
    pub fn create_new(&mut self, yes: bool) -> &mut Self {
        self.conditions.create_new = yes;
        self
    }

    /// Fails with `PermissionDenied` if the file is not writable. Otherwise only its directory must be.
    pub fn require_writable(&mut self, yes: bool) -> &mut Self {
        self.conditions.require_writable = yes;
        self
    }

    /// Makes the directories that are missing above the file.
    pub fn create_parents(&mut self, yes: bool) -> &mut Self {
        self.parents = yes;
        self
    }
}

impl Client {
    /// Replaces a file with `data` of any size, atomically and durably. A file that exists keeps
    /// its mode, and its owner if this user may arrange that.
    pub async fn write(&self, path: impl AsRef<Path>, data: impl Into<Bytes>) -> Result<(), Error> {
        let data = data.into();
        if data.len() <= MAX_WRITE_BYTES {
            return self.tell(path, |path| Request::Write { path, data }).await;
        }
        if self.connected().await?.is_extended().await? {
            self.write_with(path, data, &WriteOptions::new()).await?;
        } else {
            self.put_stream(&data[..], path, &CopyOptions::file()).await?;
        }
        Ok(())
    }

    /// Like [`write`](Self::write), with options. Returns the hash of the new content.
    ///
    /// After any error but [`Error::Link`], the file is as it was. After that one, or if the future
    /// is dropped, the file is old or new, and whole.
    pub async fn write_with(
        &self,
        path: impl AsRef<Path>,
        data: impl Into<Bytes>,
        options: &WriteOptions,
    ) -> Result<ContentHash, Error> {
        let data = data.into();
        let starts = (0..data.len()).step_by(PIECE_BYTES);
        let pieces = starts.map(|start| Ok(data.slice(start..data.len().min(start + PIECE_BYTES))));
        self.write_pieces(to_wire(path), futures::stream::iter(pieces), options).await
    }

    /// Like [`write_with`](Self::write_with), with all that `reader` gives.
    pub async fn write_from(
        &self,
        path: impl AsRef<Path>,
        reader: impl AsyncRead + Unpin,
        options: &WriteOptions,
    ) -> Result<ContentHash, Error> {
        let pieces = ReaderStream::with_capacity(reader, PIECE_BYTES);
        self.write_pieces(to_wire(path), pieces.map_err(|error| Error::io("-", error)), options)
            .await
    }

    async fn write_pieces(
        &self,
        path: String,
        mut pieces: impl Stream<Item = Result<Bytes, Error>> + Unpin,
        options: &WriteOptions,
    ) -> Result<ContentHash, Error> {
        let mut draft = Draft::begin(self.connected().await?, path, options);
        while let Some(piece) = pieces.try_next().await? {
            draft.extend(piece).await?;
        }
        draft.save().await
    }
}

/// New content at the server. It is dropped there if this is dropped before it is saved.
struct Draft {
    pipeline: Pipeline,
    number: u32,
    path: String,
    unconfirmed: VecDeque<Answer>,
    is_open: bool,
}

impl Draft {
    fn begin(pipeline: Pipeline, path: String, options: &WriteOptions) -> Self {
        let number = new_number();
        let WriteOptions { conditions, parents } = options.clone();
        let begun = pipeline.send(Request::Draft {
            draft: number,
            path: path.clone(),
            parents,
            conditions,
        });
        Self { pipeline, number, path, unconfirmed: [begun].into(), is_open: true }
    }

    async fn extend(&mut self, data: Bytes) -> Result<(), Error> {
        let must_wait = data.len() > MAX_UNCONFIRMED_BYTES && !self.pipeline.was_answered();
        self.confirm_all_but(if must_wait { 0 } else { PIECES_AHEAD }).await?;
        self.unconfirmed
            .push_back(self.pipeline.send(Request::Extend { draft: self.number, data }));
        Ok(())
    }

    /// The server drops a draft when a piece fails, so this need not wait to hear of those.
    async fn save(mut self) -> Result<ContentHash, Error> {
        let saved = self.pipeline.send(Request::Save { draft: self.number });
        self.is_open = false;
        self.confirm_all_but(0).await?;
        match saved.await? {
            Reply::Saved { hash, .. } => Ok(hash),
            other => Err(Error::unexpected(&self.path, other)),
        }
    }

    async fn confirm_all_but(&mut self, count: usize) -> Result<(), Error> {
        while self.unconfirmed.len() > count
            && let Some(answer) = self.unconfirmed.pop_front()
        {
            match answer.await? {
                Reply::Done {} => {}
                other => {
                    return Err(self.pipeline.refusal(&self.path, "write with options", other));
                }
            }
        }
        Ok(())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if self.is_open {
            drop(self.pipeline.send(Request::Abandon { draft: self.number }));
        }
    }
}

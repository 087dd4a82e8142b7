//! Bringing files up to date. Many are under way at once, since each may wait for round trips.

use std::collections::HashSet;
use std::pin::pin;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use sandwire_fs_proto::{Basis, Flag, Node};
use tokio::sync::{Mutex, Semaphore, mpsc};

use super::flow::{Flow, PIECE_BYTES, Work};
use super::maps;
use super::pass::{Kind, Pass};
use super::plan::{Directory, FileStep, STEPS_AHEAD, Step, has_same_metadata, path_key};
use super::tally::Side;
use super::{Change, delta};
use crate::Error;
use crate::tree::{Edit, chunk_bytes_for};

/// Of the files of several pieces that are written at one time.
const LARGE_FILES_AT_ONCE: usize = 24;

/// A larger file is compared by its chunks, which stops at the first difference and skips holes.
const MAX_HASHED_BYTES: u64 = 8 << 20;

pub(super) struct Transfers<'a> {
    pass: &'a Pass<'a>,
    flow: &'a Flow<'a>,
    large_files: Semaphore,
    /// Held while a stretch of one file is asked for, so that the source reads in order.
    reading: Mutex<()>,
}

/// A step whose part that can run beside others is over.
enum Ready {
    Done,
    /// A file with several names has been written, so its other names must follow. This is its key.
    NewInode(u64),
    InOrder(Step),
}

impl<'a> Transfers<'a> {
    pub(super) fn new(pass: &'a Pass<'a>, flow: &'a Flow<'a>) -> Self {
        Self {
            pass,
            flow,
            large_files: Semaphore::new(LARGE_FILES_AT_ONCE),
            reading: Mutex::new(()),
        }
    }

    pub(super) async fn run(&self, mut steps: mpsc::Receiver<Step>) -> Result<(), Error> {
        let steps = futures::stream::poll_fn(|cx| steps.poll_recv(cx));
        let mut ready = steps.map(|step| self.begin(step)).buffered(STEPS_AHEAD);
        let mut rewritten = HashSet::new();
        while let Some(ready) = ready.try_next().await? {
            match ready {
                Ready::NewInode(key) => {
                    rewritten.insert(key);
                }
                Ready::InOrder(Step::HardLink { node, was_linked, directory }) => {
                    if was_linked && !rewritten.contains(&path_key(&node.text)) {
                        self.pass.tally.unchanged();
                    } else {
                        directory.note_change();
                        self.flow.follow_up(Edit::Place(node), Some(Change::Copy)).await;
                    }
                }
                Ready::InOrder(Step::Sweep(path)) => {
                    self.flow.follow_up(Edit::Sweep(path), None).await
                }
                Ready::InOrder(Step::Seal { node, directory }) => self.seal(node, &directory).await,
                _ => {}
            }
        }
        Ok(())
    }

    async fn seal(&self, node: Node, directory: &Directory) {
        if !directory.has_changed() {
            return;
        }
        if self.pass.ends.sink().is_plain() {
            self.pass.tally.state().report.unsealed_directories += 1;
        } else {
            self.flow.follow_up(Edit::Seal(node), None).await;
        }
    }

    async fn begin(&self, step: Step) -> Result<Ready, Error> {
        let Step::File(FileStep { node, old, may_be_equal, directory }) = step else {
            return Ok(Ready::InOrder(step));
        };
        if let Some(old) = &old
            && may_be_equal
            && self.is_equal(&node, old).await?
        {
            self.pass.tally.unchanged();
            self.pass.tally.advanced(node.size);
            if has_same_metadata(&node, old) {
                self.pass.cache.note_equal(&node, old);
            } else {
                self.flow.edit(Edit::Seal(node), None).await;
            }
            return Ok(Ready::Done);
        }
        directory.note_change();
        let is_plain = self.pass.ends.far().is_plain();
        let is_large = node.size > PIECE_BYTES.into() || self.has_holes(&node);
        let has_basis = directory.has_partials || old.is_some_and(|old| old.size > 0);
        // Only a delta can follow a file that grows.
        let is_delta =
            !is_plain && (is_large && has_basis || matches!(self.pass.kind, Kind::Retry(_)));
        let written = if node.has(Flag::Linked) { Some(path_key(&node.path)) } else { None };
        // Few steps take the long ways, which would make each step's future large.
        if self.pass.options.dry_run {
            self.pass.tally.changed(Change::Copy, &node.path);
        } else if is_delta {
            let _slot = self.large_files.acquire().await;
            Box::pin(delta::send(self.pass, self.flow, node)).await?;
        } else if is_large {
            Box::pin(self.send_whole(&Work::on(node))).await?;
        } else {
            let len = node.size as u32;
            self.flow.copy(&Work::on(node), 0, len, Some(Change::Copy)).await;
        }
        Ok(written.map_or(Ready::Done, Ready::NewInode))
    }

    fn has_holes(&self, node: &Node) -> bool {
        node.has(Flag::Sparse) && !self.pass.ends.far().is_plain()
    }

    /// A file that cannot be read counts as different, and its copy then says why.
    async fn is_equal(&self, new: &Node, old: &Node) -> Result<bool, Error> {
        let compared = if new.size <= MAX_HASHED_BYTES {
            let ends = self.pass.ends;
            let hashes = tokio::try_join!(ends.source().hash(new), ends.sink().hash(old));
            hashes.map(|(source, sink)| source == sink)
        } else {
            Box::pin(self.has_equal_chunks(new, old)).await
        };
        match compared {
            Err(Error::File { .. }) => Ok(false),
            compared => compared,
        }
    }

    async fn has_equal_chunks(&self, new: &Node, old: &Node) -> Result<bool, Error> {
        let _slot = self.large_files.acquire().await;
        let chunk_bytes = Some(chunk_bytes_for(new.size));
        let source = maps::of_unchanged(self.pass.ends.source(), new, chunk_bytes);
        let sink = maps::of_unchanged(self.pass.ends.sink(), old, chunk_bytes);
        let mut pages = pin!(source.zip(sink));
        while let Some((source, sink)) = pages.next().await {
            if source? != sink? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    async fn send_whole(&self, work: &Arc<Work>) -> Result<(), Error> {
        let _slot = self.large_files.acquire().await;
        let create = Edit::Create { path: work.node.path.clone(), basis: Basis::None };
        self.flow.edit_file(work, create, None).await;
        if self.has_holes(&work.node) {
            self.send_extents(work).await?;
        } else {
            self.send_stretch(work, 0, work.node.size).await;
        }
        self.flow.edit_file(work, Edit::Finish(work.node.clone()), Some(Change::Copy)).await;
        Ok(())
    }

    async fn send_stretch(&self, work: &Arc<Work>, mut offset: u64, end: u64) {
        let _reading = self.reading.lock().await;
        while offset < end && !work.has_failed() {
            let len = (end - offset).min(PIECE_BYTES.into()) as u32;
            self.flow.copy(work, offset, len, None).await;
            offset += u64::from(len);
        }
    }

    /// Sends all but the holes.
    async fn send_extents(&self, work: &Arc<Work>) -> Result<(), Error> {
        let mut pages = pin!(maps::of_unchanged(self.pass.ends.source(), &work.node, None));
        let mut position = 0;
        while !work.has_failed()
            && let Some(page) = pages.next().await
        {
            let page = match page {
                Ok(page) => page,
                Err(error) => return self.flow.fail(Side::Source, work, error),
            };
            self.pass.tally.advanced(page.end - position - maps::total_len(&page.spans));
            position = page.end;
            for span in page.spans {
                self.send_stretch(work, span.offset, span.offset + u64::from(span.len)).await;
            }
        }
        Ok(())
    }
}

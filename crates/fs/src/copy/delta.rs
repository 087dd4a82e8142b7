//! Sending only the chunks of a file that the sink does not have.
//!
//! The sink checks each chunk against its hash, so the file need not stand still. It may grow
//! meanwhile, as a log does, and the copy is then the file as it was when it was first read.

use std::hash::Hasher;
use std::pin::pin;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use sandwire_fs_proto::{Basis, Flag, Node, Span, Version};
use twox_hash::XxHash3_64;

use super::Change;
use super::ends::Attempt;
use super::flow::{Flow, PIECE_BYTES, Work};
use super::maps::{self, SPAN_BYTES};
use super::pass::Pass;
use super::tally::Side;
use crate::Error;
use crate::error::changed;
use crate::tree::{ANY_STAMP, Edit, Mapped, chunk_bytes_for};

/// Pages of chunks that the sink is given before it has answered the first.
const PAGES_AHEAD: usize = 8;

type Failed = (Side, Error);

struct Delta<'a> {
    pass: &'a Pass<'a>,
    flow: &'a Flow<'a>,
    work: Arc<Work>,
    chunk_bytes: u32,
}

pub(super) async fn send(pass: &Pass<'_>, flow: &Flow<'_>, mut node: Node) -> Result<(), Error> {
    let chunk_bytes = chunk_bytes_for(node.size);
    let first =
        match maps::first_page(pass.ends.source(), &node.path, None, Some(chunk_bytes)).await {
            Ok(first) => first,
            Err(error) => return flow.fail(Side::Source, &Work::on(node), error),
        };
    if first.file.stamp != node.stamp {
        pass.tally.grown(first.file.size.saturating_sub(node.size))?;
        node = Node {
            path: node.path,
            mode: node.mode,
            text: node.text,
            kind: node.kind,
            ..first.file
        };
        node.set(Flag::Unsettled, true);
    }
    let basis = match pass.ends.attempt {
        Attempt::First => Basis::Existing,
        Attempt::AfterLostLink => Basis::TakeOver,
    };
    let work = Work::on(Node { stamp: ANY_STAMP, ..node.clone() });
    flow.edit_file(&work, Edit::Create { path: node.path.clone(), basis }, None).await;
    let delta = Delta { pass, flow, work, chunk_bytes };
    match delta.send(first, node.stamp).await {
        Ok(()) => {}
        Err((Side::Sink, error @ Error::File { .. })) => flow.fail_in_order(&delta.work, error),
        Err((side, error)) => flow.fail(side, &delta.work, error)?,
    }
    flow.edit_file(&delta.work, Edit::Finish(node), Some(Change::Copy)).await;
    Ok(())
}

impl Delta<'_> {
    async fn send(&self, first: Mapped, stamp: u64) -> Result<(), Failed> {
        let Node { path, size, .. } = &self.work.node;
        let first_version = first.version.clone();
        let pages =
            maps::pages_from(self.pass.ends.source(), path, first, *size, Some(self.chunk_bytes));
        let mut offers = pin!(pages.map(|page| self.offer(page)).buffered(PAGES_AHEAD));
        let mut position = 0;
        let mut checksum = XxHash3_64::new();
        let mut has_changed = false;
        while !self.work.has_failed()
            && let Some((page, missing)) = offers.try_next().await?
        {
            has_changed |= page.version.stamp != stamp;
            add_to(&mut checksum, &page.map.spans);
            self.pass.tally.sent(page.map.spans.len() * SPAN_BYTES);
            self.pass.tally.advanced(page.map.end - position - maps::total_len(&missing));
            position = page.map.end;
            for piece in join_neighbours(missing) {
                self.flow.copy(&self.work, piece.offset, piece.len, None).await;
            }
        }
        if has_changed && !self.work.has_failed() {
            let checked = self.check_growth(&first_version, checksum.finish()).await;
            checked.map_err(|error| (Side::Source, error))?;
        }
        Ok(())
    }

    /// Returns the page, and those of its chunks that the sink lacks.
    async fn offer(&self, page: Result<Mapped, Error>) -> Result<(Mapped, Vec<Span>), Failed> {
        let page = page.map_err(|error| (Side::Source, error))?;
        let indexes =
            self.flow.assemble(&self.work, self.chunk_bytes, page.map.spans.clone()).await;
        let missing = indexes.and_then(|indexes| pick(&page.map.spans, &indexes));
        Ok((page, missing.map_err(|error| (Side::Sink, error))?))
    }

    /// Checks that the file has only grown, by reading again what has been sent.
    async fn check_growth(&self, first_version: &Version, expected: u64) -> Result<(), Error> {
        let Node { path, size, .. } = &self.work.node;
        let source = self.pass.ends.source();
        let first = maps::first_page(source, path, Some(*size), Some(self.chunk_bytes)).await?;
        let mut pages = pin!(maps::pages_from(source, path, first, *size, Some(self.chunk_bytes)));
        let mut checksum = XxHash3_64::new();
        let mut has_grown = true;
        while let Some(Mapped { version, map, .. }) = pages.try_next().await? {
            add_to(&mut checksum, &map.spans);
            self.pass.tally.sent(map.spans.len() * SPAN_BYTES);
            has_grown &= version.inode == first_version.inode && version.size > *size;
        }
        if has_grown && checksum.finish() == expected {
            Ok(())
        } else {
            Err(Error::io("", changed()))
        }
    }
}

fn add_to(checksum: &mut XxHash3_64, spans: &[Span]) {
    for span in spans {
        checksum.write_u64(span.offset);
        checksum.write_u128(span.hash);
    }
}

fn pick(spans: &[Span], indexes: &[u32]) -> Result<Vec<Span>, Error> {
    let picked = indexes.iter().map(|&index| spans.get(index as usize).cloned());
    let picked = picked.collect::<Option<Vec<_>>>().filter(|_| indexes.is_sorted_by(|a, b| a < b));
    picked.ok_or_else(|| Error::protocol("a chunk that was not offered"))
}

/// Makes pieces of whole chunks, so that the sink can check each chunk as it comes.
fn join_neighbours(chunks: Vec<Span>) -> Vec<Span> {
    let mut pieces = Vec::<Span>::new();
    for chunk in chunks {
        match pieces.last_mut() {
            Some(last)
                if last.offset + u64::from(last.len) == chunk.offset
                    && last.len + chunk.len <= PIECE_BYTES =>
            {
                last.len += chunk.len;
            }
            _ => pieces.push(chunk),
        }
    }
    pieces
}

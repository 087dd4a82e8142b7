//! A file's chunks and holes, a page at a time and checked.

use std::collections::VecDeque;

use futures::{Stream, StreamExt, TryStreamExt};
use sandwire_fs_proto::{Node, Span};

use crate::Error;
use crate::end::{End, Pending};
use crate::error::changed;
use crate::tree::{FileMap, MAX_SPANS, MapRequest, Mapped};

/// How much data the first page describes, so that work can begin, and a later one.
const FIRST_PAGE_BYTES: u64 = 2 << 20;
const PAGE_BYTES: u64 = 32 << 20;

/// A dense file is asked for in stretches of this many chunks, and this many stretches at a time.
/// Their places are known beforehand, so the source does not wait a round trip between them.
const STRETCH_CHUNKS: u64 = 128;
const STRETCHES_AHEAD: usize = 6;

/// What a span takes on the wire.
pub(super) const SPAN_BYTES: usize = 28;

/// The first page of a file's map, which says how long the file is.
pub(super) async fn first_page(
    end: &dyn End,
    path: &str,
    size: Option<u64>,
    chunk_bytes: Option<u32>,
) -> Result<Mapped, Error> {
    let len = if chunk_bytes.is_some() { FIRST_PAGE_BYTES } else { u64::MAX };
    let request = MapRequest { offset: 0, len, size, chunk_bytes };
    let page = end.map(path, request).await?;
    check(&page.map, request, size.unwrap_or(page.file.size))?;
    Ok(page)
}

/// `first`, and the pages after it up to `size`. Each is asked for before the last is given.
pub(super) fn pages_from<'a>(
    end: &'a dyn End,
    path: &'a str,
    first: Mapped,
    size: u64,
    chunk_bytes: Option<u32>,
) -> impl Stream<Item = Result<Mapped, Error>> + Send + 'a {
    let mut pager = Pager { end, path, size, chunk_bytes, asked: VecDeque::new() };
    pager.ask_after(0, &first.map);
    let later = futures::stream::try_unfold(pager, |mut pager| async move {
        let Some((request, page)) = pager.asked.pop_front() else { return Ok(None) };
        let page = page.await?;
        check(&page.map, request, request.size.unwrap_or(pager.size))?;
        pager.ask_after(request.offset, &page.map);
        Ok(Some((page, pager)))
    });
    futures::stream::iter([Ok(first)]).chain(later)
}

struct Pager<'a> {
    end: &'a dyn End,
    path: &'a str,
    size: u64,
    chunk_bytes: Option<u32>,
    asked: VecDeque<(MapRequest, Pending<Mapped>)>,
}

impl Pager<'_> {
    /// Asks for what follows `page`, which begins at `start`.
    fn ask_after(&mut self, start: u64, page: &FileMap) {
        if self.asked.front().is_some_and(|(next, _)| next.offset != page.end) {
            self.asked.clear();
        }
        let is_dense = total_len(&page.spans) == page.end - start;
        match self.chunk_bytes {
            Some(average) if is_dense => {
                while self.asked.len() < STRETCHES_AHEAD {
                    let offset =
                        self.asked.back().and_then(|(last, _)| last.size).unwrap_or(page.end);
                    if offset >= self.size {
                        break;
                    }
                    let stretch_end = offset.saturating_add(STRETCH_CHUNKS * u64::from(average));
                    self.ask(offset, u64::MAX, stretch_end.min(self.size));
                }
            }
            // Only the source knows where a hole ends.
            _ if self.asked.is_empty() && page.end < self.size => {
                self.ask(page.end, self.chunk_bytes.map_or(u64::MAX, |_| PAGE_BYTES), self.size);
            }
            _ => {}
        }
    }

    fn ask(&mut self, offset: u64, len: u64, end: u64) {
        let request = MapRequest { offset, len, size: Some(end), chunk_bytes: self.chunk_bytes };
        self.asked.push_back((request, self.end.map(self.path, request)));
    }
}

/// The map of a file that must stay as its scan has found it.
pub(super) fn of_unchanged<'a>(
    end: &'a dyn End,
    node: &'a Node,
    chunk_bytes: Option<u32>,
) -> impl Stream<Item = Result<FileMap, Error>> + Send + 'a {
    let first = futures::stream::once(first_page(end, &node.path, Some(node.size), chunk_bytes));
    let pages =
        first.map_ok(move |first| pages_from(end, &node.path, first, node.size, chunk_bytes));
    pages.try_flatten().map(|page| match page? {
        page if page.version.stamp == node.stamp => Ok(page.map),
        _ => Err(Error::io("", changed())),
    })
}

fn check(page: &FileMap, request: MapRequest, size: u64) -> Result<(), Error> {
    if is_sound(page, request, size) {
        Ok(())
    } else {
        Err(Error::protocol("chunks that are no part of their file"))
    }
}

fn is_sound(page: &FileMap, request: MapRequest, size: u64) -> bool {
    let longest = request.chunk_bytes.map_or(u32::MAX, |average| 4 * average);
    let mut position = request.offset;
    let mut described = 0u64;
    for &Span { offset, len, .. } in &page.spans {
        if offset < position || len == 0 || len > longest {
            return false;
        }
        position = offset.saturating_add(len.into());
        described += u64::from(len);
    }
    let is_full = described >= request.len || page.spans.len() == MAX_SPANS;
    position <= page.end && (page.end == size || (page.end < size && is_full))
}

pub(super) fn total_len(spans: &[Span]) -> u64 {
    spans.iter().map(|span| u64::from(span.len)).sum()
}

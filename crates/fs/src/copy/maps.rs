//! A file's chunks and holes, a page at a time and checked.

use futures::Stream;
use sandwire_fs_proto::{Node, Span};

use crate::Error;
use crate::end::End;
use crate::tree::{FileMap, MAX_SPANS, MapRequest};

/// How much data the first page describes, so that work can begin, and the later ones at most.
const FIRST_PAGE_BYTES: u64 = 2 << 20;
const MAX_PAGE_BYTES: u64 = 32 << 20;

/// What a span takes on the wire.
pub(super) const SPAN_BYTES: usize = 28;

/// The next page is asked for before one is given.
pub(super) fn pages<'a>(
    end: &'a dyn End,
    node: &'a Node,
    chunk_bytes: Option<u32>,
) -> impl Stream<Item = Result<FileMap, Error>> + Send + 'a {
    let len = if chunk_bytes.is_some() { FIRST_PAGE_BYTES } else { u64::MAX };
    let first = MapRequest { offset: 0, len, chunk_bytes };
    futures::stream::try_unfold(Some((first, end.map(node, first))), move |asked| async move {
        let Some((request, page)) = asked else { return Ok(None) };
        let page = page.await?;
        if !is_sound(&page, request, node.size) {
            return Err(Error::protocol("chunks that are no part of their file"));
        }
        let len = request.len.saturating_mul(2).min(MAX_PAGE_BYTES).max(request.len);
        let next = MapRequest { offset: page.end, len, chunk_bytes };
        let asked = if page.end < node.size { Some((next, end.map(node, next))) } else { None };
        Ok(Some((page, asked)))
    })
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

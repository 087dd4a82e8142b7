//! What a shell says on its own socket.

use bytes::{Buf, BytesMut};

/// Takes `NONCE\0KIND\0TEXT\0` off `heard`, with the prompts and stale reports before it.
pub(super) fn take_report(heard: &mut BytesMut, nonce: &str) -> Option<(String, String)> {
    let opening = format!("{nonce}\0");
    let start = memchr::memmem::find(heard, opening.as_bytes());
    heard.advance(start.unwrap_or(heard.len().saturating_sub(nonce.len())));
    let mut ends = memchr::memchr_iter(0, heard).skip(1);
    let (kind_end, text_end) = (start.and(ends.next())?, ends.next()?);
    let report = heard.split_to(text_end + 1);
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    Some((text(&report[opening.len()..kind_end]), text(&report[kind_end + 1..text_end])))
}

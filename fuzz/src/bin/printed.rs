//! What commands print: terminal output with its queries, a shell's messages, and a job's reports.

#![no_main]

#[path = "../../../crates/session/src/server/guardian/core/shell/message.rs"]
mod message;
#[path = "../../../crates/session/src/server/guardian/core/queries.rs"]
mod queries;
#[path = "../../../crates/session/src/server/guardian/winx/render.rs"]
mod render;
#[path = "../../../crates/adapter/src/reports.rs"]
mod reports;

use bytes::BytesMut;
use sandwire_adapter_proto::{self as proto, Checkpoint, Request};
use sandwire_session_proto::stream::Size;

const DEFAULT_SIZE: Size = Size { rows: 3, cols: 8 };
const REQUEST: &[u8] = include_bytes!("../../../fixtures/adapter/current/execute.request");

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    assert!(!render::lines(&bytes[..render::whole_prefix(bytes)]).contains('\x1b'));

    // What is found must not depend on how the bytes were cut.
    let piece = 1 + usize::from(bytes.last().unwrap_or(&0) % 16);
    assert_eq!(messages(bytes, piece), messages(bytes, usize::MAX));
    let found = queries(bytes, piece);
    assert_eq!(found, queries(bytes, usize::MAX));

    let [rows, cols] = [DEFAULT_SIZE.rows, DEFAULT_SIZE.cols].map(|len| len.try_into().unwrap());
    let mut terminal = vt100::Parser::new(rows, cols, 0);
    terminal.process(bytes);
    for query in found {
        // A terminal that echoes an answer must not be asked again by it.
        let answer = query.answer(terminal.screen(), DEFAULT_SIZE);
        assert_eq!(queries(answer.as_bytes(), usize::MAX), []);
    }

    let Ok(Request::Execute(execution)) = Request::parse(REQUEST) else { panic!("it executes") };
    let mut reports = reports::Reports::new(Checkpoint::attached(&execution));
    for line in String::from_utf8_lossy(bytes).lines() {
        _ = reports.take(line);
    }
    reports.latest.validate().unwrap();
});

fn messages(bytes: &[u8], piece: usize) -> Vec<message::Message> {
    let mut heard = BytesMut::new();
    let mut found = Vec::new();
    for piece in bytes.chunks(piece) {
        heard.extend_from_slice(piece);
        while let Some(message) = message::take(&mut heard, "ab") {
            found.push(message);
        }
    }
    found
}

fn queries(bytes: &[u8], piece: usize) -> Vec<queries::Query> {
    let mut finder = queries::QueryFinder::default();
    bytes.chunks(piece).flat_map(|piece| finder.feed(piece)).collect()
}

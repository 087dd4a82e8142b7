//! What commands print: terminal output, a shell's reports, and a job's.

#![no_main]

#[path = "../../../crates/session/src/server/guardian/render.rs"]
mod render;
#[path = "../../../crates/adapter/src/reports.rs"]
mod reports;
#[path = "../../../crates/session/src/server/guardian/shell_reports.rs"]
mod shell_reports;

mod terminal {
    use sandwire_session_proto::stream::Size;
    pub(crate) const DEFAULT_SIZE: Size = Size { rows: 3, cols: 8 };
}

use sandwire_adapter_proto::{self as proto, Checkpoint, Request};

const REQUEST: &[u8] = include_bytes!("../../../fixtures/adapter/current/execute.request");

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    assert!(!render::lines(&bytes[..render::whole_prefix(bytes)]).contains('\x1b'));

    let mut heard = bytes::BytesMut::from(bytes);
    while shell_reports::take_report(&mut heard, "ab").is_some() {}

    let Ok(Request::Execute(execution)) = Request::parse(REQUEST) else { panic!("it executes") };
    let mut reports = reports::Reports::new(Checkpoint::attached(&execution));
    String::from_utf8_lossy(bytes).lines().for_each(|line| _ = reports.take(line));
    reports.latest.validate().unwrap();
});

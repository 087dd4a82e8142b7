//! Any body, as a request, a reply or a finding; and any name survives its escaping.

#![no_main]

use bytes::Bytes;
use sandwire_fs_proto::{Finding, Message, Reply, Request, name};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let body = Bytes::copy_from_slice(bytes.get(4..).unwrap_or_default());
    _ = (Request::decode(body.clone()), Reply::decode(body.clone()), Finding::decode(body));
    let real = bytes.split(|byte| *byte == 0).next().unwrap_or_default();
    assert_eq!(name::unescape(&name::escape(real)).as_deref(), Some(real));
    _ = str::from_utf8(bytes).map(|text| (name::unescape(text), name::display(text)));
});

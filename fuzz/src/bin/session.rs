//! Any body, as a packet, or as the request or the response of any method.

#![no_main]

use bytes::{Bytes, BytesMut};
use sandwire_session_proto::follow::Packet;
use sandwire_session_proto::{Method, Request, Response, frame};
use strum::VariantArray;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    _ = frame::split(&mut bytes.into());
    let body = bytes.get(4..).unwrap_or_default();
    if let Ok(packet) = Packet::parse(Bytes::copy_from_slice(body)) {
        assert!(Packet::is_packet(body));
        assert_eq!(Packet::is_close(body), matches!(packet, Packet::Close(_)));
        let mut wire = BytesMut::new();
        packet.write(&mut wire).unwrap();
        let again = frame::split(&mut wire).unwrap().expect("the frame is whole");
        assert_eq!(Packet::parse(again.freeze()).unwrap(), packet);
    }
    if let Ok(request) = Request::parse(body)
        && let Ok(method) = request.method()
    {
        _ = method.canonical_request(&request);
    }
    if let Ok(response) = Response::parse(body) {
        for method in Method::VARIANTS {
            _ = method.canonical_response(&response);
        }
    }
});

//! What decodes can be written, and read again.

#![no_main]

use sandwire_adapter_proto::{Message, Request};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(request) = Request::parse(bytes) {
        assert_eq!(Request::parse(&request.to_line().unwrap()).unwrap(), request);
    }
    if let Ok(message) = Message::parse(bytes) {
        assert_eq!(Message::parse(&message.to_line()).unwrap(), message);
    }
});

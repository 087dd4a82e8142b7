//! The frames do not depend on how the bytes are cut.

#![no_main]

use bytes::BytesMut;
use sandwire_exec_proto::Decoder;

fn frames(bytes: &[u8], piece: usize) -> Vec<String> {
    let (mut decoder, mut input, mut frames) = (Decoder::new(), BytesMut::new(), Vec::new());
    for piece in bytes.chunks(piece) {
        input.extend_from_slice(piece);
        loop {
            match decoder.decode(&mut input) {
                Ok(Some(frame)) => frames.push(format!("{frame:?}")),
                Ok(None) => break,
                Err(_) => return frames,
            }
        }
    }
    frames.extend(decoder.decode_eof(&mut input).ok().flatten().map(|frame| format!("{frame:?}")));
    frames
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| assert_eq!(frames(bytes, usize::MAX), frames(bytes, 7)));

//! The frames do not depend on how the bytes are cut.

#![no_main]

use bytes::BytesMut;
use sandwire_exec_proto::{Decoder, Frame};

/// A raw payload is passed on as it comes, so data counts by its bytes.
fn pieces(frame: Frame) -> Vec<String> {
    match &frame {
        Frame::Stdin(data) | Frame::Stdout(data) | Frame::Stderr(data) => {
            data.iter().map(|byte| format!("{} {byte}", frame.type_name())).collect()
        }
        other => vec![format!("{other:?}")],
    }
}

fn frames(bytes: &[u8], piece: usize) -> Vec<String> {
    let (mut decoder, mut input, mut frames) = (Decoder::new(), BytesMut::new(), Vec::new());
    for piece in bytes.chunks(piece) {
        input.extend_from_slice(piece);
        loop {
            match decoder.decode(&mut input) {
                Ok(Some(frame)) => frames.extend(pieces(frame)),
                Ok(None) => break,
                Err(_) => return frames,
            }
        }
    }
    frames.extend(decoder.decode_eof(&mut input).ok().flatten().into_iter().flat_map(pieces));
    frames
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| assert_eq!(frames(bytes, usize::MAX), frames(bytes, 7)));

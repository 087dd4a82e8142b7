//! Asking a far end for a link. Nothing runs there before it has agreed, so any failure up to then
//! is certain to have had no effect.

use std::io;

use bytes::{Buf, BytesMut};
use sandwire_exec_proto::extension::{self, Capability, Hello, VERSION};
use sandwire_exec_proto::{Decoder, Encoder, Frame};
use sandwire_transport::subprocess::{Failed, one_line};
use sandwire_transport::{LinkError, Patience, Reader, Writer, unless_silent};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

/// How every frame begins. A login shell may have printed anything before it.
const FRAME_START: &[u8] = br#"{"type":""#;

const MAX_BANNER_BYTES: usize = 64 << 10;
const EXCERPT_BYTES: usize = 400;

/// Returns what the agent has sent after its hello, or `None` if it has no links.
pub(super) async fn negotiate(
    reader: &mut Reader,
    writer: &mut Writer,
    patience: Patience,
) -> Result<Option<BytesMut>, LinkError> {
    // After a failure to write, it is reading that tells why.
    if writer.write_all(&request(patience)).await.is_ok() {
        _ = writer.flush().await;
    }
    let mut banner = Vec::new();
    let mut heard = BytesMut::new();
    while banner.len() + heard.len() <= MAX_BANNER_BYTES {
        while let Some(end) = memchr::memchr(b'\n', &heard) {
            let line = heard.split_to(end + 1);
            match answer(line.clone()) {
                Some(Frame::Hello(hello)) => {
                    let has_link = hello.capabilities.has(Capability::Link);
                    return Ok((hello.version == VERSION && has_link).then_some(heard));
                }
                Some(Frame::Error { .. }) => return Ok(None),
                _ => banner.extend_from_slice(&line),
            }
        }
        heard.reserve(4096);
        match unless_silent(patience.first_limit(), reader.read_buf(&mut heard)).await {
            Ok(1..) => {}
            ended => return Err(explain(ended.err(), &[&banner, &heard[..]].concat())),
        }
    }
    Err(explain(None, &[&banner, &heard[..]].concat()))
}

fn request(patience: Patience) -> BytesMut {
    let capabilities = [Capability::Link].into_iter().collect();
    let hello = Hello { version: VERSION, capabilities, ..Hello::default() };
    let link = extension::Link {
        silence_ms: patience.silence.map(crate::wire::millis),
        ..Default::default()
    };
    let mut request = BytesMut::new();
    for frame in [Frame::Hello(hello), Frame::Link(link)] {
        Encoder::new().encode(&frame, &mut request).expect("these frames are short");
    }
    request
}

/// The frame at the end of `line`.
fn answer(mut line: BytesMut) -> Option<Frame> {
    line.advance(memchr::memmem::find(&line, FRAME_START)?);
    Decoder::new().decode(&mut line).ok()?
}

/// `printed` is all that has come in place of an answer.
fn explain(error: Option<io::Error>, printed: &[u8]) -> LinkError {
    match error.map(io::Error::downcast::<Failed>) {
        // Docker reports a missing program on stdout.
        Some(Ok(failed)) if failed.stderr.is_empty() => {
            let stderr = one_line(&printed[printed.len().saturating_sub(EXCERPT_BYTES)..]);
            Failed { stderr, ..failed }.into()
        }
        // A forced command or a prefix has started another server, or has added that one's flags.
        Some(Ok(failed)) if failed.is_from_our_binary() => LinkError::wrong_program(&failed),
        Some(Ok(failed)) => failed.into(),
        // Half an answer is a link that was cut.
        _ if !printed.is_empty() && !printed.starts_with(&FRAME_START[..1]) => {
            let excerpt = &printed[..printed.len().min(EXCERPT_BYTES / 5)];
            LinkError::wrong_peer(&one_line(excerpt), "an agent")
        }
        Some(Err(error)) => error.into(),
        None => LinkError::closed(),
    }
}

//! A shim's input, cut into lines and decoded.

use std::io;
use std::sync::Arc;

use bytes::{Buf, BytesMut};
use futures::FutureExt;
use futures::future::BoxFuture;
use sandwire_framing::Lines;
use sandwire_hooks_proto::{Frame, MAX_FRAME_BYTES, Provider, Undecodable};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

const READ_BYTES: usize = 128 << 10;

/// More than this at once is decoded on another thread, while the frames before it are judged.
const INLINE_BYTES: usize = 32 << 10;

/// The frames that one read has completed.
pub(super) struct Batch {
    pub(super) arrival: Instant,
    pub(super) frames: BoxFuture<'static, io::Result<Vec<Result<Frame, Undecodable>>>>,
}

/// Reads until `input` ends, or until nobody takes the batches.
pub(super) async fn read(
    provider: Provider,
    mut input: impl AsyncRead + Unpin,
    batches: mpsc::Sender<Batch>,
) -> io::Result<()> {
    let mut buffer = BytesMut::new();
    let mut splitter = Lines::new(MAX_FRAME_BYTES);
    let mut is_open = true;
    let mut is_skipping = false;
    while is_open {
        buffer.reserve(READ_BYTES);
        tokio::select! {
            count = input.read_buf(&mut buffer) => is_open = count? > 0,
            () = batches.closed() => break,
        }
        let arrival = Instant::now();
        let mut lines = Vec::new();
        loop {
            if is_skipping {
                let end = memchr::memchr(b'\n', &buffer);
                buffer.advance(end.map_or(buffer.len(), |end| end + 1));
                is_skipping = end.is_none();
            }
            match if is_open {
                splitter.split(&mut buffer)
            } else {
                splitter.split_last(&mut buffer)
            } {
                Ok(Some(line)) if line.trim_ascii().is_empty() => {}
                Ok(Some(line)) => lines.push(line),
                Ok(None) => break,
                // Its start is enough to refuse it.
                Err(_) => {
                    lines.push(buffer.split_to(MAX_FRAME_BYTES));
                    is_skipping = true;
                }
            }
        }
        if !lines.is_empty() && batches.send(decode(provider, lines, arrival)).await.is_err() {
            break;
        }
    }
    Ok(())
}

fn decode(provider: Provider, lines: Vec<BytesMut>, arrival: Instant) -> Batch {
    let bytes: usize = lines.iter().map(BytesMut::len).sum();
    let lines = Arc::new(lines);
    let decode = move || lines.iter().map(|line| provider.decode(line)).collect();
    if bytes > INLINE_BYTES {
        let (sender, decoded) = oneshot::channel();
        let decode = decode.clone();
        // At a limit on threads, they are decoded here after all.
        if sandwire_transport::thread::spawn(move || _ = sender.send(decode())).is_ok() {
            let frames = decoded.map(|decoded| decoded.map_err(io::Error::other)).boxed();
            return Batch { arrival, frames };
        }
    }
    Batch { arrival, frames: std::future::ready(Ok(decode())).boxed() }
}

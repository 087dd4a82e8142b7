//! What a client sends once its session runs.

use std::io::ErrorKind;
use std::time::Duration;

use sandwire_exec_proto::extension::WINDOW_BYTES;
use sandwire_exec_proto::{Channel, DecodeError, Frame};
use sandwire_transport::{Hangup, Parcel, Writer};
use tokio::io::AsyncWriteExt;
use tokio::sync::watch;

use super::Verdict;
use super::refusal::Refusal;
use crate::wire::{Incoming, Item, Terms};

/// How long spliced bytes wait for their reader before they are copied, to get at what follows them.
const SPLICE_WAIT: Duration = Duration::from_millis(20);

/// How far the input has come.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Progress {
    /// In steps of a quarter of the window.
    pub(super) taken: u64,
    pub(super) closed: bool,
}

pub(super) enum Sink {
    Stream(Writer),
    /// Its end is typed.
    Terminal(Writer),
    /// Only `stdin_close` ends it, so that a lost client cannot pass for one that has said all.
    Socket(Writer),
}

/// Passes input on and calls `control` with other frames. Resolves only when the client has gone
/// or has sent a bad line.
pub(super) async fn feed(
    incoming: &mut Incoming,
    hangup: &Hangup,
    terms: Terms,
    sink: Sink,
    progress: &watch::Sender<Progress>,
    control: impl Fn(Frame),
) -> Verdict {
    let fed = async {
        match pass_on(incoming, terms, sink, progress, control).await {
            Ok(()) if hangup.allows_half_close() => std::future::pending().await,
            Ok(()) => None,
            Err(DecodeError::Io(error)) if error.kind() == ErrorKind::TimedOut => None,
            Err(error) => Some(Err(Refusal::Stdin(error))),
        }
    };
    tokio::select! {
        verdict = fed => verdict,
        () = hangup.wait() => None,
    }
}

async fn pass_on(
    incoming: &mut Incoming,
    terms: Terms,
    sink: Sink,
    progress: &watch::Sender<Progress>,
    control: impl Fn(Frame),
) -> Result<(), DecodeError> {
    let is_terminal = matches!(sink, Sink::Terminal(_));
    let is_socket = matches!(sink, Sink::Socket(_));
    let (Sink::Stream(writer) | Sink::Terminal(writer) | Sink::Socket(writer)) = sink;
    let mut writer = Some(writer);
    // Without a window, nothing more is read while a frame waits.
    let window = if terms.signals { WINDOW_BYTES as usize } else { 0 };
    let (mut backlog, mut arriving) = (Parcel::default(), true);
    let (mut received, mut closing, mut in_line) = (0, false, false);
    loop {
        if let Some(mut writer) = writer.take_if(|_| closing && backlog.is_empty()) {
            _ = writer.shutdown().await;
        }
        if writer.is_none() {
            // A command that has closed its stdin is no error, and must not block the client.
            backlog.clear();
        }
        let taken = (received - (backlog.len() as u64).min(received)) / (WINDOW_BYTES / 4)
            * (WINDOW_BYTES / 4);
        progress.send_if_modified(|known| {
            std::mem::replace(known, Progress { taken, closed: writer.is_none() }) != *known
        });
        if closing && writer.is_none() && !(terms.signals && arriving) {
            return Ok(incoming.discard().await?);
        }

        // What the reader takes at once is written before anything more is read.
        if let Some(open) = writer.as_mut().filter(|_| !backlog.is_empty()) {
            let must_wait = backlog.len() > window || !arriving;
            let wait = if must_wait {
                Duration::MAX
            } else if backlog.in_kernel() > 0 {
                SPLICE_WAIT
            } else {
                Duration::ZERO
            };
            let poured = match futures::FutureExt::now_or_never(backlog.pour(open)) {
                None if !wait.is_zero() => {
                    tokio::time::timeout(wait, backlog.pour(open)).await.ok()
                }
                poured => poured,
            };
            if let Some(poured) = poured {
                writer = writer.filter(|_| poured.is_ok());
                continue;
            }
        }
        let (before, writable) = (backlog.len(), writer.as_mut().filter(|_| !backlog.is_empty()));
        let item = tokio::select! {
            item = incoming.next(&mut backlog) => item?,
            () = room_in(writable) => continue,
        };
        match item {
            Some(Item::Data(Channel::Stdin, len)) if !closing => {
                received += len as u64;
                if is_terminal && len > 0 {
                    in_line = !backlog.bytes()?.ends_with(b"\n");
                }
            }
            Some(Item::Data(..)) => backlog.bytes()?.truncate(before),
            None if is_socket && !closing => {
                return Err(std::io::Error::from(ErrorKind::UnexpectedEof).into());
            }
            Some(Item::Frame(Frame::StdinClose)) | None => {
                arriving = item.is_some();
                if is_terminal && !closing {
                    // In the middle of a line, the first only sends that line.
                    backlog.bytes()?.extend_from_slice(if in_line { b"\x04\x04" } else { b"\x04" });
                }
                closing = true;
            }
            Some(Item::Frame(other)) => control(other),
        }
    }
}

async fn room_in(writer: Option<&mut Writer>) {
    match writer {
        Some(writer) => writer.ready().await,
        None => std::future::pending().await,
    }
}

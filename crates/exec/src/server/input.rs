//! What a client sends once its session runs.

use std::io::{self, ErrorKind};
use std::time::Duration;

use futures::FutureExt;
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
    // Without a window, nothing more is read while a frame waits.
    let window = if terms.signals { WINDOW_BYTES as usize } else { 0 };
    let mut input = Input::new(sink);
    loop {
        input.close_if_finished().await;
        let now = input.progress();
        progress.send_if_modified(|known| std::mem::replace(known, now) != now);

        let expects_frames = match input.phase {
            Phase::Open => true,
            Phase::StdinClosed => terms.signals,
            Phase::StreamEnded => false,
        };
        if input.writer.is_none() && !expects_frames {
            return Ok(incoming.discard().await?);
        }

        // What the reader takes at once is written before anything more is read.
        if input.write_backlog(window).await == WriteOutcome::Attempted {
            continue;
        }
        let backlog_before = input.backlog.len();
        let blocked_writer = input.writer.as_mut().filter(|_| backlog_before > 0);
        let item = tokio::select! {
            item = incoming.next(&mut input.backlog) => item?,
            () = room_in(blocked_writer) => continue,
        };
        let is_open = input.phase == Phase::Open;
        match item {
            Some(Item::Data(Channel::Stdin, len)) if is_open => input.note_received(len)?,
            Some(Item::Data(..)) => input.backlog.bytes()?.truncate(backlog_before),
            Some(Item::Frame(Frame::StdinClose)) => input.end(Phase::StdinClosed)?,
            Some(Item::Frame(other)) => control(other),
            None if is_open && input.is_socket => {
                return Err(io::Error::from(ErrorKind::UnexpectedEof).into());
            }
            None => input.end(Phase::StreamEnded)?,
        }
    }
}

/// What the client can still send.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Open,
    /// Only control frames follow `stdin_close`.
    StdinClosed,
    StreamEnded,
}

#[derive(PartialEq, Eq)]
enum WriteOutcome {
    /// Some of the backlog was written, or the sink has failed and is closed.
    Attempted,
    /// There is nothing to write, or no room for it.
    Skipped,
}

/// The input on its way to a sink.
struct Input {
    /// `None` once either side has closed it.
    writer: Option<Writer>,
    is_terminal: bool,
    is_socket: bool,
    /// Received and not yet written.
    backlog: Parcel,
    received_bytes: u64,
    /// Whether a terminal's last line lacks its newline.
    is_mid_line: bool,
    phase: Phase,
}

impl Input {
    fn new(sink: Sink) -> Self {
        let is_terminal = matches!(sink, Sink::Terminal(_));
        let is_socket = matches!(sink, Sink::Socket(_));
        let (Sink::Stream(writer) | Sink::Terminal(writer) | Sink::Socket(writer)) = sink;
        Self {
            writer: Some(writer),
            is_terminal,
            is_socket,
            backlog: Parcel::default(),
            received_bytes: 0,
            is_mid_line: false,
            phase: Phase::Open,
        }
    }

    /// Closes the sink once the input has ended and is all written.
    async fn close_if_finished(&mut self) {
        let is_finished = self.phase != Phase::Open && self.backlog.is_empty();
        if is_finished && let Some(mut writer) = self.writer.take() {
            _ = writer.shutdown().await;
        }
        if self.writer.is_none() {
            // A command that has closed its stdin is no error, and must not block the client.
            self.backlog.clear();
        }
    }

    fn progress(&self) -> Progress {
        const STEP: u64 = WINDOW_BYTES / 4;
        let written = self.received_bytes.saturating_sub(self.backlog.len() as u64);
        Progress { taken: written / STEP * STEP, closed: self.writer.is_none() }
    }

    /// Writes once. It waits for room without limit only when nothing more may be read.
    async fn write_backlog(&mut self, window: usize) -> WriteOutcome {
        let Some(writer) = self.writer.as_mut().filter(|_| !self.backlog.is_empty()) else {
            return WriteOutcome::Skipped;
        };
        let wait = if self.backlog.len() > window || self.phase == Phase::StreamEnded {
            Duration::MAX
        } else if self.backlog.in_kernel() > 0 {
            SPLICE_WAIT
        } else {
            Duration::ZERO
        };
        let mut written = self.backlog.pour(writer).now_or_never();
        if written.is_none() && !wait.is_zero() {
            written = tokio::time::timeout(wait, self.backlog.pour(writer)).await.ok();
        }
        let Some(written) = written else { return WriteOutcome::Skipped };
        if written.is_err() {
            self.writer = None;
        }
        WriteOutcome::Attempted
    }

    /// Counts the last `len` bytes of the backlog.
    fn note_received(&mut self, len: usize) -> io::Result<()> {
        self.received_bytes += len as u64;
        if self.is_terminal && len > 0 {
            self.is_mid_line = !self.backlog.bytes()?.ends_with(b"\n");
        }
        Ok(())
    }

    /// Ends the input. A terminal is sent Ctrl-D, since it cannot be half closed.
    fn end(&mut self, phase: Phase) -> io::Result<()> {
        if self.is_terminal && self.phase == Phase::Open {
            // In the middle of a line, the first only sends that line.
            let keys: &[u8] = if self.is_mid_line { b"\x04\x04" } else { b"\x04" };
            self.backlog.bytes()?.extend_from_slice(keys);
        }
        self.phase = phase;
        Ok(())
    }
}

async fn room_in(writer: Option<&mut Writer>) {
    match writer {
        Some(writer) => writer.ready().await,
        None => std::future::pending().await,
    }
}

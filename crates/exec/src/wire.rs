//! Frames over the halves of a stream, for both ends.

use std::future::poll_fn;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use sandwire_exec_proto::extension::{Binary, Capabilities, Capability, Forward};
use sandwire_exec_proto::{Channel, DecodeError, Decoder, EncodeError, Encoder, Frame};
use sandwire_transport::{Buffer, Endpoint, Hangup, Parcel, Reader, Stream, Writer, unless_silent};
use tokio::io::AsyncReadExt;

/// After a raw payload this large, the next line is probably the header of another. So little more
/// than a header is read, and the payload stays where it can be spliced.
const LARGE_PAYLOAD_BYTES: usize = 16 << 10;
const HEADER_BYTES: u64 = 128;

/// What both ends have agreed on for a session.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Terms {
    /// Signals, and the window on stdin.
    pub(crate) signals: bool,
    pub(crate) status: bool,
    pub(crate) raw: bool,
    #[cfg(all(feature = "server", target_os = "linux"))]
    pub(crate) usage: bool,
    /// The longest silence, if there are keepalives.
    pub(crate) silence: Option<Duration>,
}

impl Terms {
    pub(crate) fn new(agreed: &Capabilities, silence_ms: Option<u64>) -> Self {
        /// Or a client could have the agent do nothing but ping.
        const SHORTEST_SILENCE_MS: u64 = 100;
        let signals = agreed.has(Capability::Signals);
        let silence_ms = silence_ms.filter(|_| signals && agreed.has(Capability::Keepalive));
        let silence = silence_ms.map(|ms| Duration::from_millis(ms.max(SHORTEST_SILENCE_MS)));
        Self {
            signals,
            status: agreed.has(Capability::Status),
            raw: agreed.has(Capability::Raw),
            #[cfg(all(feature = "server", target_os = "linux"))]
            usage: agreed.has(Capability::Usage),
            silence,
        }
    }

    #[cfg(all(feature = "server", target_os = "linux"))]
    pub(crate) fn granted(self) -> Capabilities {
        use Capability::{Keepalive, Raw, Signals, Status, Usage};
        let all = [
            (Signals, self.signals),
            (Status, self.status),
            (Raw, self.raw),
            (Keepalive, self.silence.is_some()),
            (Usage, self.usage),
        ];
        all.into_iter().filter_map(|(capability, holds)| holds.then_some(capability)).collect()
    }

    /// Resolves when an end that has sent nothing since should ping.
    pub(crate) async fn ping_is_due(self) {
        match self.silence {
            Some(silence) => tokio::time::sleep(silence / 3).await,
            None => std::future::pending().await,
        }
    }
}

pub(crate) fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

/// A request for `endpoint`.
pub(crate) fn forward_to(endpoint: &Endpoint) -> Forward {
    match endpoint {
        Endpoint::Port(port) => Forward { port: *port, ..Forward::default() },
        Endpoint::Socket(path) => {
            let path = Binary(path.as_os_str().as_bytes().to_vec().into());
            Forward { path: Some(path), ..Forward::default() }
        }
    }
}

#[cfg(all(feature = "server", target_os = "linux"))]
pub(crate) fn endpoint_of(request: &Forward) -> Endpoint {
    match &request.path {
        Some(Binary(path)) => Endpoint::Socket(std::ffi::OsStr::from_bytes(path).into()),
        None => Endpoint::Port(request.port),
    }
}

/// Undoes [`split`], for a connection that goes on in another protocol. `None` if the peer has sent
/// more before it could know that.
#[cfg(all(feature = "server", target_os = "linux"))]
pub(crate) fn into_halves(incoming: Incoming, outgoing: Outgoing) -> Option<(Reader, Writer)> {
    incoming.buffer.is_empty().then_some((incoming.reader, outgoing.writer))
}

pub(crate) fn split(stream: Stream) -> (Incoming, Outgoing, Hangup) {
    let (reader, writer, hangup) = stream.split();
    let incoming = Incoming {
        reader,
        buffer: Buffer::default(),
        decoder: Decoder::new(),
        in_bulk: false,
        silence: None,
    };
    (
        incoming,
        Outgoing { writer, buffer: Buffer::default(), encoder: Encoder::new(), torn: false },
        hangup,
    )
}

pub(crate) enum Item {
    /// Any frame but data.
    Frame(Frame),
    /// This many bytes have been added to the parcel.
    #[cfg_attr(
        not(all(feature = "server", target_os = "linux")),
        allow(dead_code, reason = "only the server reads the count")
    )]
    Data(Channel, usize),
}

pub(crate) struct Incoming {
    reader: Reader,
    buffer: Buffer,
    decoder: Decoder,
    in_bulk: bool,
    /// It counts only while this end listens, so a slow reader here blames nobody.
    pub(crate) silence: Option<Duration>,
}

impl Incoming {
    /// The next item, or `None` at the end of the stream. Dropping the future loses nothing.
    pub(crate) async fn next(&mut self, parcel: &mut Parcel) -> Result<Option<Item>, DecodeError> {
        loop {
            let (channel, bytes) = match (self.decoder.raw_remaining(), self.buffer.is_empty()) {
                (Some((channel, remaining)), true) => {
                    self.buffer.clear();
                    let len =
                        listen(self.silence, parcel.fill(&mut self.reader, remaining)).await?;
                    self.decoder.skip_raw(len);
                    self.in_bulk |= len >= LARGE_PAYLOAD_BYTES;
                    return Ok((len > 0).then_some(Item::Data(channel, len)));
                }
                _ => match self.frame().await? {
                    Some(Frame::Stdin(bytes)) => (Channel::Stdin, bytes),
                    Some(Frame::Stdout(bytes)) => (Channel::Stdout, bytes),
                    Some(Frame::Stderr(bytes)) => (Channel::Stderr, bytes),
                    Some(Frame::Raw { len, .. }) => {
                        self.in_bulk = len as usize >= LARGE_PAYLOAD_BYTES;
                        continue;
                    }
                    other => return Ok(other.map(Item::Frame)),
                },
            };
            parcel.bytes()?.extend_from_slice(&bytes);
            return Ok(Some(Item::Data(channel, bytes.len())));
        }
    }

    /// The next frame, with its data in memory.
    pub(crate) async fn frame(&mut self) -> Result<Option<Frame>, DecodeError> {
        loop {
            if !self.buffer.is_empty()
                && let Some(frame) = self.decoder.decode(&mut self.buffer)?
            {
                return Ok(Some(frame));
            }
            if listen(self.silence, self.fill()).await? == 0 {
                let last = self.decoder.decode_eof(&mut self.buffer);
                self.buffer.clear();
                return last;
            }
        }
    }

    /// Reads to the end of the stream and keeps nothing. It fails only for silence.
    #[cfg(all(feature = "server", target_os = "linux"))]
    pub(crate) async fn discard(&mut self) -> io::Result<()> {
        loop {
            self.buffer.clear();
            match listen(self.silence, self.fill()).await {
                Err(error) if error.kind() == io::ErrorKind::TimedOut => return Err(error),
                Ok(0) | Err(_) => return Ok(()),
                Ok(_) => {}
            }
        }
    }

    async fn fill(&mut self) -> io::Result<usize> {
        let most = if self.in_bulk && self.buffer.is_empty() { HEADER_BYTES } else { u64::MAX };
        poll_fn(|cx| {
            let read = self.buffer.poll_fill(cx, &mut (&mut self.reader).take(most));
            if read.is_pending() && self.buffer.is_empty() {
                self.decoder.shrink();
            }
            read
        })
        .await
    }
}

async fn listen(
    silence: Option<Duration>,
    read: impl Future<Output = io::Result<usize>>,
) -> io::Result<usize> {
    match silence {
        Some(silence) => unless_silent(silence, read).await,
        None => read.await,
    }
}

/// A line whose send is dropped midway stays queued, so lines are never torn.
pub(crate) struct Outgoing {
    writer: Writer,
    buffer: Buffer,
    encoder: Encoder,
    /// A raw payload was broken off, and no frame can follow.
    torn: bool,
}

impl Outgoing {
    /// Adds `frame` to the next write, and says how long it is.
    pub(crate) fn queue(&mut self, frame: &Frame) -> Result<usize, EncodeError> {
        let before = self.buffer.len();
        self.encoder.encode(frame, &mut self.buffer)?;
        Ok(self.buffer.len() - before)
    }

    pub(crate) async fn send(&mut self, frame: &Frame) -> Result<(), EncodeError> {
        self.queue(frame)?;
        self.flush().await
    }

    /// Sends and empties `parcel`, unencoded if `raw`.
    pub(crate) async fn send_data(
        &mut self,
        channel: Channel,
        parcel: &mut Parcel,
        raw: bool,
    ) -> Result<(), EncodeError> {
        let len = parcel.len();
        if !raw {
            self.encoder.encode_data(channel, parcel.bytes()?, &mut self.buffer)?;
            parcel.clear();
            return self.flush().await;
        }
        self.queue(&Frame::Raw { channel, len: len as u32 })?;
        if len < LARGE_PAYLOAD_BYTES {
            self.buffer.extend_from_slice(parcel.bytes()?);
            parcel.clear();
            return self.flush().await;
        }
        self.torn = true;
        self.buffer.drain(&mut self.writer).await?;
        parcel.drain(&mut self.writer).await?;
        self.torn = false;
        Ok(())
    }

    pub(crate) async fn flush(&mut self) -> Result<(), EncodeError> {
        if self.torn {
            return Err(io::Error::from(io::ErrorKind::BrokenPipe).into());
        }
        Ok(self.buffer.drain(&mut self.writer).await?)
    }
}

//! The conversation with an agent, under every way of running a command.

use std::convert::Infallible;

use sandwire_exec_proto::extension::{Capability, Hello, Options, VERSION, WINDOW_BYTES};
use sandwire_exec_proto::{Channel, Frame, MAX_LINE_BYTES};
use sandwire_transport::{LinkError, Parcel, Printable, Reader, Stream, Writer};
use tokio::io::AsyncWriteExt;
use tokio::sync::{mpsc, watch};

use super::status::Ended;
use super::{Error, ExitStatus};
use crate::wire::{self, Incoming, Item, Outgoing, Terms};

/// The most stdin in one frame.
const PIECE_BYTES: u64 = 512 << 10;

/// The options that only add something, and that a plain agent may ignore.
pub(super) fn wanted_options(stream: &Stream) -> Options {
    let wants = [Capability::Signals, Capability::Status, Capability::Raw, Capability::Keepalive];
    let silence_ms = stream.patience().silence.map(wire::millis);
    Options { wants: wants.into_iter().collect(), silence_ms, ..Options::default() }
}

/// Whether an `error` is a plain agent's answer to a hello.
pub(super) fn refuses_hello(message: &str) -> bool {
    message.starts_with("expected first frame type")
}

pub(super) struct Stdio {
    pub(super) stdin: Option<Reader>,
    pub(super) stdout: Writer,
    pub(super) stderr: Writer,
}

impl Stdio {
    pub(super) fn discarding() -> Self {
        Self {
            stdin: None,
            stdout: Writer::new(tokio::io::sink()),
            stderr: Writer::new(tokio::io::sink()),
        }
    }
}

/// What the receiving half has learnt for the sending one.
#[derive(Clone, Copy, Default)]
struct Feedback {
    /// Once the command runs.
    terms: Option<Terms>,
    taken: u64,
}

pub(super) struct Session {
    incoming: Incoming,
    outgoing: Outgoing,
    needs: Vec<Capability>,
    /// `None` if it has asked for no extension.
    wanted: Option<Options>,
}

impl Session {
    /// Nothing is sent until the session runs. The request runs only where all `needs` are met.
    pub(super) fn open(
        stream: Stream,
        needs: Vec<Capability>,
        request: &Frame,
    ) -> Result<Self, Error> {
        let first_limit = stream.patience().first_limit();
        let (mut incoming, mut outgoing, _) = wire::split(stream);
        incoming.silence = Some(first_limit);
        if !needs.is_empty() {
            _ = outgoing.queue(&Frame::Hello(Hello {
                version: VERSION,
                capabilities: needs.iter().copied().collect(),
                ..Hello::default()
            }));
        }
        let options = match request {
            Frame::Exec(exec) => Some(&*exec.options),
            Frame::Ports(ports) => Some(&ports.options),
            Frame::Forward(place) | Frame::Listen(place) | Frame::Accept(place) => {
                Some(&place.options)
            }
            _ => None,
        };
        let wanted = options
            .filter(|it| !it.wants.0.is_empty())
            .map(|it| Options { silence_ms: it.silence_ms, ..Options::default() });
        match outgoing.queue(request) {
            Ok(..=MAX_LINE_BYTES) => Ok(Self { incoming, outgoing, needs, wanted }),
            _ => Err(Error::TooLarge),
        }
    }

    /// Lifts the limit on silence until the request has started.
    pub(super) fn wait_without_limit(&mut self) {
        self.incoming.silence = None;
    }

    /// Sends a `listen` or an `accept`, and returns the port of its `ready`.
    pub(super) async fn ready(&mut self) -> Result<u16, Error> {
        // After a failure to write, it is reading that tells why.
        _ = self.outgoing.flush().await;
        for _ in 0..2 {
            match self.incoming.frame().await.map_err(|error| Error::undecodable(error, true))? {
                Some(Frame::Hello(hello)) => check_needs(&self.needs, &hello)?,
                Some(Frame::Ready { port }) => return Ok(port),
                Some(Frame::Error { message, .. }) => return Err(Error::Refused { message }),
                Some(_) => break,
                None => return Err(LinkError::closed().into()),
            }
        }
        Err(LinkError::protocol("a frame in place of `ready`").into())
    }

    /// Runs to the terminal frame, and sends the frames of `controls` as they come. `started` is
    /// called at the first sign that the command runs.
    pub(super) async fn run(
        mut self,
        Stdio { stdin, stdout, stderr }: Stdio,
        controls: Option<mpsc::UnboundedReceiver<Frame>>,
        started: impl FnOnce(Option<u32>, Terms),
    ) -> Result<Ended, Error> {
        let (learn, feedback) = watch::channel(Feedback {
            terms: self.wanted.is_none().then(Terms::default),
            taken: 0,
        });
        let controls = controls.unwrap_or_else(|| mpsc::unbounded_channel().1);
        let receiver = Receiver {
            incoming: &mut self.incoming,
            needs: &self.needs,
            wanted: self.wanted.as_ref(),
            learn,
        };
        tokio::select! {
            Err(error) = send(&mut self.outgoing, stdin, controls, feedback) => Err(error),
            ended = receiver.run(stdout, stderr, started) => ended,
        }
    }
}

fn check_needs(needs: &[Capability], hello: &Hello) -> Result<(), Error> {
    match needs.iter().find(|&&need| hello.version != VERSION || !hello.capabilities.has(need)) {
        Some(&need) => Err(Error::Unsupported(need)),
        None => Ok(()),
    }
}

/// A failed write is no error here: the agent's last frame may still be on its way.
async fn send(
    outgoing: &mut Outgoing,
    mut stdin: Option<Reader>,
    mut controls: mpsc::UnboundedReceiver<Frame>,
    mut feedback: watch::Receiver<Feedback>,
) -> Result<Infallible, Error> {
    if stdin.is_none() {
        _ = outgoing.queue(&Frame::StdinClose);
    }
    let mut parcel = Parcel::default();
    let mut sent = 0;
    let mut healthy = outgoing.flush().await.is_ok();
    while healthy {
        let Feedback { terms, taken } = *feedback.borrow_and_update();
        let room = match (terms, &stdin) {
            // It may be a terminal, at which ssh is still asking for a password.
            (None, Some(stdin)) if stdin.descriptor().is_none() => 0,
            (Some(Terms { signals: false, .. }), _) => PIECE_BYTES,
            _ => PIECE_BYTES.min(taken.saturating_add(WINDOW_BYTES).saturating_sub(sent)),
        };
        if terms.is_some_and(|terms| !terms.raw) {
            parcel.never_splice();
        }
        let terms = terms.unwrap_or_default();
        let read = async {
            match stdin.as_mut().filter(|_| room > 0) {
                Some(stdin) => parcel.fill(stdin, room as usize).await,
                None => std::future::pending().await,
            }
        };
        let frame = tokio::select! {
            read = read => match read.map_err(|cause| Error::Local { channel: Channel::Stdin, cause })? {
                0 => {
                    stdin = None;
                    Frame::StdinClose
                }
                len => {
                    sent += len as u64;
                    healthy = outgoing.send_data(Channel::Stdin, &mut parcel, terms.raw).await.is_ok();
                    continue;
                }
            },
            Ok(()) = feedback.changed() => continue,
            Some(control) = controls.recv() => control,
            () = terms.ping_is_due() => Frame::Ping,
        };
        healthy = outgoing.send(&frame).await.is_ok();
    }
    std::future::pending().await
}

struct Receiver<'a> {
    incoming: &'a mut Incoming,
    needs: &'a [Capability],
    wanted: Option<&'a Options>,
    learn: watch::Sender<Feedback>,
}

impl Receiver<'_> {
    async fn run(
        self,
        mut stdout: Writer,
        mut stderr: Writer,
        started: impl FnOnce(Option<u32>, Terms),
    ) -> Result<Ended, Error> {
        let mut started = Some(started);
        let mut parcel = Parcel::default();
        let is_forward =
            matches!(self.needs.first(), Some(Capability::Forward | Capability::Listen));
        loop {
            let first = started.is_some();
            let item = self
                .incoming
                .next(&mut parcel)
                .await
                .map_err(|error| Error::undecodable(error, first))?;
            let item = item.ok_or_else(LinkError::closed)?;
            // Upstream's output can overtake its `started`.
            if matches!(
                item,
                Item::Data(..) | Item::Frame(Frame::Started { .. } | Frame::Exit { .. })
            ) && let Some(started) = started.take()
            {
                let (pid, terms) = match (&item, self.wanted) {
                    (Item::Frame(Frame::Started { pid, granted }), wanted) => (
                        (*pid).try_into().ok(),
                        wanted
                            .map(|wanted| Terms::new(granted, wanted.silence_ms))
                            .unwrap_or_default(),
                    ),
                    _ => (None, Terms::default()),
                };
                self.incoming.silence = terms.silence;
                self.learn.send_modify(|feedback| feedback.terms = Some(terms));
                started(pid, terms);
            }
            let local = |channel| move |cause| Error::Local { channel, cause };
            match item {
                Item::Data(Channel::Stdout, _) => {
                    parcel.drain(&mut stdout).await.map_err(local(Channel::Stdout))?
                }
                Item::Data(Channel::Stderr, _) => {
                    parcel.drain(&mut stderr).await.map_err(local(Channel::Stderr))?
                }
                Item::Data(Channel::Stdin, _) => parcel.clear(),
                Item::Frame(Frame::StdoutClose) if is_forward => _ = stdout.shutdown().await,
                Item::Frame(Frame::Credit(taken)) => {
                    self.learn.send_modify(|feedback| feedback.taken = taken)
                }
                Item::Frame(Frame::Exit { code, ending }) => {
                    return Ok(Ended {
                        status: ExitStatus::from_wire(code, ending),
                        usage: ending.usage,
                    });
                }
                Item::Frame(Frame::Hello(hello)) if first => check_needs(self.needs, &hello)?,
                Item::Frame(Frame::Error { message, start_failure }) => {
                    return Err(match (self.needs.first(), start_failure) {
                        (Some(&need), _) if first && refuses_hello(&message) => {
                            Error::Unsupported(need)
                        }
                        (_, Some(failure)) if first => Error::Start { failure, message },
                        _ => Error::reported(message, first),
                    });
                }
                Item::Frame(Frame::Started { .. } | Frame::Ping | Frame::StdoutClose) => {}
                Item::Frame(other) => {
                    tracing::debug!("ignoring a frame of type {:.64}", Printable(other.type_name()))
                }
            }
        }
    }
}

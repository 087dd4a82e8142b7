use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use sandwire_exec_proto::Frame;
use sandwire_exec_proto::extension::{Capability, Signal, Size, Usage};
use sandwire_transport::{LinkError, Reader, Writer};
use tokio::io::{AsyncWrite, DuplexStream, duplex};
use tokio::sync::{mpsc, oneshot, watch};
use tokio_util::task::AbortOnDropHandle;

use super::status::Ended;
use super::{Error, ExitStatus, Session, Stdio};

/// How much of each stream waits here, beyond what the connection holds.
const STREAM_BYTES: usize = 256 << 10;

/// A running command. Dropping it closes the connection, which ends the command.
///
/// As with local pipes, read both outputs at the same time: one that is full holds up the other.
/// An output that is dropped is discarded. If the session fails, reading gives an error rather
/// than an early end.
pub struct Child {
    /// Its standard input, which ends when this is shut down or dropped.
    pub stdin: Option<Writer>,
    /// Its standard output.
    pub stdout: Option<Reader>,
    /// Its standard error.
    pub stderr: Option<Reader>,
    id: Option<u32>,
    control: Control,
    state: State,
}

enum State {
    Running(AbortOnDropHandle<Result<Ended, Error>>),
    Ended(Ended),
    Failed,
}

/// Signals a running command and resizes its terminal. Both overtake stdin that is backed up.
#[derive(Debug, Clone)]
pub struct Control(Option<mpsc::UnboundedSender<Frame>>);

impl Control {
    /// Signals the command's process group. It fails only if the agent cannot do that.
    pub fn signal(&self, signal: Signal) -> Result<(), Error> {
        self.send(Frame::Signal(signal))
    }

    /// Resizes the command's terminal, if it has one.
    pub fn resize(&self, size: Size) -> Result<(), Error> {
        self.send(Frame::Resize(size))
    }

    fn send(&self, frame: Frame) -> Result<(), Error> {
        _ = self.0.as_ref().ok_or(Error::Unsupported(Capability::Signals))?.send(frame);
        Ok(())
    }
}

impl Child {
    /// `conclude` sees how the session has ended.
    pub(super) async fn start(
        session: Session,
        stdio: Stdio,
        conclude: impl FnOnce(&Result<Ended, Error>) + Send + 'static,
    ) -> Result<Self, Error> {
        let (announce, started) = oneshot::channel();
        let (control, controls) = mpsc::unbounded_channel();
        let session = AbortOnDropHandle::new(tokio::spawn(async move {
            let ended = session
                .run(stdio, Some(controls), |id, terms| _ = announce.send((id, terms)))
                .await;
            conclude(&ended);
            ended
        }));
        let mut child = Self {
            stdin: None,
            stdout: None,
            stderr: None,
            id: None,
            control: Control(None),
            state: State::Running(session),
        };
        match started.await {
            Ok((id, terms)) => {
                Ok(Self { id, control: Control(terms.signals.then_some(control)), ..child })
            }
            Err(_) => Err(child.wait().await.err().unwrap_or(LinkError::closed().into())),
        }
    }

    pub(super) async fn with_streams(session: Session) -> Result<Self, Error> {
        let [stdin, stdout, stderr] = [(); 3].map(|()| duplex(STREAM_BYTES));
        let stdio = Stdio {
            stdin: Some(Reader::new(stdin.1)),
            stdout: Writer::new(Optional(stdout.1)),
            stderr: Writer::new(Optional(stderr.1)),
        };
        let (conclude, concluded) = watch::channel(None);
        let conclude = move |ended: &Result<_, Error>| {
            _ = conclude.send(Some(ended.as_ref().map(drop).map_err(ToString::to_string)))
        };
        let child = Self::start(session, stdio, conclude).await?;
        let output = |stream| Some(Reader::new(stream).with_epilogue(verdict(concluded.clone())));
        Ok(Self {
            stdin: Some(Writer::new(stdin.0)),
            stdout: output(stdout.0),
            stderr: output(stderr.0),
            ..child
        })
    }

    /// A handle for signals and resizes, which can be used while the command is awaited.
    pub fn control(&self) -> Control {
        self.control.clone()
    }

    /// Its process id in the sandbox, if the agent gave it.
    pub fn id(&self) -> Option<u32> {
        self.id
    }

    /// Drops the streams that were not taken, and waits for the command's end. Dropping the future
    /// leaves the command running, and it can be awaited again.
    pub async fn wait(&mut self) -> Result<ExitStatus, Error> {
        self.stdin = None;
        self.stdout = None;
        self.stderr = None;
        let ended = match &mut self.state {
            State::Running(session) => session.await,
            State::Ended(ended) => return Ok(ended.status),
            State::Failed => return Err(LinkError::closed().into()),
        };
        let ended = ended.unwrap_or_else(|task| Err(LinkError::from(io::Error::from(task)).into()));
        self.state = ended.as_ref().map_or(State::Failed, |ended| State::Ended(*ended));
        Ok(ended?.status)
    }

    /// What it used, once [`wait`](Self::wait) has returned its status. A plain agent does not say.
    pub fn usage(&self) -> Option<Usage> {
        match &self.state {
            State::Ended(ended) => ended.usage,
            _ => None,
        }
    }
}

impl std::fmt::Debug for Child {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Child").field("id", &self.id).finish_non_exhaustive()
    }
}

async fn verdict(mut concluded: watch::Receiver<Option<Result<(), String>>>) -> io::Result<()> {
    match concluded.wait_for(Option::is_some).await.as_deref() {
        Ok(Some(verdict)) => verdict.clone().map_err(io::Error::other),
        _ => Err(io::Error::other("the command's `Child` was dropped")),
    }
}

/// An output that its reader may drop.
struct Optional(DuplexStream);

impl AsyncWrite for Optional {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(cx, bytes).map(|written| written.or(Ok(bytes.len())))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use sandwire_transport::{Reader, Writer};
use tokio::io::{AsyncWrite, DuplexStream, duplex};
use tokio::sync::{oneshot, watch};
use tokio_util::task::AbortOnDropHandle;

use super::{Error, ExitStatus, Session};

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
    session: AbortOnDropHandle<Result<ExitStatus, Error>>,
}

impl Child {
    pub(super) async fn start(session: Session) -> Result<Self, Error> {
        let [stdin, stdout, stderr] = [(); 3].map(|()| duplex(STREAM_BYTES));
        let (announce, started) = oneshot::channel();
        let (conclude, concluded) = watch::channel(None);
        let session = tokio::spawn(async move {
            let (stdout, stderr) = (Optional(stdout.1), Optional(stderr.1));
            let ended =
                session.run(Some(stdin.1), stdout, stderr, |id| _ = announce.send(id)).await;
            conclude.send_replace(Some(ended.as_ref().map(drop).map_err(ToString::to_string)));
            ended
        });
        let output = |stream| Reader::new(stream).with_epilogue(verdict(concluded.clone()));
        let mut child = Self {
            stdin: Some(Writer::new(stdin.0)),
            stdout: Some(output(stdout.0)),
            stderr: Some(output(stderr.0)),
            id: None,
            session: AbortOnDropHandle::new(session),
        };
        match started.await {
            Ok(id) => {
                child.id = id;
                Ok(child)
            }
            Err(_) => Err(child.wait().await.err().unwrap_or(Error::Lost(None))),
        }
    }

    /// Its process id in the sandbox, if the agent gave it.
    pub fn id(&self) -> Option<u32> {
        self.id
    }

    /// Drops the streams that were not taken, and waits for the command's end.
    pub async fn wait(self) -> Result<ExitStatus, Error> {
        drop((self.stdin, self.stdout, self.stderr));
        self.session.await.unwrap_or_else(|ended| Err(Error::Lost(Some(ended.into()))))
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

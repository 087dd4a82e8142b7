use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use sandwire_exec_proto::{Exec, Frame};
use sandwire_transport::Stream;
use tokio::io::{AsyncRead, AsyncWrite};

use super::{Child, Error, ExitStatus, Session};

/// A command to run through an agent. No shell sees it.
///
/// Each way of running it takes a connection of its own. Dropping the future, or the [`Child`],
/// closes that connection, and the agent then kills the command's process group.
#[derive(Debug, Clone)]
pub struct Command {
    exec: Exec,
    output_limit: usize,
}

/// All that a command wrote, and how it ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Output {
    /// How it ended.
    pub status: ExitStatus,
    /// Its standard output.
    pub stdout: Vec<u8>,
    /// Its standard error.
    pub stderr: Vec<u8>,
}

impl Command {
    /// Runs `program`, which the agent looks up in its own `PATH` unless it has a `/`.
    pub fn new(program: impl Into<String>) -> Self {
        Self {
            exec: Exec { argv: vec![program.into()], ..Exec::default() },
            output_limit: 64 << 20,
        }
    }

    /// Adds an argument.
    pub fn arg(&mut self, argument: impl Into<String>) -> &mut Self {
        self.args([argument])
    }

    /// Adds arguments.
    pub fn args(&mut self, arguments: impl IntoIterator<Item = impl Into<String>>) -> &mut Self {
        self.exec.argv.extend(arguments.into_iter().map(Into::into));
        self
    }

    /// Sets a variable, on top of the agent's own environment.
    pub fn env(&mut self, name: impl Into<String>, value: impl Into<String>) -> &mut Self {
        self.envs([(name, value)])
    }

    /// Sets several variables.
    pub fn envs(
        &mut self,
        variables: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> &mut Self {
        self.exec
            .env
            .extend(variables.into_iter().map(|(name, value)| (name.into(), value.into())));
        self
    }

    /// The most bytes that [`output`](Self::output) collects of each stream. The default is 64 MiB.
    pub fn output_limit(&mut self, bytes: usize) -> &mut Self {
        self.output_limit = bytes;
        self
    }

    /// Runs the command with an empty stdin, and collects its output.
    pub async fn output(&self, stream: Stream) -> Result<Output, Error> {
        let limit = self.output_limit;
        let [mut stdout, mut stderr] = [(); 2].map(|()| Collector { bytes: Vec::new(), limit });
        match self
            .open(stream)?
            .run(None::<tokio::io::Empty>, &mut stdout, &mut stderr, |_| {})
            .await
        {
            Ok(status) => Ok(Output { status, stdout: stdout.bytes, stderr: stderr.bytes }),
            Err(Error::Local { channel, .. }) => Err(Error::OutputLimit { channel, limit }),
            Err(error) => Err(error),
        }
    }

    /// Runs the command between the given streams. It returns when the command has ended and all its
    /// output is written, without waiting for the end of `stdin`. This is the fastest way.
    pub async fn run(
        &self,
        stream: Stream,
        stdin: impl AsyncRead + Unpin,
        stdout: impl AsyncWrite + Unpin,
        stderr: impl AsyncWrite + Unpin,
    ) -> Result<ExitStatus, Error> {
        self.open(stream)?.run(Some(stdin), stdout, stderr, |_| {}).await
    }

    /// Starts the command, and returns its streams once it runs.
    pub async fn spawn(&self, stream: Stream) -> Result<Child, Error> {
        Child::start(self.open(stream)?).await
    }

    fn open(&self, stream: Stream) -> Result<Session, Error> {
        Session::open(stream, Frame::Exec(self.exec.clone()))
    }
}

/// Fails rather than grow past its limit.
struct Collector {
    bytes: Vec<u8>,
    limit: usize,
}

impl AsyncWrite for Collector {
    fn poll_write(
        mut self: Pin<&mut Self>,
        _: &mut Context,
        more: &[u8],
    ) -> Poll<io::Result<usize>> {
        if more.len() > self.limit - self.bytes.len() {
            return Poll::Ready(Err(io::ErrorKind::QuotaExceeded.into()));
        }
        self.bytes.extend_from_slice(more);
        Poll::Ready(Ok(more.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

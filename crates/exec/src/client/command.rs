use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use sandwire_exec_proto::extension::{Binary, Capability, Options, Size, Usage};
use sandwire_exec_proto::{Exec, Frame};
use sandwire_transport::{Reader, Stream, Writer};
use tokio::io::AsyncWrite;

use super::session::{Session, Stdio, wanted_options};
use super::status::Ended;
use super::{Child, Error, ExitStatus, PartialOutput};

/// A command to run through an agent. No shell sees it.
///
/// A directory, a user, a timeout, limits, a terminal, a `PATH` to search, and text that is not UTF-8 need sandwire's agent.
/// Against any other, nothing runs.
///
/// Each way of running it takes a connection of its own. Dropping the future, or the [`Child`],
/// closes that connection, and the agent then ends the command and its descendants.
#[derive(Debug, Clone)]
pub struct Command {
    argv: Vec<OsString>,
    env: BTreeMap<OsString, OsString>,
    options: Options,
    input: Option<Bytes>,
    plain: bool,
    needs_usage: bool,
    output_limit: usize,
}

/// All that a command wrote, and how it ended.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Output {
    /// How it ended.
    pub status: ExitStatus,
    /// Its standard output.
    pub stdout: Vec<u8>,
    /// Its standard error.
    pub stderr: Vec<u8>,
    /// What it used. A plain agent does not say.
    pub usage: Option<Usage>,
}

fn binary(text: &OsStr) -> Binary {
    Binary(text.as_bytes().to_vec().into())
}

impl Command {
    /// Runs `program`, which is looked up in `PATH` unless it has a `/`. That is the agent's `PATH`,
    /// unless the command is [given](Self::env) one and is not [plain](Self::plain).
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        Self {
            argv: vec![program.as_ref().into()],
            env: BTreeMap::new(),
            options: Options::default(),
            input: None,
            plain: false,
            needs_usage: false,
            output_limit: 64 << 20,
        }
    }

    /// Adds an argument.
    pub fn arg(&mut self, argument: impl AsRef<OsStr>) -> &mut Self {
        self.args([argument])
    }

    /// Adds arguments.
    pub fn args(&mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> &mut Self {
        self.argv.extend(arguments.into_iter().map(|argument| argument.as_ref().into()));
        self
    }

    /// Sets a variable, on top of the agent's own environment.
    pub fn env(&mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> &mut Self {
        self.envs([(name, value)])
    }

    /// Sets several variables.
    pub fn envs(
        &mut self,
        variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
    ) -> &mut Self {
        self.env.extend(
            variables
                .into_iter()
                .map(|(name, value)| (name.as_ref().into(), value.as_ref().into())),
        );
        self
    }

    /// Runs it in `directory`.
    pub fn cwd(&mut self, directory: impl AsRef<Path>) -> &mut Self {
        self.options.cwd = Some(binary(directory.as_ref().as_os_str()));
        self
    }

    /// Runs it as `USER[:GROUP]`, by name or number, with that user's groups and home.
    pub fn user(&mut self, user: impl Into<String>) -> &mut Self {
        self.options.user = Some(user.into());
        self
    }

    /// Runs it as `user` unless it has been given a [user](Self::user) of its own.
    pub fn default_user(&mut self, user: impl Into<String>) -> &mut Self {
        self.options.user.get_or_insert_with(|| user.into());
        self
    }

    /// Has the agent end it, and its descendants, after this long.
    pub fn timeout(&mut self, timeout: Duration) -> &mut Self {
        self.options.timeout_ms = Some(timeout.as_millis().try_into().unwrap_or(u64::MAX));
        self
    }

    /// Has the kernel kill it and its descendants when they use more than this together. Where the
    /// kernel cannot, nothing runs.
    pub fn memory_limit(&mut self, bytes: u64) -> &mut Self {
        self.options.memory_bytes = Some(bytes);
        self
    }

    /// Lets it have at most this many processes and threads. Where the kernel cannot see to that,
    /// nothing runs.
    pub fn pids_limit(&mut self, count: u32) -> &mut Self {
        self.options.pids = Some(count);
        self
    }

    /// Runs it only if the agent will say what it [used](Output::usage).
    pub fn require_usage(&mut self) -> &mut Self {
        self.needs_usage = true;
        self
    }

    /// Runs it on a terminal of this size. All its output is then stdout.
    pub fn tty(&mut self, size: Size) -> &mut Self {
        self.options.tty = Some(size);
        self
    }

    /// Gives it these bytes as its stdin in [`output`](Self::output), where that is otherwise empty.
    pub fn input(&mut self, input: impl Into<Bytes>) -> &mut Self {
        self.input = Some(input.into());
        self
    }

    /// Asks the agent for no extension. A command that needs one then fails.
    pub fn plain(&mut self) -> &mut Self {
        self.plain = true;
        self
    }

    /// The most bytes that [`output`](Self::output) collects of each stream. The default is 64 MiB.
    pub fn output_limit(&mut self, bytes: usize) -> &mut Self {
        self.output_limit = bytes;
        self
    }

    /// Runs the command, and collects its output. An error keeps [what came](Error::partial_output).
    pub async fn output(&self, stream: Stream) -> Result<Output, Error> {
        let limit = self.output_limit;
        let [stdout, stderr] = [(); 2].map(|()| Collector::new(limit));
        let stdio = Stdio {
            stdin: self.input.clone().map(|input| Reader::new(io::Cursor::new(input))),
            stdout: Writer::new(stdout.clone()),
            stderr: Writer::new(stderr.clone()),
        };
        let ended = self.open(stream)?.run(stdio, None, |_, _| {}).await;
        let output = PartialOutput::new(stdout.take(), stderr.take());
        match ended {
            Ok(Ended { status, usage }) => {
                Ok(Output { status, stdout: output.stdout, stderr: output.stderr, usage })
            }
            Err(Error::Local { channel, .. }) => Err(Error::OutputLimit { channel, limit, output }),
            Err(error) if output == PartialOutput::default() => Err(error),
            Err(cause) => Err(Error::Partial { cause: cause.into(), output }),
        }
    }

    /// Runs the command between the given streams. It returns when the command has ended and all its
    /// output is written, without waiting for the end of `stdin`. Between descriptors, bulk data is
    /// never copied.
    pub async fn run(
        &self,
        stream: Stream,
        stdin: Reader,
        stdout: Writer,
        stderr: Writer,
    ) -> Result<ExitStatus, Error> {
        let stdio = Stdio { stdin: Some(stdin), stdout, stderr };
        Ok(self.open(stream)?.run(stdio, None, |_, _| {}).await?.status)
    }

    /// Starts the command, and returns its streams once it runs.
    pub async fn spawn(&self, stream: Stream) -> Result<Child, Error> {
        Child::with_streams(self.open(stream)?).await
    }

    /// Starts the command between the given streams, and returns once it runs.
    pub async fn spawn_on(
        &self,
        stream: Stream,
        stdin: Reader,
        stdout: Writer,
        stderr: Writer,
    ) -> Result<Child, Error> {
        Child::start(self.open(stream)?, Stdio { stdin: Some(stdin), stdout, stderr }, |_| {}).await
    }

    fn open(&self, stream: Stream) -> Result<Session, Error> {
        let Options { wants, silence_ms, .. } =
            if self.plain { Options::default() } else { wanted_options(&stream) };
        let mut exec = Exec {
            options: Box::new(Options { wants, silence_ms, ..self.options.clone() }),
            ..Exec::default()
        };
        match self.argv.iter().map(|word| word.to_str().map(String::from)).collect() {
            Some(argv) => exec.argv = argv,
            None => exec.options.argv = self.argv.iter().map(|word| binary(word)).collect(),
        }
        for (name, value) in &self.env {
            match name.to_str().zip(value.to_str()) {
                Some((name, value)) => _ = exec.env.insert(name.into(), value.into()),
                None => exec.options.env.push((binary(name), binary(value))),
            }
        }
        if !self.plain {
            exec.options.wants.0.push(Capability::Usage.to_string());
            let is_looked_up = !self.argv[0].as_bytes().contains(&b'/');
            exec.options.search_env_path =
                is_looked_up && self.env.contains_key(OsStr::new("PATH"));
        }
        let options = &exec.options;
        let needs = [
            (Capability::User, options.user.is_some()),
            (Capability::Cwd, options.cwd.is_some()),
            (Capability::Timeout, options.timeout_ms.is_some()),
            (Capability::Limits, options.memory_bytes.is_some() || options.pids.is_some()),
            (Capability::Path, options.search_env_path),
            (Capability::Usage, self.needs_usage),
            (Capability::Tty, options.tty.is_some()),
            (Capability::Bytes, !options.argv.is_empty() || !options.env.is_empty()),
        ];
        let needs: Vec<_> = needs
            .into_iter()
            .filter_map(|(capability, needed)| needed.then_some(capability))
            .collect();
        if let Some(&need) = needs.first().filter(|_| self.plain) {
            return Err(Error::Unsupported(need));
        }
        let mut session = Session::open(stream, needs, &Frame::Exec(exec))?;
        if self.plain {
            session.wait_without_limit();
        }
        Ok(session)
    }
}

/// Fails rather than grow past its limit.
#[derive(Clone)]
pub(super) struct Collector {
    bytes: Arc<Mutex<Vec<u8>>>,
    limit: usize,
}

impl Collector {
    pub(super) fn new(limit: usize) -> Self {
        Self { bytes: Arc::default(), limit }
    }

    pub(super) fn take(&self) -> Vec<u8> {
        std::mem::take(&mut self.bytes.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl AsyncWrite for Collector {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context, more: &[u8]) -> Poll<io::Result<usize>> {
        let mut bytes = self.bytes.lock().unwrap_or_else(PoisonError::into_inner);
        let room = self.limit - bytes.len();
        if more.len() > room {
            bytes.extend_from_slice(&more[..room]);
            return Poll::Ready(Err(io::ErrorKind::QuotaExceeded.into()));
        }
        bytes.extend_from_slice(more);
        Poll::Ready(Ok(more.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

//! One run of an adapter program.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use rustix::process::Pid;
use sandwire_transport::{Buffer, KillGroupOnDrop, Reader, Writer};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use crate::Error;
use crate::proto::{self, Lines, MAX_LINE_BYTES, Message, Request};

/// How much of its stderr is read, and how much of that is kept.
const STDERR_BYTES: (u64, usize) = (64 << 10, 1024);

/// Its process group is killed when this is dropped, unless it has ended well.
pub(crate) struct Invocation {
    group: KillGroupOnDrop,
    stdout: Reader,
    buffer: Buffer,
    lines: Lines,
    /// Its status and the time of its exit; `None` if the host program has reaped it.
    exited: Shared<BoxFuture<'static, Option<(ExitStatus, Instant)>>>,
    stderr: AbortOnDropHandle<String>,
    _stdin: AbortOnDropHandle<()>,
    began: Instant,
    timeout: Duration,
    pipe_wait: Duration,
}

impl Invocation {
    pub(crate) fn start(
        mut command: Command,
        request: &Request,
        timeout: Duration,
        pipe_wait: Duration,
    ) -> Result<Self, Error> {
        let line = request.to_line().map_err(Error::Request)?;
        let stdin = io::pipe()?;
        let stdout = io::pipe()?;
        let stderr = io::pipe()?;
        let mut input = Writer::pipe(stdin.1.into())?;
        let output = Reader::pipe(stdout.0.into())?;
        let mut stderr_reader = Reader::pipe(stderr.0.into())?;
        command.arg(request.operation().to_string()).process_group(0);
        let mut child =
            command.stdin(Stdio::from(stdin.0)).stdout(stdout.1).stderr(stderr.1).spawn()?;
        let group = Pid::from_child(&child);
        let (report, exited) = tokio::sync::oneshot::channel();
        // A thread rather than a SIGCHLD handler, which belongs to the host program.
        let waiter = std::thread::Builder::new().spawn(move || {
            if let Ok(status) = child.wait() {
                _ = report.send((status, Instant::now()));
            }
        });
        let token = request.claim_token().to_owned();
        let read_stderr = async move {
            let mut kept = Vec::new();
            _ = (&mut stderr_reader).take(STDERR_BYTES.0).read_to_end(&mut kept).await;
            _ = tokio::io::copy(&mut stderr_reader, &mut tokio::io::sink()).await;
            String::from_utf8_lossy(&kept)
                .replace(&token, "<token>")
                .trim()
                .chars()
                .take(STDERR_BYTES.1)
                .collect()
        };
        let invocation = Self {
            group: KillGroupOnDrop::new(group),
            stdout: output,
            buffer: Buffer::default(),
            lines: Lines::new(MAX_LINE_BYTES),
            exited: exited.map(Result::ok).boxed().shared(),
            stderr: AbortOnDropHandle::new(tokio::spawn(read_stderr)),
            _stdin: AbortOnDropHandle::new(tokio::spawn(async move {
                _ = input.write_all(&line).await
            })),
            began: Instant::now(),
            timeout,
            pipe_wait,
        };
        // Only now, so that a failure drops the invocation and kills the group.
        waiter.map_err(Error::Io)?;
        Ok(invocation)
    }

    /// The next message, or `None` once it has exited with 0. Dropping the future loses nothing.
    pub(crate) async fn next(&mut self) -> Result<Option<Message>, Error> {
        if !self.group.is_armed() {
            return Ok(None);
        }
        let timeout = self.timeout;
        let left = self.timeout.saturating_sub(self.began.elapsed());
        let exited = self.exited.clone();
        let pipe_wait = self.pipe_wait;
        let held = async move {
            tokio::time::sleep_until(
                exited.await.map_or_else(Instant::now, |(_, at)| at) + pipe_wait,
            )
            .await
        };
        tokio::select! {
            biased;
            // A flood of valid lines must not outlast it.
            () = std::future::ready(()), if left.is_zero() => Err(Error::TimedOut(timeout)),
            next = self.read() => next,
            () = tokio::time::sleep(left) => Err(Error::TimedOut(timeout)),
            () = held => Err(Error::HeldPipe),
        }
    }

    async fn read(&mut self) -> Result<Option<Message>, Error> {
        loop {
            let mut line = self.lines.split(&mut self.buffer).map_err(proto::Error::from)?;
            if line.is_none() && self.buffer.fill(&mut self.stdout).await? > 0 {
                continue;
            }
            if line.is_none() {
                line = self.lines.split_last(&mut self.buffer).map_err(proto::Error::from)?;
            }
            match line {
                Some(line) => return Ok(Some(Message::parse(&line)?)),
                None => break,
            }
        }
        let (status, _) = self
            .exited
            .clone()
            .await
            .ok_or_else(|| io::Error::other("its exit status was lost"))?;
        let stderr = (&mut self.stderr).await.unwrap_or_default();
        if status.success() {
            self.group.disarm();
            return Ok(None);
        }
        self.kill();
        Err(Error::Failed { status, stderr })
    }

    pub(crate) fn kill(&mut self) {
        self.group.kill();
    }
}

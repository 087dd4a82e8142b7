//! Starting commands.

use std::path::{Path, PathBuf};
use std::time::Duration;

use bytes::Bytes;
use sandwire_connect::PartialOutput;
use sandwire_session_proto::follow::{Channel, Extent, Input, Launch, Stdio, Subject, Viewer};
use sandwire_session_proto::jobs::{JobLimits, Usage};
use sandwire_session_proto::stream::{End, Job, Size, Source, StartParams};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::outbox::Outbox;
use super::{Client, Error, Follower, Piece};
use crate::LineEnds;

/// The same for every run under one key, so that a repeat gives the job no input twice.
const STARTER: &str = "starter";

/// Shell text to run in a session. Unless told otherwise it has pipes, and its stdin is empty.
#[derive(Debug, Clone)]
pub struct Command {
    launch: Launch,
    cwd: Option<PathBuf>,
    workspace: Option<PathBuf>,
    input: Bytes,
    after_input: Option<AfterInput>,
    viewer: Option<Viewer>,
    output_limit: usize,
    stop: CancellationToken,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum AfterInput {
    End,
    StayOpen,
}

/// All that a command printed, and how it ended.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Output {
    /// The job's id.
    pub job_id: String,
    /// How it ended.
    pub end: End,
    /// What it has used, unless it did not run or the daemon is too old to tell.
    pub usage: Option<Usage>,
    /// Its stdout. For a command on a terminal, both its outputs, with `\n` line ends.
    pub stdout: Vec<u8>,
    /// Its stderr.
    pub stderr: Vec<u8>,
    /// What its user should know, such as that it has got a new shell.
    pub notices: Vec<String>,
}

impl Command {
    /// Any shell text, of any length and any number of lines.
    pub fn new(text: impl Into<String>) -> Self {
        let job = StartParams { command: text.into(), ..StartParams::default() };
        Self {
            launch: Launch { job, ..Launch::default() },
            cwd: None,
            workspace: None,
            input: Bytes::new(),
            after_input: None,
            viewer: None,
            output_limit: 64 << 20,
            stop: CancellationToken::new(),
        }
    }

    /// Runs at most once in its session under this key, whatever crashes. A repeat finds the first run.
    pub fn key(&mut self, key: impl Into<String>) -> &mut Self {
        self.launch.job.key = key.into();
        self.launch.job.durable = true;
        self
    }

    /// Runs in a new shell, beside whatever else the session runs. That shell has the session's
    /// directory and exported variables. The job's stdin stays open for [`Client::stdin`].
    pub fn background(&mut self) -> &mut Self {
        self.launch.job.background = true;
        self
    }

    /// Waits for its turn if the session is busy, where it would be refused.
    pub fn queue(&mut self) -> &mut Self {
        self.launch.queue = true;
        self
    }

    /// Runs in a new shell if the session is busy, where it would be refused. That shell has the
    /// session's directory and exported variables, and what the command changes there is not kept.
    pub fn beside_if_busy(&mut self) -> &mut Self {
        self.launch.beside = true;
        self
    }

    /// Says whether it has pipes or a terminal.
    pub fn stdio(&mut self, stdio: Stdio) -> &mut Self {
        self.launch.stdio = stdio;
        self
    }

    /// Gives it a terminal of `size`, whose output you show on a real one. That terminal then
    /// answers the command's queries.
    pub fn show_on_terminal(&mut self, size: Option<Size>) -> &mut Self {
        self.viewer = Some(Viewer { size, ..Default::default() });
        self.stdio(Stdio::Terminal)
    }

    /// Gives it these bytes as its stdin, which then ends unless it is [kept open](Self::open_stdin).
    pub fn input(&mut self, input: impl Into<Bytes>) -> &mut Self {
        self.input = input.into();
        self.after_input.get_or_insert(AfterInput::End);
        self
    }

    /// Keeps its stdin open, for [`Follower::stdin`] and [`Client::stdin`].
    pub fn open_stdin(&mut self) -> &mut Self {
        self.after_input = Some(AfterInput::StayOpen);
        self
    }

    /// Has the shell change to `directory` first, where it stays. `~` is the user's home, and a
    /// relative path begins at the [workspace](Self::workspace).
    pub fn cwd(&mut self, directory: impl AsRef<Path>) -> &mut Self {
        self.cwd = Some(directory.as_ref().into());
        self
    }

    /// Has the shell export a variable first. It keeps that.
    pub fn env(&mut self, name: impl Into<String>, value: impl Into<String>) -> &mut Self {
        self.envs([(name, value)])
    }

    /// Has the shell export several variables.
    pub fn envs(
        &mut self,
        variables: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> &mut Self {
        let variables = variables.into_iter().map(|(name, value)| (name.into(), value.into()));
        self.launch.job.env.extend(variables);
        self
    }

    /// Has the guardian end it this long after the start is asked for, whether or not a client is
    /// there. It never begins later than that.
    pub fn timeout(&mut self, timeout: Duration) -> &mut Self {
        self.launch.job.timeout_ms = Some(timeout.as_millis().try_into().unwrap_or(u64::MAX));
        self
    }

    /// Has the kernel kill a [background](Self::background) job when its processes together use more
    /// memory than this. Where that cannot be enforced, nothing runs.
    pub fn memory_limit(&mut self, bytes: u64) -> &mut Self {
        self.launch.job.limits.memory_bytes = Some(bytes);
        self
    }

    /// Lets a [background](Self::background) job have this many processes and threads at once, its
    /// shell included. Where that cannot be enforced, nothing runs.
    pub fn pids_limit(&mut self, count: u32) -> &mut Self {
        self.launch.job.limits.pids = Some(count);
        self
    }

    /// Where the session begins if this command creates it. `~` is the user's home, and the default.
    pub fn workspace(&mut self, directory: impl AsRef<Path>) -> &mut Self {
        self.workspace = Some(directory.as_ref().into());
        self
    }

    /// Has [`Client::output`] [stop](Client::stop) the job when `token` is cancelled, and return what
    /// it has printed by then. Dropping that future would leave the job running.
    pub fn stop_on(&mut self, token: CancellationToken) -> &mut Self {
        self.stop = token;
        self
    }

    /// The most bytes that [`Client::output`] collects. The default is 64 MiB.
    pub fn output_limit(&mut self, bytes: usize) -> &mut Self {
        self.output_limit = bytes;
        self
    }

    /// If it has input, a copy that names the same job each time that it is started.
    pub(super) fn repeatable_for_input(&self) -> Option<Self> {
        self.after_input?;
        let mut command = self.clone();
        if command.launch.job.key.is_empty() {
            command.launch.job.key = crate::random_name();
        }
        Some(command)
    }
}

impl Client {
    /// Starts `command` in `session`, which is created if need be, and returns the job with a
    /// reader of its output. The job runs on if that is dropped, but gets no more of its input.
    pub async fn start(&self, session: &str, command: &Command) -> Result<(Job, Follower), Error> {
        let mut follower = self.launch(session, command, Extent::All).await?;
        let job = follower.open().await?;
        Ok((job, follower))
    }

    /// A follower that starts `command` when it is opened.
    pub(super) async fn launch(
        &self,
        session: &str,
        command: &Command,
        extent: Extent,
    ) -> Result<Follower, Error> {
        let text = |path: &Path| path.to_str().map(String::from).ok_or(Error::NotUtf8(path.into()));
        let mut launch = command.launch.clone();
        launch.job.cwd = command.cwd.as_deref().map(text).transpose()?;
        launch.job.workspace_root = command.workspace.as_deref().map(text).transpose()?;
        launch.job.thread_id = session.into();
        if launch.job.key.is_empty() {
            launch.job.key = crate::random_name();
        }
        if launch.job.limits != JobLimits::default() {
            self.require_limits(session).await?;
        }
        let mut follower = self.follower(session, Subject::Start(launch.into()), extent);
        follower.params.viewer = command.viewer;
        if let Some(after_input) = command.after_input {
            let mut outbox = Outbox::default();
            outbox.push(command.input.clone());
            outbox.is_ending = after_input == AfterInput::End;
            follower.params.input = Some(Input { writer: STARTER.into(), ..Input::default() });
            follower.outbox = Some(watch::Sender::new(outbox));
        }
        Ok(follower)
    }

    /// Starts `command` as [`start`](Self::start) does, but reads none of its output, so that
    /// nothing holds it back. It returns once the job has taken its [input](Command::input), with
    /// the job's notices so far.
    pub async fn spawn(
        &self,
        session: &str,
        command: &Command,
    ) -> Result<(Job, Vec<String>), Error> {
        let mut follower = self.launch(session, command, Extent::Nothing).await?;
        if let Some(outbox) = &follower.outbox {
            outbox.send_modify(|outbox| outbox.is_leaving = !outbox.is_ending);
        }
        let job = follower.open().await?;
        let mut notices = Vec::new();
        while let Some(piece) = follower.next().await.map_err(|cause| cause.of_job(&job))? {
            if let Piece::Notice(notice) = piece {
                notices.push(notice);
            }
        }
        Ok((job, notices))
    }

    /// Runs `command` in `session`, and collects its output.
    pub async fn output(&self, session: &str, command: &Command) -> Result<Output, Error> {
        let (job, follower) = self.start(session, command).await?;
        let mut collected = std::pin::pin!(follower.collect(&job.id, command.output_limit));
        let stopped = async {
            command.stop.cancelled().await;
            self.stop(session, &job.id).await
        };
        tokio::select! {
            biased;
            output = &mut collected => output,
            stopped = stopped => {
                stopped.map_err(|cause| cause.of_job(&job))?;
                collected.await
            }
        }
    }

    /// Waits for the end of the job with this id, and collects up to `limit` bytes of its output,
    /// from its start. Dropping the future leaves the job alone.
    pub async fn output_of(&self, session: &str, job: &str, limit: usize) -> Result<Output, Error> {
        self.follow(session, Source::Job { id: Some(job.into()) }, 0).collect(job, limit).await
    }
}

impl Follower {
    async fn collect(mut self, job_id: &str, limit: usize) -> Result<Output, Error> {
        let mut output = Output {
            job_id: job_id.into(),
            end: End::Lost,
            usage: None,
            stdout: Vec::new(),
            stderr: Vec::new(),
            notices: Vec::new(),
        };
        let mut line_ends = LineEnds::default();
        let mut collected = 0;
        let partial = |output: Output| PartialOutput::new(output.stdout, output.stderr);
        loop {
            let piece = match self.next().await {
                Ok(Some(piece)) => piece,
                Ok(None) => break,
                Err(cause) => {
                    let output = partial(output);
                    return Err(Error::JobStillRunning {
                        id: job_id.into(),
                        cause: cause.into(),
                        output,
                    });
                }
            };
            collected += match &piece {
                Piece::Output(_, data) => data.len(),
                Piece::Notice(notice) => size_of::<String>() + notice.len(),
                Piece::Gone(_) | Piece::Truncated | Piece::Detach => 0,
            };
            let is_whole = !matches!(piece, Piece::Gone(_) | Piece::Truncated);
            if !is_whole || collected > limit {
                return Err(Error::Incomplete { id: job_id.into(), output: partial(output) });
            }
            match piece {
                Piece::Gone(_) | Piece::Truncated => {}
                Piece::Output(Channel::Stdout, data) => output.stdout.extend_from_slice(&data),
                Piece::Output(Channel::Stderr, data) => output.stderr.extend_from_slice(&data),
                Piece::Output(Channel::Terminal, data) => {
                    output.stdout.extend(line_ends.convert(&data));
                }
                Piece::Notice(notice) => output.notices.push(notice),
                Piece::Detach => {}
            }
        }
        output.stdout.extend(line_ends.finish());
        output.end = self.end().unwrap_or(End::Lost);
        output.usage = self.usage();
        Ok(output)
    }
}

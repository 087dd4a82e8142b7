//! One interactive shell, and how it is driven.
//!
//! The shell does not read its commands from a terminal. Its own stdin and stderr are a socket, on
//! which it gets [lines](lines) of ours and answers with [messages](message). Each line has it
//! source a command from a file in memory, with that command's stdio on pipes or the terminal. So a
//! command's text arrives unchanged, nothing that is typed runs by itself, and no output can pass
//! for a status.
//!
//! ```text
//! start ─▶ settle ─▶ run or prompt ─▶ begun ─▶ finished ─▶ settle ─▶ …
//! ```

mod lines;
mod memory_file;
mod message;
mod startup;

use std::collections::BTreeMap;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use bytes::BytesMut;
use sandwire_process::{Child, Command, Leader, Signal, SpawnError, Usage, tree};
use sandwire_transport::thread;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::time::timeout;

pub(crate) use self::lines::StdioPaths;
use self::lines::{Dialect, Lines};
use self::memory_file::MemoryFile;
pub(crate) use self::memory_file::shared_path;
use self::message::Message;
pub(crate) use self::message::Status;
use self::startup::SetupParts;
pub(crate) use self::startup::{Inheritance, StartupFiles};
use super::terminal::Terminal;

/// How long start-up files may take. conda on a cold disk needs a third of this.
pub(crate) const STARTUP_WAIT: Duration = Duration::from_secs(30);

/// How long the shell may take over a step of ours, on a machine that is very busy.
const STEP_WAIT: Duration = Duration::from_secs(10);

/// How long a shell may take to begin before it is asked whether it has lost our line.
const DOUBT: Duration = Duration::from_millis(200);

static HAS_BASH: LazyLock<bool> = LazyLock::new(|| Command::new(["bash"]).locate().is_ok());

pub(crate) struct ShellSpec<'a> {
    pub(crate) session: &'a str,
    pub(crate) restricted: bool,
    pub(crate) files: StartupFiles,
    pub(crate) inheritance: &'a Inheritance,
    pub(crate) terminal: Option<&'a Terminal>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum StartError {
    #[error("cannot enter the session's directory")]
    Directory,
    #[error("the shell has ended, or become unusable, as it started")]
    Failed,
    #[error("the shell's start-up files have taken more than {STARTUP_WAIT:?}")]
    Slow,
    #[error("restricted mode needs bash")]
    NoBash,
    #[error("cannot start a shell: {0}")]
    Spawn(SpawnError),
    #[error("cannot start a shell: {0}")]
    Io(#[from] io::Error),
}

/// A command to run.
pub(crate) struct Script<'a> {
    pub(crate) text: &'a str,
    pub(crate) directory: Option<&'a Path>,
    pub(crate) variables: &'a BTreeMap<String, String>,
}

/// Whether a command or a prompt has begun.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Begun {
    Yes,
    /// The shell could not enter its directory. It is still to be settled.
    NoDirectory,
    /// The shell could not export the variable at this place in the list. It is still to be settled.
    NoVariable(usize),
    /// Nothing has run, and nothing will in this shell.
    PastUse,
}

/// How a command or a prompt has finished.
pub(crate) enum Finished {
    Returned(Status),
    /// A line has been typed.
    Typed(String),
    /// Ctrl-D has been typed at an empty prompt.
    EndOfInput,
    /// Ctrl-C or an error has had the shell drop it.
    Dropped(Status),
    /// The shell has ended with this status.
    Exited(i32),
}

enum ShellEvent {
    Message(Message),
    /// A prompt, a complaint, or the newline that follows Ctrl-C.
    Noise,
    Exited(i32),
}

pub(crate) struct Shell {
    child: Child,
    channel: UnixStream,
    heard: BytesMut,
    dialect: Dialect,
    /// Of the current exchange.
    nonce: String,
    /// The files that the current exchange's line names.
    files: Vec<MemoryFile>,
    state: MemoryFile,
    _scratch: MemoryFile,
    /// The next command's `$?`.
    last_status: i32,
    /// The rest of our line has been dropped, and with it the settling.
    dropped: bool,
}

impl Shell {
    /// Returns once the shell is ready. `spawned` gets its process id before that.
    pub(crate) async fn start(
        spec: ShellSpec<'_>,
        spawned: impl FnOnce(u32),
    ) -> Result<Self, StartError> {
        let dialect = match (*HAS_BASH, spec.restricted) {
            (true, false) => Dialect::Bash,
            (true, true) => Dialect::RestrictedBash,
            (false, false) => Dialect::Posix,
            (false, true) => return Err(StartError::NoBash),
        };
        let state = MemoryFile::new(b"")?;
        let scratch = MemoryFile::new(b"")?;
        let parts = SetupParts {
            dialect,
            files: spec.files,
            inheritance: spec.inheritance,
            state: &state,
            scratch: &scratch,
            terminal: spec.terminal.map(Terminal::path),
        };
        let setup = parts.assemble()?;

        let (channel, theirs) = std::os::unix::net::UnixStream::pair()?;
        channel.set_nonblocking(true)?;
        let (leader, stdout) = match spec.terminal {
            Some(terminal) => (terminal.leader(), terminal.slave()?),
            None => (Leader::Session, std::fs::File::open("/dev/null")?.into()),
        };
        let mut command = startup::command(dialect, spec.session);
        command.cwd(&spec.inheritance.directory).leader(leader);
        let child = match command.spawn([theirs.as_fd(), stdout.as_fd(), theirs.as_fd()]) {
            Err(SpawnError::Cwd { .. }) => return Err(StartError::Directory),
            Err(SpawnError::System(cause)) => {
                return Err(thread::explain("a process", cause).into());
            }
            child => child.map_err(StartError::Spawn)?,
        };
        drop((theirs, stdout));
        spawned(child.id());

        let mut shell = Self {
            child,
            channel: UnixStream::from_std(channel)?,
            heard: BytesMut::new(),
            dialect,
            nonce: crate::random_name(),
            files: Vec::new(),
            state,
            _scratch: scratch,
            last_status: 0,
            dropped: false,
        };
        shell.send(&shell.lines().start(&setup.script.path())).await;
        let error = match timeout(STARTUP_WAIT, shell.finished()).await {
            Ok(Finished::Returned(Status { code: 0, .. })) if shell.settle().await => {
                return Ok(shell);
            }
            Ok(_) => StartError::Failed,
            Err(_) => StartError::Slow,
        };
        shell.kill().await;
        Err(error)
    }

    pub(crate) fn id(&self) -> u32 {
        self.child.id()
    }

    /// Once it has ended: what it has used, with the children that it has waited for.
    pub(crate) fn usage(&self) -> Option<Usage> {
        self.child.usage()
    }

    pub(crate) fn is_restricted(&self) -> bool {
        self.dialect == Dialect::RestrictedBash
    }

    /// Sends a command, and returns once it has begun or never will.
    pub(crate) async fn run(
        &mut self,
        script: Script<'_>,
        stdio: &StdioPaths,
    ) -> io::Result<Begun> {
        self.nonce = crate::random_name();
        self.files = vec![MemoryFile::new(lines::script(script.text).as_bytes())?];
        if script.directory.is_some() || !script.variables.is_empty() {
            let preparation = self.lines().preparation(script.directory, script.variables);
            self.files.push(MemoryFile::new(&preparation)?);
        }
        let preparation = self.files.get(1).map(MemoryFile::path);
        let script = self.files[0].path();
        let line = self.lines().run(preparation.as_deref(), &script, stdio, self.last_status);
        Ok(self.begin(&line).await)
    }

    /// Shows a prompt, the second one if `continued`.
    pub(crate) async fn prompt(&mut self, stdio: &StdioPaths, continued: bool) -> Begun {
        self.nonce = crate::random_name();
        self.begin(&self.lines().prompt(stdio, continued, self.last_status)).await
    }

    async fn begin(&mut self, line: &str) -> Begun {
        self.dropped = false;
        self.send(line).await;
        let mut patience = [DOUBT, DOUBT, DOUBT, STEP_WAIT].into_iter();
        loop {
            let Some(wait) = patience.next() else {
                // Only once it is dead is it certain whether the command has begun.
                self.kill().await;
                let has_begun = timeout(DOUBT, self.next_message()).await;
                return if has_begun == Ok(Some(Message::Begin)) {
                    Begun::Yes
                } else {
                    Begun::PastUse
                };
            };
            let answer = timeout(wait, self.next_message()).await;
            self.send(&self.lines().spare()).await;
            return match answer {
                Err(_) => continue,
                Ok(Some(Message::Begin)) => Begun::Yes,
                Ok(Some(Message::Refused(0))) => Begun::NoDirectory,
                Ok(Some(Message::Refused(step))) => Begun::NoVariable(step - 1),
                Ok(_) => Begun::PastUse,
            };
        }
    }

    /// Waits for the end of what has begun. It can be dropped and called again.
    pub(crate) async fn finished(&mut self) -> Finished {
        loop {
            match self.hear().await {
                ShellEvent::Message(Message::Line(text)) => return Finished::Typed(text),
                ShellEvent::Message(Message::EndOfInput) => return Finished::EndOfInput,
                ShellEvent::Message(Message::End(status)) => {
                    self.last_status = status.code;
                    return Finished::Returned(status);
                }
                ShellEvent::Message(Message::Spare(status)) => {
                    self.last_status = status.code;
                    self.dropped = true;
                    return Finished::Dropped(status);
                }
                ShellEvent::Message(_) => {}
                // The shell speaks here only once it has left the command. Ctrl-C can take the
                // spare line too at such a time, so it gets another.
                ShellEvent::Noise => self.send(&self.lines().spare()).await,
                ShellEvent::Exited(status) => return Finished::Exited(status),
            }
        }
    }

    /// Waits until the shell has undone what the last command did to it. Returns whether it is fit
    /// for another.
    pub(crate) async fn settle(&mut self) -> bool {
        /// A late Ctrl-C can cut the settling short too.
        const ATTEMPTS: usize = 4;
        let settled = async {
            for _ in 0..ATTEMPTS {
                if std::mem::take(&mut self.dropped) {
                    self.nonce = crate::random_name();
                    self.send(&(self.lines().end() + &self.lines().spare())).await;
                }
                while !self.dropped {
                    match self.next_message().await {
                        Some(Message::Ready) => return true,
                        Some(Message::Idle) | None => return false,
                        Some(Message::Spare(_)) => self.dropped = true,
                        Some(_) => {}
                    }
                }
            }
            false
        };
        timeout(STEP_WAIT, settled).await.unwrap_or(false)
    }

    /// As of its last settling, or its exit.
    pub(crate) fn inheritance(&self) -> Option<Inheritance> {
        Inheritance::parse(&self.state.read().ok()?)
    }

    /// For a shell that has nothing to do. What it says meanwhile is dropped.
    pub(crate) async fn exited(&mut self) {
        while !matches!(self.hear().await, ShellEvent::Exited(_)) {}
    }

    /// Ends the shell alone. What it has left running lives on.
    pub(crate) async fn kill(&self) {
        if !self.child.has_ended() {
            tree::signal_process(self.id(), Signal::KILL);
            _ = timeout(STEP_WAIT, self.child.wait()).await;
        }
    }

    fn lines(&self) -> Lines<'_> {
        Lines { dialect: self.dialect, nonce: &self.nonce }
    }

    /// A shell that does not take it has ended or is stuck, which shows elsewhere.
    async fn send(&mut self, line: &str) {
        _ = timeout(DOUBT, self.channel.write_all(line.as_bytes())).await;
    }

    /// `None` once the shell has ended.
    async fn next_message(&mut self) -> Option<Message> {
        loop {
            match self.hear().await {
                ShellEvent::Message(message) => return Some(message),
                ShellEvent::Noise => {}
                ShellEvent::Exited(_) => return None,
            }
        }
    }

    async fn hear(&mut self) -> ShellEvent {
        if let Some(message) = message::take(&mut self.heard, &self.nonce) {
            return ShellEvent::Message(message);
        }
        self.heard.reserve(1024);
        let exited = tokio::select! {
            biased;
            // An `exec` in the shell ends the socket early.
            Ok(1..) = self.channel.read_buf(&mut self.heard) => None,
            status = self.child.wait() => Some(status),
        };
        // The event loop may not have seen its last words yet.
        let mut rest = [0; 1024];
        while exited.is_some()
            && let Ok(len @ 1..) = rustix::io::read(&self.channel, &mut rest)
        {
            self.heard.extend_from_slice(&rest[..len]);
        }
        match (message::take(&mut self.heard, &self.nonce), exited) {
            (Some(message), _) => ShellEvent::Message(message),
            (None, None) => ShellEvent::Noise,
            (None, Some(status)) => {
                let status = status.unwrap_or_default();
                ShellEvent::Exited(status.code().unwrap_or(128 + status.signal().unwrap_or(0)))
            }
        }
    }
}

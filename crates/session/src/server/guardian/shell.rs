//! One interactive shell, and how it is driven.
//!
//! The shell does not read its commands from the terminal. Its own stdin and stderr are a socket,
//! on which it gets short lines of ours and sends reports. Each line has it source a command from a
//! file in memory, with that command's stdio on the terminal. So:
//!
//! - A command's text arrives whole and unchanged, and nothing that is typed is ever run by itself.
//! - No output can pass for a report, and no prompt variable matters.
//! - After Ctrl-C the shell drops the rest of its line and reads the next, which reports again.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::sync::LazyLock;

use bytes::BytesMut;
use rustix::fs::MemfdFlags;
use sandwire_process::{Child, Command, Leader, SpawnError};
use sandwire_session_proto::{BashMode, Snapshot};
use tokio::net::UnixStream;

use super::shell_reports::take_report;
use super::terminal::Terminal;

/// Their lines hold no quote, so one that Ctrl-C cuts in two leaves the shell's parser clean.
const BASH_PRELUDE: &str = include_str!("prelude.bash");
const SH_PRELUDE: &str = include_str!("prelude.sh");

const ENVIRONMENT: [(&str, &str); 5] = [
    ("TERM", "xterm-256color"),
    ("COLORTERM", "truecolor"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("HISTFILE", ""),
];

/// How long a shell that has spoken may take to begin before it is asked what it is doing.
const DOUBT: std::time::Duration = std::time::Duration::from_millis(200);

static HAS_BASH: LazyLock<bool> = LazyLock::new(|| Command::new(["bash"]).locate().is_ok());

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Dialect {
    Bash,
    RestrictedBash,
    Posix,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum StartError {
    #[error("cannot start a shell: {0}")]
    Spawn(#[from] SpawnError),
    #[error("cannot start a shell: {0}")]
    Io(#[from] io::Error),
    #[error("restricted mode needs bash")]
    NoBash,
}

/// What the shell is to do.
pub(super) enum Task<'a> {
    Run(&'a str),
    /// Shows a prompt, the second one if `continued`, and reads a line.
    Prompt {
        continued: bool,
    },
}

pub(super) enum Outcome {
    /// `text` is the directory after a command, or the line after a prompt.
    Done { status: i32, text: String },
    /// Ctrl-C has ended a prompt.
    Dropped,
    /// The shell has ended.
    Exited { status: i32 },
}

pub(super) struct Shell {
    pub(super) child: Child,
    channel: UnixStream,
    dialect: Dialect,
    /// Puts a command's stdio on the terminal.
    redirections: String,
    /// The next command's `$?`.
    last_status: Cell<i32>,
}

impl Shell {
    /// Returns at once: what is sent meanwhile waits for the start-up file, if `with_rc`.
    pub(super) fn start(
        terminal: &Terminal,
        settings: &Snapshot,
        with_rc: bool,
    ) -> Result<Self, StartError> {
        let dialect = match (*HAS_BASH, settings.bash_command_mode.bash_mode) {
            (true, BashMode::NormalMode) => Dialect::Bash,
            (true, BashMode::RestrictedMode) => Dialect::RestrictedBash,
            (false, BashMode::NormalMode) => Dialect::Posix,
            (false, BashMode::RestrictedMode) => return Err(StartError::NoBash),
        };
        let (mut command, mut prelude) = match dialect {
            // It takes its terminal from its stdout, where BusyBox would then print a greeting.
            Dialect::Posix => {
                (Command::new(["sh", "-c", "exec sh -i >/dev/null"]), String::from(SH_PRELUDE))
            }
            _ => (
                Command::new(["bash", "--norc", "--noediting", "+H", "+o", "history", "-i"]),
                BASH_PRELUDE.into(),
            ),
        };
        let mut redirections = format!("0<>{} >&0 2>&0", terminal.path.display());
        if dialect == Dialect::RestrictedBash {
            // It may open no file for writing, so it keeps the terminal open.
            prelude += &format!("exec 9<>{}; ", terminal.path.display());
            redirections = "<&9 >&9 2>&9".into();
        }
        if dialect != Dialect::Posix {
            let rc = if with_rc {
                "[[ -r ~/.bashrc ]] && . ~/.bashrc </dev/null >/dev/null 2>&1; "
            } else {
                ""
            };
            let restrict = if dialect == Dialect::RestrictedBash { "; set -r" } else { "" };
            prelude += &format!("{rc}__sandwire_settle{restrict}\n");
        }

        // A directory that is gone must not cost the session.
        let places = [settings.directory(), &settings.workspace_root, "/"];
        command.cwd(places.into_iter().find(|place| Path::new(place).is_dir()).unwrap_or("/"));
        command
            .envs(ENVIRONMENT)
            .env("SANDWIRE_SESSION", &settings.chat_id)
            .leader(Leader::Terminal);
        let (mut channel, theirs) = std::os::unix::net::UnixStream::pair()?;
        channel.write_all(prelude.as_bytes())?;
        channel.set_nonblocking(true)?;
        let child = command.spawn([theirs.as_fd(), terminal.fresh()?, theirs.as_fd()])?;
        Ok(Self {
            child,
            channel: UnixStream::from_std(channel)?,
            dialect,
            redirections,
            last_status: Cell::new(0),
        })
    }

    /// Has the shell carry out `task`. `began` is called just before it does.
    pub(super) async fn perform(
        &self,
        task: Task<'_>,
        began: impl FnOnce(),
    ) -> io::Result<Outcome> {
        let (nonce, redirections, status) =
            (crate::random_name(), &self.redirections, self.last_status.get());
        let mut script = File::from(rustix::fs::memfd_create("command", MemfdFlags::CLOEXEC)?);
        let path = format!(
            "/proc/{}/fd/{}",
            std::fs::read_link("/proc/self")?.display(),
            script.as_raw_fd()
        );
        let action = match task {
            Task::Prompt { continued } => {
                format!("__sandwire_prompt {nonce} {} {status} 8<&0", u8::from(continued))
            }
            Task::Run(text) => {
                script.write_all(text.as_bytes())?;
                // Called this way, `set -e` holds inside and is not tripped by the last status.
                match self.dialect {
                    Dialect::Bash => format!("\\builtin . {path}"),
                    Dialect::RestrictedBash => format!("\\builtin eval \"$(<{path})\""),
                    Dialect::Posix => format!("\\command . {path}"),
                }
            }
        };
        let report = format!("__sandwire_end {nonce} $?\n");
        self.send(&format!(
            "__sandwire_begin {nonce} {status} && :; {action} {redirections} && :; {report}"
        ))
        .await;

        let (mut heard, mut began) = (BytesMut::new(), Some(began));
        let (mut line, mut listening, mut asked) = (None, true, true);
        loop {
            tokio::select! {
                biased;
                more = self.hear(&mut heard), if listening => listening = more,
                // What it said was an old prompt, or the sign that a stray Ctrl-C took our line.
                () = tokio::time::sleep(DOUBT), if !asked => {
                    self.send(&report).await;
                    asked = true;
                    continue;
                }
                status = self.child.wait() => {
                    while self.channel.try_read_buf(&mut heard).is_ok_and(|len| len > 0) {}
                    if take_report(&mut heard, &nonce).is_some() && let Some(began) = began {
                        began();
                    }
                    let status = status?;
                    return Ok(Outcome::Exited { status: status.code().unwrap_or(128 + status.signal().unwrap_or(0)) });
                }
            }
            while let Some((kind, text)) = take_report(&mut heard, &nonce) {
                match (kind.parse(), &task) {
                    (Ok(status), Task::Run(_)) => {
                        self.last_status.set(status);
                        return Ok(Outcome::Done { status, text });
                    }
                    (Ok(status), Task::Prompt { .. }) => {
                        return Ok(
                            line.map_or(Outcome::Dropped, |text| Outcome::Done { status, text })
                        );
                    }
                    _ if kind == "line" => line = Some(text),
                    _ => began.take().into_iter().for_each(|began| began()),
                }
            }
            // The shell speaks here only when it is about to begin a command or has left one. Ctrl-C
            // can take its line at any such time, so it gets a spare one.
            asked = began.is_none();
            if asked {
                self.send(&report).await;
            }
        }
    }

    /// A shell that does not take it has ended, which shows elsewhere.
    async fn send(&self, line: &str) {
        let mut rest = line.as_bytes();
        while !rest.is_empty() && self.channel.writable().await.is_ok() {
            match self.channel.try_write(rest) {
                Ok(len) => rest = &rest[len..],
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                Err(_) => return,
            }
        }
    }

    /// Returns false at the end, which an `exec` in the shell brings early.
    async fn hear(&self, heard: &mut BytesMut) -> bool {
        while self.channel.readable().await.is_ok() {
            heard.reserve(1024);
            match self.channel.try_read_buf(heard) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                read => return read.is_ok_and(|len| len > 0),
            }
        }
        false
    }
}

/// Shell text that means `word` and nothing else.
pub(super) fn quoted(word: &str) -> String {
    shlex::Quoter::new().allow_nul(true).quote(word).unwrap_or_default().into_owned()
}

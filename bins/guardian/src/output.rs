//! Printing what a session has printed.

use std::io::IsTerminal;

use sandwire_cli::{code, describe_memory_kill, warn};
use sandwire_session::{Channel, End, Follower, LineEnds, Piece, Source, Usage};
use sandwire_transport::stdio;
use tokio::io::AsyncWriteExt;

use crate::NAME;
use crate::target::Target;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    /// The command's stderr goes to ours, and the rest to stdout.
    Apart(LineEnd),
    /// All goes to stdout.
    Together(LineEnd),
    Nothing,
}

/// What becomes of a terminal's `\r\n`. Output from pipes is never changed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LineEnd {
    Unchanged,
    Lf,
}

impl Form {
    pub(crate) fn for_command() -> Self {
        Self::Apart(if std::io::stdout().is_terminal() { LineEnd::Unchanged } else { LineEnd::Lf })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Printed {
    Whole,
    Part,
}

pub(crate) async fn print(follower: &mut Follower, form: Form) -> anyhow::Result<Printed> {
    let mut stdout = stdio::stdout()?;
    let mut stderr = None;
    let mut line_ends = LineEnds::default();
    let mut printed = Printed::Whole;
    while let Some(piece) = follower.next().await? {
        match (piece, form) {
            (Piece::Notice(notice), _) => say(notice),
            (_, Form::Nothing) => {}
            (Piece::Output(Channel::Stderr, data), Form::Apart(_)) => {
                let stderr = match &mut stderr {
                    Some(stderr) => stderr,
                    None => stderr.insert(stdio::stderr()?),
                };
                stderr.write_all(&data).await?;
                stderr.flush().await?;
            }
            (
                Piece::Output(Channel::Terminal, data),
                Form::Apart(LineEnd::Lf) | Form::Together(LineEnd::Lf),
            ) => stdout.write_all(&line_ends.convert(&data)).await?,
            (Piece::Output(_, data), _) => {
                stdout.write_all(std::mem::take(&mut line_ends).finish()).await?;
                stdout.write_all(&data).await?;
            }
            (Piece::Gone(bytes), _) => {
                say(format_args!(
                    "{bytes} bytes of output are gone: they were past the limits of what is kept, \
                     or the disk was full"
                ));
                printed = Printed::Part;
            }
            (_, _) => {
                say("the daemon has left out some output");
                printed = Printed::Part;
            }
        }
        stdout.flush().await?;
    }
    stdout.write_all(line_ends.finish()).await?;
    stdout.flush().await?;
    Ok(printed)
}

/// Warns amid a command's output, for which the terminal may be in raw mode.
pub(crate) fn say(message: impl std::fmt::Display) {
    warn(NAME, message);
    if std::io::stderr().is_terminal() {
        eprint!("\r");
    }
}

/// Says on stderr why, unless it is the command's own status.
pub(crate) fn exit_code(follower: &Follower, printed: Printed) -> u8 {
    let end = follower.end().unwrap_or(End::Lost);
    warn_of_memory_kill(follower.usage());
    match end {
        End::Exited { code } if printed == Printed::Part => {
            warn(NAME, format_args!("the command exited with {code}, but its output is not whole"));
        }
        End::Exited { .. } => {}
        End::TimedOut => warn(NAME, "the command timed out"),
        End::Stopped => warn(NAME, "the command was stopped, or its session was killed"),
        End::NotStarted => warn(NAME, "the command did not run"),
        End::Lost => warn(NAME, "the command's guardian or shell died, so the outcome is unknown"),
    }
    if printed == Printed::Part { code::FAILED } else { end.process_code() }
}

pub(crate) fn warn_of_memory_kill(usage: Option<Usage>) {
    if let Some(usage) = usage.filter(|usage| usage.out_of_memory) {
        let limit = usage.memory_limit_bytes;
        warn(NAME, describe_memory_kill(limit, usage.peak_memory_bytes));
    }
}

#[derive(clap::Args)]
pub(crate) struct Logs {
    /// The session, live or not
    session: String,

    /// Print only this job's output; offsets then count its bytes
    #[arg(long, value_name = "ID|KEY")]
    job: Option<String>,

    /// Begin this many lines before the end
    #[arg(long, short = 'n', value_name = "LINES", conflicts_with = "from")]
    tail: Option<u64>,

    /// Go on printing until the session ends, or the job
    #[arg(long, short)]
    follow: bool,

    /// Skip this many bytes; add what you have read to go on from there
    #[arg(long, value_name = "OFFSET", default_value_t = 0)]
    from: u64,

    /// Print LF for a terminal's CRLF; bytes then no longer count as offsets
    #[arg(long)]
    lf: bool,

    #[command(flatten)]
    target: Target,
}

impl Logs {
    pub(crate) async fn run(self) -> anyhow::Result<u8> {
        let open = if self.follow {
            sandwire_session::Client::follow
        } else {
            sandwire_session::Client::read
        };
        let source = self.job.map_or(Source::Log, |job| Source::Job { id: Some(job) });
        let mut follower = open(&self.target.client()?, &self.session, source, self.from);
        if let Some(lines) = self.tail {
            follower = follower.tail(lines);
        }
        let line_end = if self.lf { LineEnd::Lf } else { LineEnd::Unchanged };
        let printed = print(&mut follower, Form::Together(line_end)).await?;
        Ok(if printed == Printed::Whole { 0 } else { code::FAILED })
    }
}

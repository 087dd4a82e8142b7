use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use futures::StreamExt;
use sandwire_cli::terminal::{self, RawMode};
use sandwire_cli::{EnvArgs, LimitArgs, code};
use sandwire_exec::{Child, Command, Error, ExitStatus, Signal, Size, StartFailure, Usage};
use sandwire_transport::stdio;
use tokio::signal::unix::{SignalKind, signal};

use crate::NAME;
use crate::target::Target;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The program and its arguments; no shell sees them
    #[arg(required = true, trailing_var_arg = true)]
    argv: Vec<OsString>,

    #[command(flatten)]
    env: EnvArgs,

    /// Run it in this directory
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,

    /// End it and its descendants after this long, and exit with 124
    #[arg(long, value_name = "DURATION", value_parser = sandwire_cli::duration)]
    timeout: Option<Duration>,

    #[command(flatten)]
    limits: LimitArgs,

    /// Write its CPU time, its peak memory and how it ended to this file here, as JSON
    #[arg(long, value_name = "FILE", conflicts_with = "plain")]
    usage: Option<PathBuf>,

    /// Run it on a terminal
    #[arg(long, short)]
    tty: bool,

    /// Ask the agent for no extension
    #[arg(long)]
    plain: bool,

    #[command(flatten)]
    target: Target,
}

/// What `--usage` writes.
#[derive(serde::Serialize)]
struct Report {
    exit_code: u8,
    signal: Option<u8>,
    timed_out: bool,
    #[serde(flatten)]
    usage: Usage,
}

impl Report {
    fn new(status: ExitStatus, usage: Option<Usage>) -> Self {
        let signal = if let ExitStatus::Signal(number) = status { Some(number) } else { None };
        Self {
            exit_code: status.process_code(),
            signal,
            timed_out: status == ExitStatus::TimedOut,
            // A command whose start has timed out has used nothing.
            usage: usage.unwrap_or_default(),
        }
    }
}

/// A signal to this process.
#[derive(Clone, Copy)]
enum LocalEvent {
    /// With its number here.
    Signal(Signal, u8),
    Resize,
}

fn listen() -> io::Result<impl futures::Stream<Item = LocalEvent> + Unpin> {
    let passed_on = [
        (SignalKind::hangup(), Signal::Hup),
        (SignalKind::interrupt(), Signal::Int),
        (SignalKind::quit(), Signal::Quit),
        (SignalKind::user_defined1(), Signal::Usr1),
        (SignalKind::user_defined2(), Signal::Usr2),
        (SignalKind::terminate(), Signal::Term),
    ];
    let kinds =
        passed_on.map(|(kind, name)| (kind, LocalEvent::Signal(name, kind.as_raw_value() as u8)));
    // Under nohup, a hang-up is nobody's business.
    let kinds = kinds
        .into_iter()
        .filter(|(kind, _)| *kind != SignalKind::hangup() || !stdio::ignores_hangups());
    let streams =
        kinds.chain([(SignalKind::window_change(), LocalEvent::Resize)]).map(|(kind, events)| {
            let mut signals = signal(kind)?;
            Ok(futures::stream::poll_fn(move |cx| signals.poll_recv(cx).map(|_| Some(events))))
        });
    Ok(futures::stream::select_all(streams.collect::<io::Result<Vec<_>>>()?))
}

/// Opening our own stdout or stderr anew would empty the log that it leads to.
fn open_usage_file(path: &Path) -> anyhow::Result<File> {
    let opened = match path.to_str() {
        Some("-" | "/dev/stdout" | "/dev/fd/1") => {
            io::stdout().as_fd().try_clone_to_owned().map(File::from)
        }
        Some("/dev/stderr" | "/dev/fd/2") => {
            io::stderr().as_fd().try_clone_to_owned().map(File::from)
        }
        _ if path.starts_with("/dev/fd") || path.starts_with("/proc") => {
            File::options().append(true).create(true).open(path)
        }
        _ => File::create(path),
    };
    opened.with_context(|| format!("cannot write {}", path.display()))
}

fn size() -> Size {
    let (rows, cols) = terminal::size().unwrap_or((24, 80));
    Size { rows, cols }
}

impl Args {
    pub(crate) async fn run(self) -> anyhow::Result<u8> {
        let connector = self.target.connector()?;
        let mut command = Command::new(&self.argv[0]);
        command.args(&self.argv[1..]);
        if self.tty {
            command.tty(size()).env("TERM", std::env::var_os("TERM").unwrap_or("xterm".into()));
        }
        command.envs(self.env.variables()?);
        if let Some(directory) = self.cwd {
            command.cwd(directory);
        }
        if let Some(timeout) = self.timeout {
            command.timeout(timeout);
        }
        if let Some(bytes) = self.limits.memory {
            command.memory_limit(bytes);
        }
        if let Some(count) = self.limits.pids {
            command.pids_limit(count);
        }
        // Now, so that a path that cannot be written costs no run.
        let usage_file = self.usage.as_deref().map(open_usage_file).transpose()?;
        if usage_file.is_some() {
            command.require_usage();
        }
        if self.plain {
            command.plain();
        }
        if let Some(user) = connector.user_name() {
            command.user(user);
        }

        let mut events = listen()?;
        let start = async {
            let agent = connector.agent().await?;
            anyhow::Ok(
                command.spawn_on(agent, stdio::stdin()?, stdio::stdout()?, stdio::stderr()?).await,
            )
        };
        let mut start = std::pin::pin!(start);
        let started = loop {
            tokio::select! {
                started = &mut start => break started?,
                next = events.next() => if let Some(LocalEvent::Signal(_, number)) = next {
                    return Ok(128 + number);
                },
            }
        };
        let (ended, usage) = match started {
            Ok(mut child) => {
                (wait_forwarding_signals(&mut child, self.tty, events).await?, child.usage())
            }
            Err(error) => (Err(error), None),
        };
        match ended {
            Ok(status) => {
                if status == ExitStatus::TimedOut {
                    sandwire_cli::warn(NAME, "the command timed out");
                }
                if let Some(usage) = usage.filter(|usage| usage.out_of_memory) {
                    let kill = sandwire_cli::describe_memory_kill(
                        self.limits.memory,
                        usage.peak_memory_bytes,
                    );
                    sandwire_cli::warn(NAME, kill);
                }
                if let Some(mut file) = usage_file {
                    let report = sandwire_cli::to_json(&Report::new(status, usage))?;
                    writeln!(file, "{report}")
                        .context("the command ran, but its usage cannot be written")?;
                }
                Ok(status.process_code())
            }
            Err(Error::Local { cause, .. }) if cause.kind() == io::ErrorKind::BrokenPipe => {
                Ok(code::BROKEN_PIPE)
            }
            Err(error @ Error::Start { failure, .. }) => {
                sandwire_cli::warn(NAME, error);
                Ok(match failure {
                    StartFailure::NotFound => code::NOT_FOUND,
                    StartFailure::CannotRun => code::CANNOT_RUN,
                    _ => code::FAILED,
                })
            }
            Err(error) => Err(error.into()),
        }
    }
}

/// Passes signals and resizes on until the command ends.
async fn wait_forwarding_signals(
    child: &mut Child,
    tty: bool,
    mut events: impl futures::Stream<Item = LocalEvent> + Unpin,
) -> io::Result<Result<ExitStatus, Error>> {
    let control = child.control();
    let raw_mode = if tty { RawMode::enter()? } else { None };
    let resize = || {
        if tty {
            _ = control.resize(size());
        }
    };
    resize();
    let mut wait = std::pin::pin!(child.wait());
    let ended = loop {
        let next = tokio::select! {
            ended = &mut wait => break ended,
            Some(next) = events.next() => next,
        };
        match next {
            LocalEvent::Resize => resize(),
            LocalEvent::Signal(name, number) => {
                // A shell on a terminal ignores TERM, and would keep this one raw. Leaving ends it.
                let is_leaving = tty && matches!(name, Signal::Term | Signal::Hup);
                if is_leaving || control.signal(name).is_err() {
                    break Ok(ExitStatus::Signal(number));
                }
            }
        }
    };
    // A full-screen program that was cut off has not tidied up.
    if raw_mode.is_some()
        && !matches!(ended, Ok(ExitStatus::Code(_)))
        && io::IsTerminal::is_terminal(&io::stdout())
    {
        _ = sandwire_cli::print(format_args!("{}\r", terminal::RESET));
    }
    Ok(ended)
}

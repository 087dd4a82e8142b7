use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use sandwire_cli::terminal::{self, RawMode};
use sandwire_cli::{EnvArgs, LimitArgs, code};
use sandwire_session::{Client, Command, Error, Follower, Job, Stdin, Stdio};
use sandwire_transport::Printable;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::mpsc;

use crate::NAME;
use crate::attach::{follow_size, size};
use crate::input::OwnStdin;
use crate::output::{Form, exit_code, print, say};
use crate::target::Target;

const CTRL_C: u8 = 0x03;

/// After Ctrl-C, how long the answer to a start is waited for.
const ANSWER_WAIT: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
#[command(mut_arg("memory", |flag| flag.requires("background")))]
#[command(mut_arg("pids", |flag| flag.requires("background")))]
pub(crate) struct Run {
    /// The session, which is created if need be
    session: String,

    /// Any shell text, as one argument
    command: String,

    /// Give it a terminal [default: if this program's stdin and stdout are terminals]
    #[arg(long, short, overrides_with = "no_tty")]
    tty: bool,

    /// Give it pipes, or do not run it
    #[arg(long, short = 'T')]
    no_tty: bool,

    /// Do not pass on stdin
    #[arg(short = 'n', long)]
    no_stdin: bool,

    /// If the session is busy, wait for it
    #[arg(long, conflicts_with = "background")]
    queue: bool,

    /// Start it in a shell of its own, print its id, and return
    #[arg(long)]
    background: bool,

    /// Never run twice under this key; a repeat prints the first run's output and status
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    key: Option<String>,

    /// Change to this directory first, where the shell stays; a relative one begins here for
    /// `local`, and else in the home directory
    #[arg(long, value_name = "DIR")]
    cwd: Option<String>,

    #[command(flatten)]
    env: EnvArgs,

    /// End the command after this long, and exit with 124
    #[arg(long, value_name = "DURATION", value_parser = sandwire_cli::duration)]
    timeout: Option<Duration>,

    #[command(flatten)]
    limits: LimitArgs,

    #[command(flatten)]
    target: Target,
}

/// A key at a person's terminal. Any other key between two Ctrl-Cs keeps them from being a pair.
enum Key {
    CtrlC,
    Other,
}

impl Run {
    pub(crate) async fn run(self) -> anyhow::Result<u8> {
        let client = self.target.client()?;
        let mut command = self.command()?;
        if self.background {
            return self.run_in_background(&client, command).await;
        }
        let mut stdin = self.passes_stdin().then(OwnStdin::open).transpose()?;
        if let Some(stdin) = &mut stdin {
            stdin.give_early_input(&mut command).await?;
            if self.stdio() == Stdio::Terminal {
                // A terminal has no end of input, and stays open for `send` and `attach`.
                command.open_stdin();
            }
        }
        let mut signals = signal(SignalKind::interrupt())?;
        let mut start = std::pin::pin!(client.start(&self.session, &command));
        let (job, follower) = tokio::select! {
            started = &mut start => started?,
            _ = signals.recv() => {
                // The request may be on its way.
                if let Ok(Ok((job, _))) = tokio::time::timeout(ANSWER_WAIT, start).await {
                    client.interrupt_job(&self.session, &job.id).await?;
                }
                return Ok(code::INTERRUPTED);
            }
        };
        self.stay_with(&client, &job, follower, stdin, signals).await.map_err(|error| {
            match error.downcast::<Error>() {
                Ok(cause) => cause.of_job(&job).into(),
                Err(other) => other,
            }
        })
    }

    fn stdio(&self) -> Stdio {
        let is_at_terminal = io::stdin().is_terminal() && io::stdout().is_terminal();
        if self.no_tty {
            Stdio::Pipes
        } else if self.tty || (is_at_terminal && !self.background) {
            Stdio::Terminal
        } else {
            Stdio::PreferPipes
        }
    }

    /// Reading a terminal from the background would stop this process.
    fn passes_stdin(&self) -> bool {
        !self.no_stdin && !terminal::is_in_background()
    }

    /// Whether a person's terminal stands in for the command's.
    fn is_shown(&self) -> bool {
        let is_at_terminal = io::stdin().is_terminal() && io::stdout().is_terminal();
        self.stdio() == Stdio::Terminal && is_at_terminal && self.passes_stdin() && !self.background
    }

    fn command(&self) -> anyhow::Result<Command> {
        let mut command = Command::new(&self.command);
        command.envs(self.env.clone().text_variables()?).stdio(self.stdio());
        if self.is_shown() {
            command.show_on_terminal(size());
        }
        if self.queue {
            command.queue();
        }
        if let Some(key) = &self.key {
            command.key(key);
        }
        if let Some(cwd) = &self.cwd {
            command.cwd(cwd);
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
        if let Some(here) = self.target.shared_directory() {
            command.workspace(here);
        }
        Ok(command)
    }

    async fn run_in_background(&self, client: &Client, mut command: Command) -> anyhow::Result<u8> {
        if self.no_stdin && self.stdio() != Stdio::Terminal {
            command.input("");
        }
        let (job, notices) = client.spawn(&self.session, command.background()).await?;
        for notice in notices {
            sandwire_cli::warn(NAME, notice);
        }
        if self.key.is_some() && job.end.is_some() {
            let end = crate::jobs::describe_end(&job);
            sandwire_cli::warn(
                NAME,
                format_args!("the job with this key has ended ({end}); a key runs only once"),
            );
        }
        sandwire_cli::print(Printable(job.id))?;
        Ok(0)
    }

    /// Only Ctrl-C and a closed stdout reach the command. Any other end of this process leaves it
    /// running.
    async fn stay_with(
        &self,
        client: &Client,
        job: &Job,
        mut follower: Follower,
        own_stdin: Option<OwnStdin>,
        signals: Signal,
    ) -> anyhow::Result<u8> {
        let raw_mode = if self.is_shown() { RawMode::enter()? } else { None };
        let (keys, pressed) = mpsc::unbounded_channel();
        let stdin = own_stdin.zip(follower.stdin());
        let pass_input = async {
            let Some((own, job)) = stdin else { return Ok(()) };
            let passed = match raw_mode {
                Some(_) => pass_keys(own, job, &keys).await,
                None => pass_stdin(own, job).await,
            };
            // A command need not read its input, and the follower tells of a lost link.
            passed.or_else(|error| if error.is::<Error>() { Ok(()) } else { Err(error) })
        };
        let resize = async {
            if raw_mode.is_none() {
                return Ok(());
            }
            follow_size(client, &self.session, signal(SignalKind::window_change())?).await
        };
        let printed = tokio::select! {
            left = self.pass_interrupts(client, job, signals, pressed) => return left,
            printed = print(&mut follower, Form::for_command()) => printed,
            Err(error) = pass_input => return Err(error),
            Err(error) = resize => return Err(error),
        };
        drop(raw_mode);
        if printed.as_ref().is_err_and(is_broken_pipe) && self.key.is_none() {
            self.stop_unread(client, job, follower).await?;
            return Ok(code::BROKEN_PIPE);
        }
        Ok(exit_code(&follower, printed?))
    }

    /// Nobody reads the output any more, as after `| head`. A script's command would now die of
    /// `SIGPIPE`, and one such as `yes` must not keep the session busy for ever.
    async fn stop_unread(
        &self,
        client: &Client,
        job: &Job,
        mut follower: Follower,
    ) -> Result<(), Error> {
        /// A command with little left to do ends by itself.
        const GRACE: Duration = Duration::from_secs(1);
        let ended = async { while let Ok(Some(_)) = follower.next().await {} };
        if tokio::time::timeout(GRACE, ended).await.is_err() {
            client.stop(&self.session, &job.id).await?;
        }
        Ok(())
    }

    /// Resolves at the second Ctrl-C in a row, which leaves the job behind.
    async fn pass_interrupts(
        &self,
        client: &Client,
        job: &Job,
        mut signals: Signal,
        mut keys: mpsc::UnboundedReceiver<Key>,
    ) -> anyhow::Result<u8> {
        /// How long the second one gets to reach the job.
        const LAST_WAIT: Duration = Duration::from_millis(500);
        /// In a program such as a REPL, Ctrl-C is an everyday key.
        const KEYS_PAIR_WITHIN: Duration = Duration::from_millis(750);
        let mut first_at = None;
        loop {
            let pair_within = tokio::select! {
                _ = signals.recv() => Duration::MAX,
                Some(key) = keys.recv() => match key {
                    Key::CtrlC => KEYS_PAIR_WITHIN,
                    Key::Other => {
                        first_at = None;
                        continue;
                    }
                },
            };
            let interrupt = tokio::spawn({
                let client = client.clone();
                let session = self.session.clone();
                let id = job.id.clone();
                async move { client.interrupt_job(&session, &id).await }
            });
            if first_at.is_some_and(|at: Instant| at.elapsed() < pair_within) {
                _ = tokio::time::timeout(LAST_WAIT, interrupt).await;
                say(format_args!("job {} may still be running; `wait` and `kill` find it", job.id));
                return Ok(code::INTERRUPTED);
            }
            first_at = Some(Instant::now());
        }
    }
}

fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(|error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe)
}

async fn pass_stdin(mut own: OwnStdin, mut job: Stdin) -> anyhow::Result<()> {
    own.copy_to(&mut job).await?;
    if job.has_pipes() {
        job.close().await?;
    }
    Ok(())
}

/// Ctrl-C goes to `keys` rather than to the job, so that it also works while the job waits its turn.
async fn pass_keys(
    mut own: OwnStdin,
    mut job: Stdin,
    keys: &mpsc::UnboundedSender<Key>,
) -> anyhow::Result<()> {
    while let Some(typed) = own.read().await? {
        for (place, text) in typed[..].split(|&key| key == CTRL_C).enumerate() {
            if place > 0 {
                _ = keys.send(Key::CtrlC);
            }
            if !text.is_empty() {
                _ = keys.send(Key::Other);
                // Ctrl-C must still work when the job takes no keys.
                _ = job.write(text.to_vec()).await;
            }
        }
    }
    Ok(())
}

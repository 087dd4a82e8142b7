use std::io::{self, IsTerminal};
use std::time::Duration;

use sandwire_cli::terminal::{self, RawMode};
use sandwire_cli::{EnvArgs, code};
use sandwire_session::{Client, Command, Error, Follower, Job, Stdin, Stdio};
use sandwire_transport::Printable;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

use crate::NAME;
use crate::attach::{follow_size, size};
use crate::input::OwnStdin;
use crate::output::{Form, exit_code, print};
use crate::target::Target;

const CTRL_C: u8 = 0x03;

#[derive(clap::Args)]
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
    target: Target,
}

/// What the user's Ctrl-C counts against.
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
        let (job, follower) = client.start(&self.session, &command).await?;
        self.stay_with(&client, &job, follower, stdin).await.map_err(|error| {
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
        sandwire_cli::print(Printable(job.id))?;
        Ok(0)
    }

    /// Only Ctrl-C reaches the command. Any other end of this process leaves it running.
    async fn stay_with(
        &self,
        client: &Client,
        job: &Job,
        mut follower: Follower,
        own_stdin: Option<OwnStdin>,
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
            // First, so that Ctrl-C is handled before any output shows.
            biased;
            left = self.pass_interrupts(client, job, pressed) => return left,
            printed = print(&mut follower, Form::for_command()) => printed?,
            Err(error) = pass_input => return Err(error),
            Err(error) = resize => return Err(error),
        };
        drop(raw_mode);
        Ok(exit_code(follower.end(), printed))
    }

    /// Resolves at the second Ctrl-C in a row, which leaves the job behind.
    async fn pass_interrupts(
        &self,
        client: &Client,
        job: &Job,
        mut keys: mpsc::UnboundedReceiver<Key>,
    ) -> anyhow::Result<u8> {
        /// How long the second one gets to reach the job.
        const LAST_WAIT: Duration = Duration::from_millis(500);
        let mut signals = signal(SignalKind::interrupt())?;
        let mut is_second = false;
        loop {
            let key = tokio::select! {
                _ = signals.recv() => Key::CtrlC,
                Some(key) = keys.recv() => key,
            };
            if matches!(key, Key::Other) {
                is_second = false;
                continue;
            }
            let (client, session, id) = (client.clone(), self.session.clone(), job.id.clone());
            let interrupt = tokio::spawn(async move { client.interrupt_job(&session, &id).await });
            if is_second {
                _ = tokio::time::timeout(LAST_WAIT, interrupt).await;
                return Ok(code::INTERRUPTED);
            }
            is_second = true;
        }
    }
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

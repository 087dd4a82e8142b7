//! `kill` and `interrupt`: ending a session or a job.

use std::time::Duration;

use sandwire_cli::{code, warn};
use sandwire_session::{Client, Signal, Wait, Waited};
use strum::VariantArray;

use crate::NAME;
use crate::target::Target;

/// There was nothing to act on.
const NOTHING_DONE: u8 = 1;

const DEFAULT_GRACE: Duration = Duration::from_secs(10);

/// How long a job gets to end after Ctrl-C, before `interrupt` says that it has not.
const INTERRUPT_WAIT: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub(crate) struct Kill {
    /// The session
    session: String,

    /// End only this job
    #[arg(value_name = "ID|KEY")]
    job: Option<String>,

    /// Send this signal first, such as INT or HUP [default with --grace: TERM]
    #[arg(long, short, value_name = "NAME", value_parser = signal)]
    signal: Option<Signal>,

    /// Kill what is left after this long [default with --signal: 10s]
    #[arg(long, value_name = "DURATION", value_parser = sandwire_cli::duration)]
    grace: Option<Duration>,

    /// Leave it alone if a command runs
    #[arg(long, conflicts_with_all = ["job", "signal", "grace"])]
    if_idle: bool,

    #[command(flatten)]
    target: Target,
}

impl Kill {
    pub(crate) async fn run(self) -> anyhow::Result<u8> {
        let client = self.target.client()?;
        let session = &self.session;
        let is_chosen = self.signal.is_some() || self.grace.is_some();
        let signal = self.signal.unwrap_or_default();
        let grace = self.grace.unwrap_or(DEFAULT_GRACE);
        Ok(match &self.job {
            Some(job) if is_chosen => {
                client.terminate_job(session, job, signal, grace).await?;
                0
            }
            Some(job) => {
                client.stop(session, job).await?;
                0
            }
            None if is_chosen => {
                done(client.terminate(session, signal, grace).await?, "session not found")
            }
            None if self.if_idle => {
                done(client.kill_if_idle(session).await?, "the session is busy, or there is none")
            }
            None => done(client.kill(session).await?, "session not found"),
        })
    }
}

#[derive(Debug, thiserror::Error)]
#[error("expected one of {}", Vec::from_iter(Signal::VARIANTS.iter().map(Signal::to_string)).join(", "))]
struct UnknownSignal;

/// A name in any case, with or without `SIG`, or one of the numbers that POSIX fixes.
fn signal(text: &str) -> Result<Signal, UnknownSignal> {
    let text = text.to_ascii_uppercase();
    match text.strip_prefix("SIG").unwrap_or(&text) {
        "1" => Ok(Signal::Hup),
        "2" => Ok(Signal::Int),
        "3" => Ok(Signal::Quit),
        "6" => Ok(Signal::Abrt),
        "9" => Ok(Signal::Kill),
        "14" => Ok(Signal::Alrm),
        "15" => Ok(Signal::Term),
        name => name.parse().map_err(|_| UnknownSignal),
    }
}

#[derive(clap::Args)]
pub(crate) struct Interrupt {
    /// The session
    session: String,

    /// This job, instead of the command that runs in the foreground
    #[arg(value_name = "ID|KEY")]
    job: Option<String>,

    #[command(flatten)]
    target: Target,
}

impl Interrupt {
    pub(crate) async fn run(self) -> anyhow::Result<u8> {
        let client = self.target.client()?;
        match &self.job {
            Some(job) => self.interrupt_job(&client, job).await,
            None => Ok(done(
                client.interrupt(&self.session).await?,
                "no foreground command is running; name a background job to interrupt it",
            )),
        }
    }

    async fn interrupt_job(&self, client: &Client, job: &str) -> anyhow::Result<u8> {
        let was_running = client.interrupt_job(&self.session, job).await?;
        let patience = if was_running { INTERRUPT_WAIT } else { Duration::ZERO };
        // This also fails for a job that there is no record of.
        match client.wait(&self.session, Wait::new().job(job).timeout(patience)).await? {
            Waited::TimedOut => {
                warn(NAME, "the job is still running; `kill` ends it");
                Ok(code::FAILED)
            }
            _ => Ok(done(was_running, "the job had ended already")),
        }
    }
}

fn done(done: bool, otherwise: &str) -> u8 {
    if done {
        return 0;
    }
    warn(NAME, otherwise);
    NOTHING_DONE
}

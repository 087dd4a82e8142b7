use std::time::Duration;

use sandwire_cli::{EnvArgs, code};
use sandwire_session::{Command, End, Error, Follower, Source};
use tokio::signal::unix::{SignalKind, signal};

use crate::NAME;
use crate::output::{Form, Printed, print};
use crate::target::Target;

#[derive(clap::Args)]
pub(crate) struct Run {
    /// The session, which is created if need be
    session: String,

    /// Any shell text, as one argument
    command: String,

    /// Start it in a shell of its own, print its id, and return
    #[arg(long)]
    background: bool,

    /// Never run twice under this key; a repeat prints the first run's output and status
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    key: Option<String>,

    /// Change to this directory first; the shell stays there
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

impl Run {
    pub(crate) async fn run(self) -> anyhow::Result<u8> {
        let mut command = Command::new(self.command);
        command.envs(self.env.text_variables()?);
        self.key.map(|key| command.key(key));
        self.cwd.map(|cwd| command.cwd(cwd));
        self.timeout.map(|timeout| command.timeout(timeout));
        self.target.shared_directory().map(|here| command.workspace(here));
        self.background.then(|| command.background());

        let client = self.target.client()?;
        let (job, follower) = client.start(&self.session, &command).await?;
        if self.background {
            sandwire_cli::print(sandwire_transport::Printable(job.id))?;
            return Ok(0);
        }
        // Only Ctrl-C reaches the command. Any other end of this process leaves it running.
        let mut ctrl_c = signal(SignalKind::interrupt())?;
        let forward = async {
            ctrl_c.recv().await;
            let (client, session) = (client.clone(), self.session.clone());
            tokio::spawn(async move { client.interrupt(&session).await });
            ctrl_c.recv().await;
        };
        tokio::select! {
            status = finish(follower, Form::for_stdout()) => status.map_err(|error| match error.downcast() {
                Ok(cause) => Error::Adrift { id: job.id, cause: Box::new(cause) }.into(),
                Err(other) => other,
            }),
            () = forward => Ok(code::INTERRUPTED),
        }
    }
}

#[derive(clap::Args)]
pub(crate) struct Wait {
    /// The session, live or not
    session: String,

    /// What `run --background` printed; the latest job by default
    id: Option<String>,

    /// Print no output
    #[arg(long, short)]
    quiet: bool,

    #[command(flatten)]
    target: Target,
}

impl Wait {
    pub(crate) async fn run(self) -> anyhow::Result<u8> {
        let (form, offset) =
            if self.quiet { (Form::Nothing, u64::MAX) } else { (Form::for_stdout(), 0) };
        finish(
            self.target.client()?.follow(&self.session, Source::Job { id: self.id }, offset),
            form,
        )
        .await
    }
}

async fn finish(mut follower: Follower, form: Form) -> anyhow::Result<u8> {
    let printed = print(&mut follower, form).await?;
    let end = follower.end().unwrap_or(End::Lost);
    match end {
        End::Exited { code } if printed == Printed::Part => {
            sandwire_cli::warn(
                NAME,
                format_args!("the command exited with {code}, but its output is not whole"),
            );
        }
        End::Exited { .. } => {}
        End::TimedOut => sandwire_cli::warn(NAME, "the command timed out"),
        End::Stopped => {
            sandwire_cli::warn(NAME, "the command was stopped, or its session was killed")
        }
        End::Lost => sandwire_cli::warn(
            NAME,
            "the command's guardian or shell died, so the outcome is unknown",
        ),
    }
    Ok(if printed == Printed::Part { code::FAILED } else { end.process_code() })
}

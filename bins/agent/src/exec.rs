use std::io;

use sandwire_cli::{EnvArgs, code};
use sandwire_exec::{Command, Error, StartFailure};
use sandwire_transport::stdio;

use crate::NAME;
use crate::target::Target;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The program and its arguments; no shell sees them
    #[arg(required = true, trailing_var_arg = true)]
    argv: Vec<String>,

    #[command(flatten)]
    env: EnvArgs,

    /// Ask the agent for no extension
    #[arg(long)]
    plain: bool,

    #[command(flatten)]
    target: Target,
}

impl Args {
    pub(crate) async fn run(self) -> anyhow::Result<u8> {
        let mut command = Command::new(&self.argv[0]);
        command.args(&self.argv[1..]).envs(self.env.variables()?);
        let agent = self.target.connector()?.agent().await?;
        match command.run(agent, stdio::stdin()?, stdio::stdout()?, stdio::stderr()?).await {
            Ok(status) => Ok(status.process_code()),
            Err(Error::Local { cause, .. }) if cause.kind() == io::ErrorKind::BrokenPipe => {
                Ok(code::BROKEN_PIPE)
            }
            Err(error @ Error::Start { failure, .. }) => {
                sandwire_cli::warn(NAME, error);
                Ok(match failure {
                    StartFailure::NotFound => code::NOT_FOUND,
                    StartFailure::CannotRun => code::CANNOT_RUN,
                })
            }
            Err(error) => Err(error.into()),
        }
    }
}

use std::io::Read;

use anyhow::{Context, ensure};
use sandwire_adapter::Jobs;
use sandwire_adapter::proto::{Operation, Request};
use sandwire_cli::EnvArgs;

use crate::target::Target;

/// The event goes into the job's environment, where one variable may hold 128 KiB.
const MAX_REQUEST_BYTES: u64 = 120 << 10;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// resolve, execute or cancel; the request is read from stdin
    operation: Operation,

    /// The job, for /bin/sh -c
    #[arg(long, value_name = "SHELL COMMAND")]
    run: String,

    /// Where the job runs [default: here for `local`, and else the home directory]
    #[arg(long, value_name = "DIR")]
    cwd: Option<String>,

    #[command(flatten)]
    env: EnvArgs,

    #[command(flatten)]
    target: Target,
}

impl Args {
    pub(crate) async fn run(self) -> anyhow::Result<u8> {
        let mut text = Vec::new();
        std::io::stdin().take(8 * MAX_REQUEST_BYTES).read_to_end(&mut text)?;
        let request = Request::parse(&text).context("invalid request")?;
        ensure!(
            request.operation() == self.operation,
            "the request is for {}, not {}",
            request.operation(),
            self.operation
        );
        if let Request::Resolve(execution) | Request::Execute(execution) = &request {
            ensure!(
                serde_json::to_vec(&execution.event)?.len() as u64 <= MAX_REQUEST_BYTES,
                "the event is over {MAX_REQUEST_BYTES} bytes"
            );
        }
        let directory = self.cwd.or(self.target.shared_directory());
        let jobs = Jobs {
            client: self.target.client()?,
            command: self.run,
            directory,
            env: self.env.text_variables()?,
        };
        jobs.answer(&request, &mut sandwire_transport::stdio::stdout()?).await?;
        Ok(0)
    }
}

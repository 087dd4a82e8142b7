use std::time::Duration;

use sandwire_cli::{code, warn};
use sandwire_session::{Client, Source, Waited};
use sandwire_transport::Printable;

use crate::NAME;
use crate::jobs::describe_end;
use crate::output::{Form, exit_code, print, warn_of_memory_kill};
use crate::target::Target;

/// The job has ended before a line matched. Its own status would not do, since that may be 0.
const NO_MATCH: u8 = 1;

const TIMED_OUT: u8 = 124;

#[derive(clap::Args)]
pub(crate) struct Wait {
    /// The session, live or not
    session: String,

    /// What `run --background` printed, or what `run --key` was given; the latest job by default
    #[arg(value_name = "ID|KEY")]
    job: Option<String>,

    /// Wait for a line of its output that matches, and print only that; exit with 1 if the job ends
    /// first
    #[arg(long = "for", value_name = "REGEX", allow_hyphen_values = true)]
    pattern: Option<String>,

    /// Give up after this long, exit with 124, and leave the job alone
    #[arg(long, value_name = "DURATION", value_parser = sandwire_cli::duration)]
    timeout: Option<Duration>,

    /// Print no output
    #[arg(long, short)]
    quiet: bool,

    #[command(flatten)]
    target: Target,
}

impl Wait {
    pub(crate) async fn run(self) -> anyhow::Result<u8> {
        let client = self.target.client()?;
        let mut wait = sandwire_session::Wait::new();
        if let Some(job) = &self.job {
            wait.job(job);
        }
        if let Some(timeout) = self.timeout {
            wait.timeout(timeout);
        }
        if let Some(pattern) = &self.pattern {
            return self.report(client.wait(&self.session, wait.line_matching(pattern)).await?);
        }
        // Once the job has ended in time, all its output is printed, however long that takes.
        let time_up = async {
            if self.timeout.is_none()
                || client.wait(&self.session, &wait).await? != Waited::TimedOut
            {
                std::future::pending().await
            }
            self.report(Waited::TimedOut)
        };
        tokio::select! {
            biased;
            code = self.print_to_end(&client) => code,
            code = time_up => code,
        }
    }

    async fn print_to_end(&self, client: &Client) -> anyhow::Result<u8> {
        let (form, offset) =
            if self.quiet { (Form::Nothing, u64::MAX) } else { (Form::for_command(), 0) };
        let source = Source::Job { id: self.job.clone() };
        let mut follower = client.follow(&self.session, source, offset);
        let printed = print(&mut follower, form).await?;
        Ok(exit_code(&follower, printed))
    }

    fn report(&self, waited: Waited) -> anyhow::Result<u8> {
        match waited {
            Waited::Matched { line, .. } => {
                if !self.quiet {
                    sandwire_cli::print(Printable(String::from_utf8_lossy(&line)))?;
                }
                Ok(0)
            }
            Waited::Ended { job, unsearched_bytes } => {
                warn_of_memory_kill(job.usage);
                let end = describe_end(&job);
                warn(NAME, format_args!("the job has ended ({end}), and no line has matched"));
                if unsearched_bytes == 0 {
                    return Ok(NO_MATCH);
                }
                let unsearched = "bytes of its output are gone, and were not searched";
                warn(NAME, format_args!("{unsearched_bytes} {unsearched}"));
                Ok(code::FAILED)
            }
            Waited::TimedOut => {
                warn(NAME, "the time to wait is up; the job is left alone");
                Ok(TIMED_OUT)
            }
        }
    }
}

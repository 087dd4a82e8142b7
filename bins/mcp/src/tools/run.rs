//! `run`.

use sandwire::fs;
use sandwire::session::{Command, End, Stdio};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::report::{DEFAULT_WAIT_SECONDS, Report, start_and_end};
use super::{Call, Effect, Tool};
use crate::error::Error;
use crate::place::Place;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Run {
    /// Shell text, of any number of lines.
    command: String,
    /// Return at once with a job, as for a server. It gets a copy of the shell, and without `stdin`
    /// its input stays open for job_input.
    #[serde(default)]
    background: bool,
    /// The command's whole input. Without it, a command that reads gets the end of its input at once.
    #[serde(skip_serializing_if = "Option::is_none")]
    stdin: Option<String>,
    /// Give it a terminal, for a program that prompts or needs one. Answer it with job_input.
    #[serde(default)]
    terminal: bool,
    /// How long to wait for its end before it is handed back as a job. Default 30, or 0 in the
    /// background.
    #[serde(skip_serializing_if = "Option::is_none")]
    wait_seconds: Option<f64>,
    /// A directory for this command alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    cwd: Option<String>,
}

impl Tool for Run {
    const NAME: &str = "run";
    const TITLE: &str = "Run a command";
    const DESCRIPTION: &str = "Runs a command in the sandbox's lasting shell: bash, or sh where \
        there is none. `cd` and exported variables carry over to later calls. A command that \
        outlasts the wait is not killed: it goes on as a job, for job_wait, job_output, job_input \
        and job_kill. Calls may run in parallel. Of long output you get the start and the end, so \
        there is no need for head or tail.";
    const EFFECT: Effect = Effect::Anything;
    type Answer = Report;

    fn normalize(&mut self, place: &Place) {
        self.cwd = self.cwd.take().filter(|cwd| !cwd.is_empty()).map(|cwd| place.resolve(&cwd));
        self.stdin.take_if(|stdin| stdin.is_empty());
    }

    async fn call(self, call: Call) -> Result<Report, Error> {
        // As a task, so that it is still there to stop the command after a cancellation.
        tokio::spawn(self.run(call)).await?
    }
}

impl Run {
    async fn run(self, call: Call) -> Result<Report, Error> {
        let Call { workspace, place, cancelled, .. } = &call;
        let sessions = workspace.sessions();
        let directory = self.cwd.as_ref().unwrap_or(&place.directory);
        let default_wait = if self.background { 0.0 } else { DEFAULT_WAIT_SECONDS };
        let limits = start_and_end(self.wait_seconds.unwrap_or(default_wait));
        let command = self.command(directory, &place.project);
        if cancelled.is_cancelled() {
            return Err(Error::Cancelled);
        }
        let started = sessions.start_summarized(workspace.session(), &command, limits).await;
        let started = started.map_err(Error::Start)?;
        let id = started.job().id.clone();
        workspace.memory.update_job(&id, |job| {
            job.directory = Some(directory.clone());
            job.keeps_cd = !self.background && self.cwd.is_none();
        });
        let Some(summary) = cancelled.run_until_cancelled(started.finish()).await else {
            sessions.stop(workspace.session(), &id).await?;
            return Err(Error::Cancelled);
        };
        let summary = summary?;
        if summary.job.end == Some(End::NotStarted) && self.cwd.is_none() {
            leave_directory_if_gone(&call).await?;
        }
        Report::new(&call, summary, 0).await
    }

    fn command(&self, directory: &str, project: &str) -> Command {
        let mut command = Command::new(&self.command);
        command.workspace(project).cwd(directory);
        if self.background {
            // Or Python would keep a server's "Serving on" in its buffer, where job_wait cannot see it.
            command.background().env("PYTHONUNBUFFERED", "1");
        } else {
            command.beside_if_busy();
        }
        if let Some(stdin) = &self.stdin {
            command.input(stdin.clone());
        }
        // A daemon that is too old for pipes then says so. It would not tell of a `cd` either.
        command.stdio(if self.terminal { Stdio::Terminal } else { Stdio::Pipes });
        command
    }
}

/// Or no later command could run, not even a `cd`.
async fn leave_directory_if_gone(Call { workspace, place, .. }: &Call) -> Result<(), Error> {
    // The dot makes it fail also for a directory that cannot be entered.
    let found = workspace.files().await?.stat(format!("{}/.", place.directory)).await;
    if matches!(found, Err(fs::Error::File { .. })) {
        let refuge = if place.directory == place.project { &place.home } else { &place.project };
        workspace.change_directory(&place.directory, refuge);
    }
    Ok(())
}

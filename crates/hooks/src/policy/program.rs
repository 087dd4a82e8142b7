//! A handler that is a program: an event on its stdin, a decision or nothing on its stdout.

use std::io;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::Pid;
use sandwire_hooks_proto::{Decision, Event, Kind, MAX_FRAME_BYTES};
use sandwire_transport::KillGroupOnDrop;
use serde::Deserialize;
use serde::de::Error as _;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout, timeout_at};

use super::fields::{duration, one_or_more};
use super::rule::tool_calls;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Program {
    #[serde(default = "tool_calls", deserialize_with = "one_or_more")]
    on: Vec<Kind>,
    #[serde(deserialize_with = "one_or_more")]
    command: Vec<String>,
    #[serde(default, deserialize_with = "duration")]
    timeout: Option<Duration>,
}

#[derive(Debug, thiserror::Error)]
#[error("the handler {program} {cause}")]
pub(super) struct Error {
    program: String,
    cause: Cause,
}

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error("cannot run: {0}")]
    Io(#[from] io::Error),
    #[error("failed ({0})")]
    Failed(ExitStatus),
    #[error("did not answer in time")]
    TimedOut,
    #[error("printed too much")]
    TooMuchOutput,
    #[error("printed no decision")]
    InvalidAnswer(#[from] serde_json::Error),
}

impl Error {
    /// What to add for the host. It can quote the handler's answer, and so stays out of the log.
    pub(super) fn detail(&self) -> String {
        if let Cause::InvalidAnswer(mistake) = &self.cause {
            format!(": {mistake}")
        } else {
            String::new()
        }
    }
}

impl Program {
    pub(super) fn wants(&self, event: &Event) -> bool {
        self.on.contains(&event.kind)
    }

    pub(super) fn command(&self) -> &[String] {
        &self.command
    }

    pub(super) async fn ask(
        &self,
        event: &Event,
        folder: &Path,
        running: &Semaphore,
        deadline: Instant,
    ) -> Result<Decision, Error> {
        let asking = async {
            let _permit = running.acquire().await;
            timeout(self.timeout.unwrap_or(Duration::MAX), self.run(event, folder)).await
        };
        let answer = timeout_at(deadline, asking).await.flatten().unwrap_or(Err(Cause::TimedOut));
        answer.map_err(|cause| Error { program: self.command[0].clone(), cause })
    }

    async fn run(&self, event: &Event, folder: &Path) -> Result<Decision, Cause> {
        let name = &self.command[0];
        let mut command =
            Command::new(if name.contains('/') { folder.join(name) } else { name.into() });
        command
            .args(&self.command[1..])
            .current_dir(folder)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut child = command.spawn()?;
        let leader = child.id().and_then(|id| Pid::from_raw(id.cast_signed()));
        let group = leader.map(KillGroupOnDrop::new);
        let (mut stdin, stdout) =
            child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        let mut question = serde_json::to_vec(event)?;
        let mut answer = Vec::new();
        question.push(b'\n');
        let write = async move {
            // It may decide without reading.
            _ = stdin.write_all(&question).await;
            Ok(())
        };
        let read = async {
            let count = stdout.take(MAX_FRAME_BYTES as u64).read_to_end(&mut answer).await?;
            if count < MAX_FRAME_BYTES { Ok(()) } else { Err(Cause::TooMuchOutput) }
        };
        let wait = async {
            let status = child.wait().await?;
            // What it left behind would hold the pipes open.
            drop(group);
            if status.success() { Ok(()) } else { Err(Cause::Failed(status)) }
        };
        tokio::try_join!(write, read, wait)?;
        Ok(parse(&answer)?)
    }
}

fn parse(answer: &[u8]) -> serde_json::Result<Decision> {
    let answer = answer.strip_prefix("\u{feff}".as_bytes()).unwrap_or(answer).trim_ascii();
    let decision: Decision = match answer.first() {
        None => Decision::default(),
        Some(b'{') => serde_json::from_slice(answer)?,
        Some(_) => return Err(serde_json::Error::custom("expected a JSON object")),
    };
    if decision.input.as_ref().is_some_and(|input| !input.get().starts_with('{')) {
        return Err(serde_json::Error::custom("`input` must be an object"));
    }
    Ok(decision)
}

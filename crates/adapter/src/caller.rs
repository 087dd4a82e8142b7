//! The calling side.

use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use crate::Error;
use crate::invocation::Invocation;
use crate::proto::{
    self, Attempt, Cancellation, Checkpoint, Execution, Message, MessageType, Operation, Request,
};

/// Upstream's workers have this, and no adapter may.
const WORKERS_SECRET: &str = "TEMPORAL_BEADS_DOLT_PASSWORD";

/// An adapter program. It is started anew for each operation, in a process group of its own, which
/// is killed on any error and when the future or the [`Running`] is dropped.
#[derive(Debug, Clone)]
pub struct Adapter {
    program: PathBuf,
    directory: PathBuf,
    env: Option<Vec<(OsString, OsString)>>,
    /// By operation.
    timeouts: [Duration; 3],
    pipe_wait: Duration,
}

impl Adapter {
    /// Runs `program` in `directory`. Both are absolute, and are checked now.
    pub fn new(program: impl Into<PathBuf>, directory: impl Into<PathBuf>) -> Result<Self, Error> {
        let (program, directory): (PathBuf, PathBuf) = (program.into(), directory.into());
        let is_executable = program
            .metadata()
            .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0);
        if !program.is_absolute() || !is_executable {
            return Err(Error::Config {
                path: program,
                must_be: "the absolute path of an executable file",
            });
        }
        if !directory.is_absolute() || !directory.is_dir() {
            return Err(Error::Config {
                path: directory,
                must_be: "the absolute path of a directory",
            });
        }
        let timeouts = [5 * 60, 24 * 60 * 60, 10].map(Duration::from_secs);
        Ok(Self { program, directory, env: None, timeouts, pipe_wait: Duration::from_secs(10) })
    }

    /// Gives it exactly these variables. By default it gets this process's, less
    /// `TEMPORAL_BEADS_DOLT_PASSWORD`.
    pub fn env(
        self,
        variables: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
    ) -> Self {
        Self {
            env: Some(
                variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect(),
            ),
            ..self
        }
    }

    /// How long `operation` may take. The defaults are 5 min to resolve, 24 h to execute and 10 s to
    /// cancel.
    pub fn timeout(mut self, operation: Operation, timeout: Duration) -> Self {
        self.timeouts[operation as usize] = timeout;
        self
    }

    /// How long its output may stay open after its exit. The default is 10 s.
    pub fn pipe_wait(self, pipe_wait: Duration) -> Self {
        Self { pipe_wait, ..self }
    }

    /// The session for `execution`'s work.
    pub async fn resolve(&self, execution: &Execution) -> Result<String, Error> {
        let request = Request::Resolve(Execution {
            session_id: String::new(),
            resume_from: None,
            ..execution.clone()
        });
        match self.only_answer(&request, MessageType::Resolved).await? {
            Message::Resolved { session_id } => Ok(session_id),
            other => Err(proto::Error::Unexpected((&other).into()).into()),
        }
    }

    /// Starts the work or attaches to it. Needs a tokio runtime.
    pub fn execute(&self, execution: &Execution) -> Result<Running, Error> {
        Ok(Running {
            invocation: self.start(&Request::Execute(execution.clone()))?,
            attempt: Some(Attempt::new(execution)),
        })
    }

    /// Ends the work.
    pub async fn cancel(&self, cancellation: Cancellation) -> Result<(), Error> {
        self.only_answer(&Request::Cancel(cancellation), MessageType::Canceled).await.map(drop)
    }

    async fn only_answer(
        &self,
        request: &Request,
        expected: MessageType,
    ) -> Result<Message, Error> {
        let mut invocation = self.start(request)?;
        let mut answer = None;
        while let Some(message) = invocation.next().await? {
            let found = MessageType::from(&message);
            if found != expected || answer.replace(message).is_some() {
                return Err(proto::Error::Unexpected(found).into());
            }
        }
        Ok(answer.ok_or(proto::Error::Missing(expected))?)
    }

    fn start(&self, request: &Request) -> Result<Invocation, Error> {
        let mut command = Command::new(&self.program);
        match &self.env {
            Some(exact) => command.env_clear().envs(exact.iter().cloned()),
            None => command.env_remove(WORKERS_SECRET),
        };
        command.current_dir(&self.directory);
        Invocation::start(
            command,
            request,
            self.timeouts[request.operation() as usize],
            self.pipe_wait,
        )
    }
}

/// An `execute` that is under way. Dropping it kills the adapter, and leaves the work running.
pub struct Running {
    invocation: Invocation,
    /// `None` after an error.
    attempt: Option<Attempt>,
}

impl Running {
    /// The next new checkpoint, or `None` once the adapter has exited. Dropping the future loses
    /// nothing.
    pub async fn progress(&mut self) -> Result<Option<Checkpoint>, Error> {
        let next = async {
            while let Some(attempt) = &mut self.attempt
                && let Some(message) = self.invocation.next().await?
            {
                if let Some(checkpoint) = attempt.accept(message)? {
                    return Ok(Some(checkpoint.clone()));
                }
            }
            Ok(None)
        };
        next.await.inspect_err(|_| {
            self.attempt = None;
            self.invocation.kill();
        })
    }

    /// Waits for the end. Returns the checkpoint that records the completion, with its artifacts.
    pub async fn finish(mut self) -> Result<Checkpoint, Error> {
        while self.progress().await?.is_some() {}
        Ok(self.attempt.ok_or(proto::Error::Missing(MessageType::Result))?.finish()?)
    }
}

impl std::fmt::Debug for Running {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_tuple("Running").field(&self.attempt).finish()
    }
}

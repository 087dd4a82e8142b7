//! Starting commands.

use std::time::Duration;

use sandwire_session_proto::stream::{End, Job, Source, StartParams};
use sandwire_session_proto::{Capability, NegotiationError, call};

use super::{Client, Error, Follower, Piece};
use crate::LineEnds;

/// Shell text to run in a session.
#[derive(Debug, Clone)]
pub struct Command {
    pub(super) params: StartParams,
    output_limit: usize,
}

/// All that a command printed, and how it ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Output {
    /// How it ended.
    pub end: End,
    /// Its stdout and stderr as the terminal mixed them, with `\n` line ends.
    pub bytes: Vec<u8>,
}

impl Command {
    /// Any shell text, of any length and any number of lines.
    pub fn new(text: impl Into<String>) -> Self {
        Self {
            params: StartParams { command: text.into(), ..StartParams::default() },
            output_limit: 64 << 20,
        }
    }

    /// Runs at most once in its session under this key, whatever crashes. A repeat finds the first run.
    pub fn key(&mut self, key: impl Into<String>) -> &mut Self {
        (self.params.key, self.params.durable) = (key.into(), true);
        self
    }

    /// Runs in a new shell, beside whatever else the session runs. That shell begins in the
    /// session's directory, without its variables.
    pub fn background(&mut self) -> &mut Self {
        self.params.background = true;
        self
    }

    /// Has the shell change to `directory` first. It stays there.
    pub fn cwd(&mut self, directory: impl Into<String>) -> &mut Self {
        self.params.cwd = Some(directory.into());
        self
    }

    /// Has the shell export variables first. It keeps them.
    pub fn envs(
        &mut self,
        variables: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> &mut Self {
        self.params
            .env
            .extend(variables.into_iter().map(|(name, value)| (name.into(), value.into())));
        self
    }

    /// Has the guardian end it after this long, whether or not a client is there.
    pub fn timeout(&mut self, timeout: Duration) -> &mut Self {
        self.params.timeout_ms = Some(timeout.as_millis().try_into().unwrap_or(u64::MAX));
        self
    }

    /// Where the session begins if this command creates it. The default is the user's home.
    pub fn workspace(&mut self, directory: impl Into<String>) -> &mut Self {
        self.params.workspace_root = Some(directory.into());
        self
    }

    /// The most bytes that [`Client::output`] collects. The default is 64 MiB.
    pub fn output_limit(&mut self, bytes: usize) -> &mut Self {
        self.output_limit = bytes;
        self
    }
}

impl Client {
    /// Starts `command` in `session`, which is created if need be, and returns the job with a
    /// reader of its output. The job does not depend on that reader.
    pub async fn start(&self, session: &str, command: &Command) -> Result<(Job, Follower), Error> {
        let mut params = StartParams { thread_id: session.into(), ..command.params.clone() };
        if params.key.is_empty() {
            params.key = crate::random_name();
        }
        match self.insist::<call::Start>(&params, Duration::ZERO).await {
            Ok(job) => {
                let follower = self.follow(session, Source::Job { id: Some(job.id.clone()) }, 0);
                Ok((job, follower))
            }
            Err(Error::Unsupported(NegotiationError::Missing(Capability::Streams))) => {
                self.start_plainly(params).await
            }
            Err(error) => Err(error),
        }
    }

    /// Runs `command` in `session`, and collects its output.
    pub async fn output(&self, session: &str, command: &Command) -> Result<Output, Error> {
        let (Job { id, .. }, mut follower) = self.start(session, command).await?;
        let (mut bytes, mut ends) = (Vec::new(), LineEnds::default());
        loop {
            match follower.next().await {
                Ok(Some(Piece::Data(data))) => bytes.extend(ends.convert(&data)),
                Ok(Some(Piece::Gone(_) | Piece::Truncated)) => {
                    return Err(Error::Incomplete { id });
                }
                Ok(None) => break,
                Err(cause) => return Err(Error::Adrift { id, cause: Box::new(cause) }),
            }
            if bytes.len() > command.output_limit {
                return Err(Error::Incomplete { id });
            }
        }
        bytes.extend(ends.finish());
        Ok(Output { end: follower.end().unwrap_or(End::Lost), bytes })
    }
}

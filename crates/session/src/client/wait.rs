//! Waiting for a job's end, or for a line of its output. The daemon does the waiting and the
//! searching.

use std::time::Duration;

use bytes::Bytes;
use sandwire_session_proto::call;
use sandwire_session_proto::follow::{Close, Event, Packet};
use sandwire_session_proto::jobs::WaitParams;
use sandwire_session_proto::stream::{Job, Source};
use sandwire_transport::LinkError;
use tokio::time::{Instant, timeout_at};

use super::retry::Retry;
use super::{Client, Error};
use crate::link::Link;

/// How long after a timeout the daemon's answer is still waited for.
const LATE_ANSWER: Duration = Duration::from_secs(2);

/// What [`Client::wait`] waits for. Unless told otherwise, that is the end of the latest job.
#[derive(Debug, Clone, Default)]
pub struct Wait {
    job: Option<String>,
    pattern: Option<String>,
    timeout: Option<Duration>,
}

/// What has ended a [`Client::wait`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Waited {
    /// A line has matched.
    Matched {
        /// The job, which may have ended too.
        job: Job,
        /// At most 64 KiB of that line, without its end and its escape sequences.
        line: Bytes,
    },
    /// The job has ended, and no line has matched.
    Ended {
        /// The job.
        job: Job,
        /// How much of its output could not be searched, because it is no longer kept.
        unsearched_bytes: u64,
    },
    /// The time is up. The job is left alone.
    TimedOut,
}

impl Wait {
    /// For the end of the latest job, without a time limit.
    pub fn new() -> Self {
        Self::default()
    }

    /// For the job with this id or key.
    pub fn job(&mut self, job: impl Into<String>) -> &mut Self {
        self.job = Some(job.into());
        self
    }

    /// Also for a line of its output, from its first on, that matches this regular expression. The
    /// syntax is that of the crate `regex`. An unfinished line, such as a prompt, counts if it
    /// matches however it goes on.
    pub fn line_matching(&mut self, pattern: impl Into<String>) -> &mut Self {
        self.pattern = Some(pattern.into());
        self
    }

    /// For at most this long. With zero it only looks.
    pub fn timeout(&mut self, timeout: Duration) -> &mut Self {
        self.timeout = Some(timeout);
        self
    }
}

/// What a stream has brought.
struct Received {
    line: Option<Bytes>,
    gone: u64,
    close: Close,
}

impl Client {
    /// Waits, also across lost links. None of the job's output crosses the link but the line that
    /// matches. Dropping the future leaves the job alone.
    pub async fn wait(&self, session: &str, wait: &Wait) -> Result<Waited, Error> {
        let deadline = deadline(wait);
        let waited = async {
            match self.wait_in_daemon(session, wait).await {
                Err(error) if error.means_no_jobs() && wait.pattern.is_none() => {
                    self.wait_by_reading(session, wait, deadline).await
                }
                waited => waited.map_err(|error| error.needing_jobs("wait for a line")),
            }
        };
        // The time runs out also while the link is down.
        match deadline.and_then(|deadline| deadline.checked_add(LATE_ANSWER)) {
            Some(last) => timeout_at(last, waited).await.unwrap_or(Ok(Waited::TimedOut)),
            None => waited.await,
        }
    }

    pub(super) async fn wait_in_daemon(&self, session: &str, wait: &Wait) -> Result<Waited, Error> {
        let deadline = deadline(wait);
        let mut params = WaitParams {
            thread_id: session.into(),
            id: wait.job.clone(),
            pattern: wait.pattern.clone(),
            keepalive_ms: self.keepalive().as_millis() as u64,
            ..Default::default()
        };
        let mut retry = Retry::new(&self.connector);
        let Received { line, gone, close } = loop {
            let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            params.timeout_ms = left.map(|left| left.as_millis().try_into().unwrap_or(u64::MAX));
            match self.attempt_wait(&mut params, &mut retry).await {
                Ok(heard) => break heard,
                Err(error) => retry.pause(error).await?,
            }
        };
        if let Some(error) = close.error {
            return Err(error.into());
        }
        let job = close.job.ok_or_else(|| LinkError::protocol("a close without its job"))?;
        Ok(match line {
            Some(line) => Waited::Matched { job, line },
            None if job.end.is_some() => Waited::Ended { job, unsearched_bytes: gone },
            None => Waited::TimedOut,
        })
    }

    async fn attempt_wait(
        &self,
        params: &mut WaitParams,
        retry: &mut Retry,
    ) -> Result<Received, Error> {
        let mut connection = self.connection().await?;
        let heard = async {
            let following = connection.call::<call::Wait>(params, self.keepalive()).await?;
            retry.note_progress();
            // "The latest" must not become another job after a lost link.
            params.id = following.job.map(|job| job.id).or(params.id.take());
            self.hear(connection.link()).await
        };
        let heard = heard.await;
        self.release(connection, heard.as_ref().err());
        heard
    }

    async fn hear(&self, link: &mut Link) -> Result<Received, Error> {
        let mut line = None;
        let mut gone = 0;
        loop {
            let body = link.incoming.receive(self.silence()).await.map_err(Error::unreadable)?;
            match Packet::parse(body.ok_or_else(LinkError::closed)?).map_err(LinkError::protocol)? {
                Packet::Close(close) => return Ok(Received { line, gone, close }),
                Packet::Output { data, .. } => line = Some(data),
                Packet::Event(Event::Gone { bytes, .. }) => gone = bytes,
                Packet::Event(_) => {
                    link.outgoing.queue_event(Event::Keepalive);
                    link.outgoing.flush(self.silence()).await.map_err(LinkError::from)?;
                }
                Packet::Input { .. } => {
                    return Err(LinkError::protocol("input from the daemon").into());
                }
            }
        }
    }

    /// For an older daemon, which tells of a job's end only to those who read it.
    async fn wait_by_reading(
        &self,
        session: &str,
        wait: &Wait,
        deadline: Option<Instant>,
    ) -> Result<Waited, Error> {
        let source = Source::Job { id: wait.job.clone() };
        let mut follower = self.read(session, source, u64::MAX);
        while follower.next().await?.is_some() {}
        if follower.end().is_none() {
            let source = Source::Job { id: follower.job().map(|job| job.id.clone()) };
            follower = self.follow(session, source, u64::MAX);
            let end = async {
                while follower.next().await?.is_some() {}
                Ok::<_, Error>(())
            };
            match deadline {
                Some(deadline) => timeout_at(deadline, end).await.unwrap_or(Ok(()))?,
                None => end.await?,
            }
        }
        Ok(match follower.job().filter(|job| job.end.is_some()) {
            Some(job) => Waited::Ended { job: job.clone(), unsearched_bytes: 0 },
            None => Waited::TimedOut,
        })
    }
}

fn deadline(wait: &Wait) -> Option<Instant> {
    Instant::now().checked_add(wait.timeout?)
}

//! Listing jobs, and ending them with a signal.

use std::time::Duration;

use sandwire_session_proto::jobs::{JobList, JobsParams, ListedJob, Signal, TerminateParams};
use sandwire_session_proto::stream::Job;
use sandwire_session_proto::{Capability, Code, SessionParams, call};
use sandwire_transport::LinkError;

use super::manage::SLOW;
use super::{Client, Error};

/// How much [`Client::all_jobs`] collects. The default limits on the store stay well below it.
const MOST_LISTED_BYTES: usize = 256 << 20;

impl Client {
    /// The newest `last` jobs of `session`, or of all sessions, and any older ones that still run.
    /// The sessions may have ended.
    pub async fn jobs(&self, session: Option<&str>, last: u32) -> Result<JobList, Error> {
        let thread_id = session.map(Into::into);
        self.list_jobs(&JobsParams { thread_id, last: Some(last), ..Default::default() }).await
    }

    /// Every job on record of `session`, or of all sessions. It leaves out the oldest only when the
    /// others take 256 MiB, and then sets [`JobList::earlier`].
    pub async fn all_jobs(&self, session: Option<&str>) -> Result<JobList, Error> {
        let mut params = JobsParams { thread_id: session.map(Into::into), ..Default::default() };
        let mut jobs = Vec::new();
        let mut bytes = 0;
        loop {
            let page = self.list_jobs(&params).await?;
            let is_last = page.earlier.is_none() || page.jobs.is_empty();
            bytes += page.jobs.iter().map(size_in_memory).sum::<usize>();
            jobs.extend(page.jobs.into_iter().rev());
            if is_last || bytes > MOST_LISTED_BYTES {
                jobs.reverse();
                return Ok(JobList { jobs, earlier: page.earlier, ..Default::default() });
            }
            params.before = page.earlier;
        }
    }

    async fn list_jobs(&self, params: &JobsParams) -> Result<JobList, Error> {
        let listed = self.call_with_retry::<call::Jobs>(params, SLOW).await;
        listed.map_err(|error| error.needing_jobs("list jobs"))
    }

    /// Sends `signal` to the processes of the job with this id or key, and kills those that are left
    /// after `grace`. It returns once they are gone.
    pub async fn terminate_job(
        &self,
        session: &str,
        job: &str,
        signal: Signal,
        grace: Duration,
    ) -> Result<Job, Error> {
        let job = self.send_terminate(session, Some(job), signal, grace).await?;
        Ok(job.ok_or_else(|| LinkError::protocol("an answer without its job"))?)
    }

    /// As [`kill`](Self::kill), but the session's processes first get `signal`, and `grace` to end.
    pub async fn terminate(
        &self,
        session: &str,
        signal: Signal,
        grace: Duration,
    ) -> Result<bool, Error> {
        match self.send_terminate(session, None, signal, grace).await {
            Ok(_) => Ok(true),
            // Control ends whatever a dead or stalled guardian has left.
            Err(Error::Daemon(error)) if [Code::NOT_FOUND, Code::STALLED].contains(&error.code) => {
                self.kill(session).await
            }
            Err(error) => Err(error),
        }
    }

    /// Only once, since many programs take a second signal as an order to give up.
    async fn send_terminate(
        &self,
        session: &str,
        job: Option<&str>,
        signal: Signal,
        grace: Duration,
    ) -> Result<Option<Job>, Error> {
        let params = TerminateParams {
            thread_id: session.into(),
            id: job.map(Into::into),
            signal,
            grace_ms: grace.as_millis().try_into().unwrap_or(u64::MAX),
            ..Default::default()
        };
        let terminated = self.call::<call::Terminate>(&params, grace.saturating_add(SLOW)).await;
        Ok(terminated.map_err(|error| error.needing_jobs("send a chosen signal"))?.job)
    }

    /// Fails unless the session's guardian knows of limits. An older one would ignore them.
    pub(super) async fn require_limits(&self, session: &str) -> Result<(), Error> {
        let params = SessionParams::new(session);
        let guardian = self.call_with_retry::<call::Negotiate>(&params, Duration::ZERO).await?;
        if guardian.negotiate(&[Capability::Jobs])?.has(Capability::Jobs) {
            return Ok(());
        }
        Err(Error::Outdated { wanted: "limit a job, so nothing ran" })
    }

    /// An older daemon says of every key that there is no such job. This tells the two apart.
    pub(super) async fn explain_missing(&self, session: &str, job: &str, error: Error) -> Error {
        let is_id = job.len() == 16 && job.bytes().all(|byte| byte.is_ascii_hexdigit());
        let is_missing = matches!(&error, Error::Daemon(error) if error.code == Code::NOT_FOUND);
        if is_missing && !is_id {
            let probe = self
                .wait_in_daemon(session, super::Wait::new().job(job).timeout(Duration::ZERO))
                .await;
            if probe.is_err_and(|error| error.means_no_jobs()) {
                return Error::Outdated { wanted: "find a job by its key" };
            }
        }
        error
    }
}

fn size_in_memory(listed: &ListedJob) -> usize {
    let texts = [
        Some(&listed.thread_id),
        Some(&listed.job.id),
        listed.key.as_ref(),
        listed.command.as_ref(),
    ];
    size_of::<ListedJob>() + texts.into_iter().flatten().map(String::len).sum::<usize>()
}

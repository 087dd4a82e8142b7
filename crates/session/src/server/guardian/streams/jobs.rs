//! The guardian's answers to `sandwire.jobs`, `sandwire.wait` and `sandwire.terminate`.

use sandwire_session_proto::RpcError;
use sandwire_session_proto::jobs::{JobList, WaitParams};
use sandwire_session_proto::stream::{self, Source};

use super::{Found, Streams};
use crate::link::Link;
use crate::server::delivery::{job_not_found, unreadable};
use crate::server::guardian::core::{Session, Termination};
use crate::server::rpc::Reply;
use crate::server::waiting;

impl Streams {
    /// The jobs of which the records on disk do not tell all. Control adds the others.
    pub(crate) async fn jobs(
        &self,
        name: &str,
        session: Option<&Session>,
    ) -> Result<JobList, RpcError> {
        let Some(session) = session else { return Ok(JobList::default()) };
        let records = session.records_in_memory().await;
        let mut jobs = self.recorder.describe(name, records).map_err(unreadable)?;
        for listed in &mut jobs {
            listed.queued = session.job(&listed.job.id).is_some_and(|job| job.awaits_its_turn());
        }
        Ok(JobList { jobs, ..Default::default() })
    }

    /// `call` is the request's id and params.
    pub(crate) async fn wait(
        &self,
        session: Option<&Session>,
        (id, params): (u64, &WaitParams),
        link: &mut Link,
    ) -> Result<Reply, RpcError> {
        let (reading, _) = self.open(session, &Source::Job { id: params.id.clone() }, 0).await?;
        waiting::serve(id, params, reading, link).await
    }
}

/// Ends the job that has `name` as its id or key.
pub(crate) async fn terminate(
    session: &Session,
    name: &str,
    termination: Termination,
) -> Result<stream::Job, RpcError> {
    let found = Found::by_name(session, name)?.ok_or_else(job_not_found)?;
    if let Some(job) = found.held() {
        job.terminate(termination);
        job.ended().await;
    }
    let job = found.describe();
    session.terminate_leftovers(&job.id, termination).await;
    Ok(job)
}

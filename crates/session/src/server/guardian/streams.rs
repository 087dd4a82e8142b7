//! Reading raw output from an offset that the client holds.

use std::rc::Rc;
use std::time::Duration;

use sandwire_session_proto::stream::{Chunk, ReadParams, Source};
use sandwire_session_proto::{Code, RpcError};

use super::job::Job;
use super::recorder::Recorder;
use super::session::Session;
use crate::server::store::Record;

pub(super) const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// Past this much output, a reader that has caught up lets more gather before it is answered.
/// A flood then costs a request for each large piece, and not for each line.
const FLOOD_BYTES: u64 = 64 << 10;
const GATHERING: Duration = Duration::from_millis(4);

pub(super) fn internal(cause: impl std::fmt::Display) -> RpcError {
    Code::INTERNAL.because(cause)
}

/// A job that this guardian holds, or the record of an older one.
pub(super) enum Found {
    Held(Rc<Job>),
    Stored(Record),
}

impl Found {
    pub(super) fn find(
        recorder: &Recorder,
        session: Option<&Rc<Session>>,
        id: Option<&str>,
    ) -> Result<Option<Self>, RpcError> {
        let held = session.and_then(|session| match id {
            Some(id) => session.lane_of(id)?.latest(),
            None => session.latest_job.borrow().clone(),
        });
        Ok(match held {
            Some(job) => Some(Self::Held(job)),
            None => recorder
                .dir
                .read_record(id)
                .map_err(internal)?
                .map(|record| Self::Stored(record.abandoned())),
        })
    }

    pub(super) fn record(&self) -> Record {
        match self {
            Self::Held(job) => job.record(),
            Self::Stored(record) => record.clone(),
        }
    }
}

pub(super) fn job_not_found() -> RpcError {
    Code::NOT_FOUND.because("job not found")
}

pub(super) async fn read(
    recorder: &Recorder,
    session: Option<&Rc<Session>>,
    params: ReadParams,
) -> Result<Chunk, RpcError> {
    let (wait, offset) = (LONGEST_WAIT.min(Duration::from_millis(params.wait_ms)), params.offset);
    recorder.touch();
    if let Source::Job { id } = &params.source {
        let found = Found::find(recorder, session, id.as_deref())?.ok_or_else(job_not_found)?;
        if let Found::Held(job) = &found {
            recorder.until(wait, || job.bytes.get() != offset || !job.is_running()).await;
            if offset > FLOOD_BYTES {
                recorder
                    .until(GATHERING.min(wait), || {
                        job.bytes.get().saturating_sub(offset) > 4 * FLOOD_BYTES
                            || !job.is_running()
                    })
                    .await;
            }
        }
        return recorder.log().read_job(&found.record(), offset).map_err(internal);
    }
    if let Source::Reports { id } = &params.source {
        let found = Found::find(recorder, session, Some(id))?.ok_or_else(job_not_found)?;
        if let Found::Held(job) = &found {
            recorder
                .until(wait, || {
                    !job.is_running()
                        || job.reports.as_ref().is_some_and(|it| it.len.get() != offset)
                })
                .await;
        }
        return Ok(recorder.dir.read_reports(found.record(), offset));
    }
    let viewed = session.filter(|_| params.source == Source::Terminal);
    let has_news = || {
        viewed.inspect(|session| session.offer_prompt());
        recorder.log().end() != offset || recorder.is_closed()
    };
    recorder.until(wait, has_news).await;
    let chunk = recorder.log().read(offset, params.source == Source::Terminal).map_err(internal)?;
    Ok(Chunk { closed: recorder.is_closed(), ..chunk })
}

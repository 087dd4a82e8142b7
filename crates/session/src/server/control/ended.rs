//! Answers for a session that has no guardian, from its files.

use sandwire_process::blocking;
use sandwire_session_proto::follow::Subject;
use sandwire_session_proto::jobs::Terminated;
use sandwire_session_proto::stream::{Source, StartParams};
use sandwire_session_proto::{Method, RpcError, call};

use crate::server::delivery::{self, Stream, job_not_found, unreadable};
use crate::server::reading::{Part, Reading, constant, stored_record};
use crate::server::rpc::{Exchange, Reply, reply};
use crate::server::store::{Log, Record, SessionDir, job_id};
use crate::server::{tail, waiting};

/// `None` means that the request is one that starts a guardian.
pub(super) async fn answer(
    dir: &SessionDir,
    exchange: &mut Exchange<'_>,
) -> Result<Option<Reply>, RpcError> {
    let request = exchange.request;
    Ok(match exchange.method {
        // Bad params must not use up the quota.
        Method::Negotiate | Method::Configure | Method::RunAction => {
            exchange.method.canonical_request(request)?;
            None
        }
        Method::Start => {
            let record = ended_solitary_job(dir, &request.params::<call::Start>()?).await?;
            record.map(|record| reply::<call::Start>(request, &record.job))
        }
        Method::Read => {
            let params = request.params::<call::Read>()?;
            let reading = open(dir, &params.source, params.offset).await?;
            Some(Reply::Output(delivery::chunk(reading, 0).await?))
        }
        Method::Follow => follow(dir, exchange).await?,
        Method::Wait => {
            let params = request.params::<call::Wait>()?;
            let reading = open(dir, &Source::Job { id: params.id.clone() }, 0).await?;
            Some(waiting::serve(request.id, &params, reading, exchange.link).await?)
        }
        Method::Terminate => {
            let id = request.params::<call::Terminate>()?.id;
            let record = record(dir, Some(&id.ok_or_else(RpcError::session_not_found)?)).await?;
            let terminated = Terminated { job: Some(record.job), ..Default::default() };
            Some(reply::<call::Terminate>(request, &terminated))
        }
        Method::Stop => {
            let record = record(dir, Some(&request.params::<call::Stop>()?.id)).await?;
            Some(reply::<call::Stop>(request, &record.job))
        }
        Method::InterruptJob => Some(reply::<call::InterruptJob>(request, &false)),
        _ => return Err(RpcError::session_not_found()),
    })
}

/// Its end needs no new guardian to tell.
async fn ended_solitary_job(
    dir: &SessionDir,
    params: &StartParams,
) -> Result<Option<Record>, RpcError> {
    if !params.solitary {
        return Ok(None);
    }
    stored_record(dir, Some(&job_id(&params.key))).await.map_err(unreadable)
}

async fn follow(dir: &SessionDir, exchange: &mut Exchange<'_>) -> Result<Option<Reply>, RpcError> {
    let params = exchange.request.params::<call::Follow>()?;
    let Subject::Read(source) = &params.subject else { return Ok(None) };
    let mut reading = open(dir, source, params.offset).await?;
    if let Some(lines) = params.tail {
        tail::skip_to_last(lines, &mut reading).await?;
    }
    let outgoing = &mut exchange.link.outgoing;
    let mut stream = Stream::open(exchange.request.id, &params, reading, None, outgoing)?;
    if stream.run(outgoing, |_| {}).await.is_err() {
        return Ok(Some(Reply::Broken));
    }
    stream.close(outgoing);
    Ok(Some(Reply::Streamed))
}

async fn open(dir: &SessionDir, source: &Source, offset: u64) -> Result<Reading, RpcError> {
    if !dir.exists().map_err(unreadable)? {
        return Err(RpcError::session_not_found());
    }
    let part = match source {
        Source::Log => Part::Log,
        Source::Terminal => Part::Terminal,
        Source::Job { id } => Part::job(constant(record(dir, id.as_deref()).await?)),
        Source::Reports { id } => {
            Part::Reports { record: constant(record(dir, Some(id)).await?), path: dir.reports() }
        }
    };
    let dir = dir.clone();
    let mut log = blocking(move || Log::open(&dir)).await.map_err(unreadable)?;
    log.closed = true;
    Ok(Reading::new(constant(log), part, offset))
}

async fn record(dir: &SessionDir, id: Option<&str>) -> Result<Record, RpcError> {
    stored_record(dir, id).await.map_err(unreadable)?.ok_or_else(job_not_found)
}

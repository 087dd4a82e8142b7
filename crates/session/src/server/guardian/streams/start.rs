//! Starting a job once for each key.

use std::path::{Path, PathBuf};
use std::time::Duration;

use sandwire_process::Limits;
use sandwire_session_proto::follow::{Input, Launch, Stdio};
use sandwire_session_proto::stream::StartParams;
use sandwire_session_proto::{Code, RpcError};

use super::Found;
use crate::server::guardian::core::{JobRequest, Persistence, Refusal, Role, Session, Wiring};
use crate::server::rpc::internal;
use crate::server::store::{digest, job_id};

const BESIDE: &str = "another command has the session's shell, so this one has a copy of it, \
                      and the variables that it sets are not kept";

/// Finds the job that has the key of `launch`, or starts it. `input` is its starter's.
pub(crate) async fn start(
    session: &Session,
    launch: Launch,
    input: Option<&Input>,
) -> Result<Found, RpcError> {
    let params = &launch.job;
    let id = job_id(&params.key);
    let asked = (&params.command, params.background, &params.cwd, &params.env);
    let limits = Limits { memory_bytes: params.limits.memory_bytes, pids: params.limits.pids };
    // Without limits, the hash is the one that earlier versions have stored.
    let mut asked = serde_json::to_vec(&asked).map_err(internal)?;
    if !limits.is_empty() {
        serde_json::to_writer(&mut asked, &params.limits).map_err(internal)?;
    }
    let digest = digest(asked, 16);
    if let Some(found) = Found::by_id(session, &id)? {
        let earlier = found.record().borrow().request.clone();
        let is_same =
            params.solitary || params.forestall || earlier.is_empty() || earlier == digest;
        if !is_same {
            return Err(Code::REFUSED
                .because("that key was used before for another command, or with other options"));
        }
        return Ok(found);
    }

    let role = role(session, &launch);
    if !limits.is_empty() && role != Role::Background {
        return Err(
            Code::REFUSED.because("nothing ran, because only a background job can have limits")
        );
    }
    let wiring = wiring(session, &launch, input)?;
    let request = JobRequest {
        id,
        key: params.durable.then(|| params.key.clone()),
        digest,
        limits,
        wiring,
        role,
        persistence: if params.durable { Persistence::DurableRecord } else { Persistence::Record },
        directory: params.cwd.as_deref().map(|cwd| resolve(cwd, params)),
        timeout: params.timeout_ms.map(Duration::from_millis),
        text: launch.job.command,
        variables: launch.job.env,
    };
    if launch.job.forestall {
        let job = session.forestall(request).map_err(internal)?;
        job.ended().await;
        return Ok(Found::Held(job));
    }
    let job = session.submit(request).map_err(|refusal| explain(refusal, &launch.job.thread_id))?;
    if launch.stdio == Stdio::PreferPipes && wiring == Wiring::Terminal {
        job.output.add_notice("a restricted shell has no pipes, so this has a terminal".into());
    }
    if role == Role::Beside {
        job.output.add_notice(BESIDE.into());
    }
    session.latest_key.replace(Some(launch.job.key));
    Ok(Found::Held(job))
}

fn role(session: &Session, launch: &Launch) -> Role {
    match launch {
        Launch { job: StartParams { solitary: true, .. }, .. } => Role::Solitary,
        Launch { job: StartParams { background: true, .. }, .. } => Role::Background,
        Launch { beside: true, .. } if session.running_foreground().is_some() => Role::Beside,
        Launch { queue: true, .. } => Role::Queued,
        Launch { .. } => Role::Foreground,
    }
}

fn wiring(session: &Session, launch: &Launch, input: Option<&Input>) -> Result<Wiring, RpcError> {
    let has_input = match input {
        Some(input) => !(input.end && input.data.is_empty()),
        None => launch.job.background,
    };
    match (launch.stdio, session.has_pipes()) {
        (Stdio::Terminal, _) | (Stdio::PreferPipes, false) => Ok(Wiring::Terminal),
        (Stdio::Pipes, false) => {
            Err(Code::REFUSED.because("a restricted shell has no pipes, so nothing ran"))
        }
        _ if has_input => Ok(Wiring::Pipes),
        _ => Ok(Wiring::PipesWithoutInput),
    }
}

/// It depends on the request alone, and not on where earlier commands have left the shell.
fn resolve(cwd: &str, params: &StartParams) -> PathBuf {
    let home = std::env::home_dir().unwrap_or("/".into());
    match (Path::new(cwd).strip_prefix("~"), &params.workspace_root) {
        (Ok(rest), _) => home.join(rest),
        (Err(_), Some(workspace)) => home.join(workspace).join(cwd),
        (Err(_), None) => home.join(cwd),
    }
}

fn explain(refusal: Refusal, session: &str) -> RpcError {
    let Refusal::Busy(job) = refusal else { return Code::REFUSED.because(refusal) };
    let id = job.id();
    Code::BUSY.because(format!(
        "nothing ran, because a command has been running for {} s as job {id} (`{:.200}`); \
         --queue waits for it, --background runs beside it, and `kill {session} {id}` ends it",
        job.submitted.elapsed().as_secs(),
        job.title(),
    ))
}

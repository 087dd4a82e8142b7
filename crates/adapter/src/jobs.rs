//! sandwire's own adapter. It holds no state: control keeps the claims, and a guardian the job.

use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use bytes::BytesMut;
use sandwire_session::proto::call;
use sandwire_session::proto::stream::{Claim, ClaimParams, StartParams};
use sandwire_session::{Client, End, Job, Piece, Source};
use sha2::{Digest, Sha256};
use tokio::io::{AsyncWrite, AsyncWriteExt};

use crate::proto::{
    Cancellation, Checkpoint, Execution, Lines, Message, Outcome, PHASE_COMPLETE, Progress, Report,
    Request,
};
use crate::reports::Reports;

/// A job's session has this one job.
const KEY: &str = "adapter";

/// Runs each claim's job once, as a session of the daemon that `client` reaches.
#[derive(Debug, Clone)]
pub struct Jobs {
    /// The daemon.
    pub client: Client,
    /// The job, for `/bin/sh -c`.
    pub command: String,
    /// Where it runs, if not in the home directory.
    pub directory: Option<String>,
    /// Its variables, besides those that describe its event.
    pub env: BTreeMap<String, String>,
}

/// Why a request has no answer.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// The work has been resolved at a higher generation since.
    #[error("a higher generation has been resolved")]
    Superseded,
    /// The claim has another session, or none.
    #[error("that session does not belong to this claim")]
    OtherSession,
    /// The daemon has refused, or was not reached.
    #[error(transparent)]
    Daemon(#[from] sandwire_session::Error),
    /// The answer could not be written.
    #[error(transparent)]
    Io(#[from] io::Error),
}

fn digest(parts: &[&str], bytes: usize) -> String {
    hex::encode(&Sha256::digest(parts.join("\0"))[..bytes])
}

impl Jobs {
    /// Carries `request` out, and writes its messages to `output`.
    pub async fn answer(
        &self,
        request: &Request,
        output: &mut (impl AsyncWrite + Unpin),
    ) -> Result<(), Refusal> {
        let last = match request {
            Request::Resolve(execution) => {
                Message::Resolved { session_id: self.resolve(execution).await? }
            }
            Request::Execute(execution) => Message::Result(self.execute(execution, output).await?),
            Request::Cancel(cancellation) => {
                self.cancel(cancellation).await.map(|()| Message::Canceled)?
            }
        };
        send(&last, output).await
    }

    /// The daemon sees only a hash of the token.
    async fn claim(
        &self,
        name: String,
        fence: &Cancellation,
        propose: Option<String>,
    ) -> Result<Claim, Refusal> {
        let proof = digest(&[&fence.bead_id, &fence.claim_token], 32);
        let params = ClaimParams {
            name,
            generation: fence.generation.unsigned_abs(),
            proof,
            propose,
            ..Default::default()
        };
        Ok(self.client.call_with_retry::<call::Claim>(&params, Duration::ZERO).await?)
    }

    async fn resolve(&self, execution: &Execution) -> Result<String, Refusal> {
        let event = &execution.event;
        let name = claim_name(execution);
        let bead: String = event
            .bead_id
            .chars()
            .take(32)
            .map(|c| if c.is_ascii_alphanumeric() { c } else { '_' })
            .collect();
        // A cancel names no city, so the session's id ends with the claim's name.
        let session =
            format!("job_{bead}_{:08x}_{name}", getrandom::u32().map_err(io::Error::from)?);
        let claim = self.claim(name, &execution.into(), Some(session)).await?;
        if claim.superseded { Err(Refusal::Superseded) } else { Ok(claim.thread_id) }
    }

    async fn execute(
        &self,
        execution: &Execution,
        output: &mut (impl AsyncWrite + Unpin),
    ) -> Result<Report, Refusal> {
        let session = &execution.session_id;
        match self.claim(claim_name(execution), &execution.into(), None).await? {
            claim if claim.thread_id != *session => return Err(Refusal::OtherSession),
            claim if claim.superseded => return Err(Refusal::Superseded),
            _ => {}
        }
        let event = &execution.event;
        let described = [
            ("EVENT", serde_json::to_string(event).map_err(io::Error::from)?),
            ("EVENT_ID", event.event_id.clone()),
            ("CITY_ID", event.city_id.clone()),
            ("RUN_ID", event.run_id.clone()),
            ("BEAD_ID", event.bead_id.clone()),
            ("GENERATION", event.generation.to_string()),
        ];
        let env = self
            .env
            .clone()
            .into_iter()
            .chain(described.map(|(name, value)| (format!("SANDWIRE_{name}"), value)))
            .collect();
        let command = format!(
            "exec /bin/sh -c {}",
            shlex::try_quote(&self.command).map_err(io::Error::other)?
        );
        let job = self
            .start(
                session,
                StartParams { command, env, cwd: self.directory.clone(), ..StartParams::default() },
            )
            .await?;

        let mut reports = Reports::new(Checkpoint::attached(execution));
        let resumed = execution.resume_from.as_ref().filter(|resumed| resumed.sequence > 1);
        let known = resumed.map_or(1, |resumed| resumed.sequence);
        if let Some(first) = Some(resumed.unwrap_or(&reports.latest))
            .filter(|first| job.end.is_none() && first.phase != PHASE_COMPLETE)
        {
            send(&progress(first), output).await?;
        }
        let mut follower = self.client.follow(session, Source::Reports { id: job.id }, 0);
        let mut text = BytesMut::new();
        let mut lines = Lines::new(usize::MAX);
        let mut more = true;
        while more {
            match follower.next().await? {
                Some(Piece::Output(_, data)) => text.extend_from_slice(&data),
                Some(Piece::Notice(notice)) => tracing::warn!("{notice}"),
                _ => more = false,
            }
            while let Ok(Some(line)) =
                if more { lines.split(&mut text) } else { lines.split_last(&mut text) }
            {
                match reports.take(&String::from_utf8_lossy(&line)) {
                    Ok(()) if reports.latest.sequence > known => {
                        send(&progress(&reports.latest), output).await?
                    }
                    Err(error) if !line.is_empty() => {
                        tracing::warn!("passing over a line from the job: {error}")
                    }
                    _ => {}
                }
            }
        }
        let outcome = match follower.end() {
            Some(End::Exited { code: 0 }) => Outcome::Completed,
            Some(End::Stopped) => Outcome::Canceled,
            _ => Outcome::Failed,
        };
        Ok(Report {
            session_id: session.clone(),
            outcome: outcome.to_string(),
            artifact_refs: reports.latest.artifact_refs,
        })
    }

    async fn cancel(&self, cancellation: &Cancellation) -> Result<(), Refusal> {
        let session = &cancellation.session_id;
        let name = session.rsplit('_').next().unwrap_or_default();
        if self.claim(name.into(), cancellation, None).await?.thread_id != *session {
            return Err(Refusal::OtherSession);
        }
        let job =
            self.start(session, StartParams { forestall: true, ..StartParams::default() }).await?;
        Ok(self.client.stop(session, &job.id).await.map(drop)?)
    }

    async fn start(&self, session: &str, params: StartParams) -> Result<Job, Refusal> {
        let params = StartParams {
            thread_id: session.into(),
            key: KEY.into(),
            durable: true,
            solitary: true,
            ..params
        };
        Ok(self.client.call_with_retry::<call::Start>(&params, Duration::ZERO).await?)
    }
}

fn claim_name(execution: &Execution) -> String {
    digest(&[&execution.event.city_id, &execution.event.bead_id], 12)
}

fn progress(checkpoint: &Checkpoint) -> Message {
    let Checkpoint { session_id, sequence, phase, artifact_refs, .. } = checkpoint.clone();
    Message::Progress(Progress { session_id, sequence, phase, artifact_refs })
}

async fn send(message: &Message, output: &mut (impl AsyncWrite + Unpin)) -> Result<(), Refusal> {
    output.write_all(&message.to_line()).await?;
    Ok(output.flush().await?)
}

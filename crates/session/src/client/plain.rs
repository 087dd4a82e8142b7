//! Jobs and logs on a daemon that speaks only the plain protocol. It renders output itself, and
//! keeps the cursors, so what it leaves out can be reported but not counted.

use std::time::Duration;

use sandwire_session_proto::action::{Action, ActionParams};
use sandwire_session_proto::outcome::{ActionResult, ProcessStatus};
use sandwire_session_proto::stream::{Chunk, End, Job, Source, StartParams};
use sandwire_session_proto::{
    Capability, JournalParams, NegotiationError, SessionParams, Snapshot, call,
};

use super::{Client, Error, Follower};

/// Its journal cannot be waited for.
const JOURNAL_POLL: Duration = Duration::from_millis(200);

/// Stands for the foreground command, which has no id there.
const FOREGROUND: &str = "foreground";

#[derive(Debug, Clone)]
pub(super) struct Plain {
    consumer: String,
}

impl Client {
    pub(super) async fn start_plainly(
        &self,
        params: StartParams,
    ) -> Result<(Job, Follower), Error> {
        if params.durable
            || params.timeout_ms.is_some()
            || params.cwd.is_some()
            || !params.env.is_empty()
        {
            return Err(NegotiationError::Missing(Capability::Streams).into());
        }
        let (session, plain) = (&params.thread_id, Plain { consumer: crate::random_name() });
        let snapshot = Snapshot::new(session, params.workspace_root.as_deref().unwrap_or("/"));
        let action = Action::Command {
            command: params.command,
            is_background: params.background,
            allow_multi: true,
        };
        let chunk = as_chunk(self.act(snapshot, action, &plain.consumer, self.poll()).await?);
        let job = chunk.job.clone().expect("an action's chunk has its job");
        let mut follower = self.follow(session, Source::Log, 0);
        follower.plain = Some(plain);
        follower.take(chunk);
        Ok((job, follower))
    }

    /// Runs an action once. It is sent again only to the same guardian, which knows its key.
    pub(super) async fn act(
        &self,
        mut snapshot: Snapshot,
        action: Action,
        consumer: &str,
        wait: Duration,
    ) -> Result<ActionResult, Error> {
        snapshot.chat_id = sandwire_session_proto::ThreadId::new(&snapshot.chat_id)?.to_string();
        let guardian = self
            .insist::<call::Negotiate>(&SessionParams::new(&snapshot.chat_id), Duration::ZERO)
            .await?;
        let mut params = ActionParams::new(snapshot, action, crate::random_name());
        params.command.wait_for_seconds = Some(wait.as_secs_f32());
        params.consumer_id = consumer.into();
        params.options.compact_output = true;
        params.options.expected_guardian_epoch = Some(guardian.daemon_epoch);
        let mut result = self.insist::<call::RunAction>(&params, wait).await?;
        result.error.take().map_or(Ok(result), |error| Err(error.into()))
    }
}

impl Follower {
    pub(super) async fn fetch_plainly(&mut self) -> Result<Chunk, Error> {
        let consumer = self
            .plain
            .get_or_insert_with(|| Plain { consumer: crate::random_name() })
            .consumer
            .clone();
        let (client, session) = (&self.client, &self.params.thread_id);
        match &self.params.source {
            Source::Job { id } => {
                let action = Action::status_check(id.clone().filter(|id| id != FOREGROUND));
                Ok(as_chunk(
                    client
                        .act(client.snapshot(session).await?, action, &consumer, client.poll())
                        .await?,
                ))
            }
            Source::Log => {
                let params = JournalParams { thread_id: session.clone(), consumer_id: consumer };
                let journal = client.call::<call::ReadOutput>(&params, Duration::ZERO).await?;
                let caught_up = journal.output.is_empty();
                if caught_up && self.params.wait_ms > 0 {
                    tokio::time::sleep(JOURNAL_POLL).await;
                }
                let closed = caught_up && self.params.wait_ms == 0;
                Ok(Chunk {
                    gone: journal.gap.into(),
                    data: journal.output.into(),
                    closed,
                    ..Chunk::default()
                })
            }
            Source::Terminal | Source::Reports { .. } => {
                Err(NegotiationError::Missing(Capability::Streams).into())
            }
        }
    }
}

fn as_chunk(result: ActionResult) -> Chunk {
    let body = result.compact_output.or(result.output).unwrap_or_default();
    // Upstream leaves its prompt in the body.
    let lines = body.trim_start_matches('\n').lines().map(|line| match line.rsplit_once("◉ ") {
        Some((before, prompt)) if prompt.contains("──➤") => before.to_owned(),
        _ => format!("{line}\n"),
    });
    let state = result.state.as_ref();
    let closed = state.is_none_or(|state| state.process_status == ProcessStatus::Exited);
    let end = closed.then(|| {
        state.and_then(|state| state.exit_code).map_or(End::Lost, |code| End::Exited { code })
    });
    let id = state.and_then(|state| state.background_id.clone()).unwrap_or(FOREGROUND.into());
    let job = Some(Job { id, started_at_unix_ms: 0, end });
    Chunk {
        gone: result.output_truncated.into(),
        data: lines.collect::<String>().into(),
        closed,
        job,
        ..Chunk::default()
    }
}

//! Jobs and logs on a daemon that speaks only the plain protocol. It renders output itself, and
//! keeps the cursors, so what it leaves out can be reported but not counted.

use std::time::Duration;

use sandwire_session_proto::action::{Action, ActionParams};
use sandwire_session_proto::outcome::{ActionResult, ProcessStatus};
use sandwire_session_proto::stream::{Chunk, End, Job, ReadParams, Source, StartParams};
use sandwire_session_proto::{
    Capability, JournalParams, NegotiationError, SessionParams, Snapshot, call,
};

use super::{Client, Error};

/// Its journal cannot be waited for.
const JOURNAL_POLL: Duration = Duration::from_millis(200);

/// Stands for the foreground command, which has no id there.
pub(super) const FOREGROUND: &str = "foreground";

#[derive(Debug, Clone)]
pub(super) struct Plain {
    consumer: String,
}

impl Client {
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
            .call_with_retry::<call::Negotiate>(
                &SessionParams::new(&snapshot.chat_id),
                Duration::ZERO,
            )
            .await?;
        let mut params = ActionParams::new(snapshot, action, crate::random_name());
        params.command.wait_for_seconds = Some(wait.as_secs_f32());
        params.consumer_id = consumer.into();
        params.options.compact_output = true;
        params.options.expected_guardian_epoch = Some(guardian.daemon_epoch);
        let mut result = self.call_with_retry::<call::RunAction>(&params, wait).await?;
        result.error.take().map_or(Ok(result), |error| Err(error.into()))
    }
}

impl Plain {
    pub(super) fn new() -> Self {
        Self { consumer: crate::random_name() }
    }

    /// Returns the job, and its first output.
    pub(super) async fn start(
        &self,
        client: &Client,
        params: &StartParams,
    ) -> Result<(Job, Chunk), Error> {
        if params.durable
            || params.timeout_ms.is_some()
            || params.cwd.is_some()
            || !params.env.is_empty()
        {
            return Err(NegotiationError::Missing(Capability::Streams).into());
        }
        let workspace = params.workspace_root.as_deref().unwrap_or("/");
        let snapshot = Snapshot::new(&params.thread_id, workspace);
        let action = Action::Command {
            command: params.command.clone(),
            is_background: params.background,
            allow_multi: true,
        };
        let chunk =
            as_chunk(client.act(snapshot, action, &self.consumer, client.keepalive()).await?);
        Ok((chunk.job.clone().expect("an action's chunk has its job"), chunk))
    }

    pub(super) async fn fetch(&self, client: &Client, read: &ReadParams) -> Result<Chunk, Error> {
        let consumer = self.consumer.clone();
        let session = &read.thread_id;
        match &read.source {
            Source::Job { id } => {
                let action = Action::status_check(id.clone().filter(|id| id != FOREGROUND));
                Ok(as_chunk(
                    client
                        .act(client.snapshot(session).await?, action, &consumer, client.keepalive())
                        .await?,
                ))
            }
            Source::Log => {
                let params = JournalParams { thread_id: session.clone(), consumer_id: consumer };
                let journal = client.call::<call::ReadOutput>(&params, Duration::ZERO).await?;
                let caught_up = journal.output.is_empty();
                if caught_up && read.wait_ms > 0 {
                    tokio::time::sleep(JOURNAL_POLL).await;
                }
                let closed = caught_up && read.wait_ms == 0;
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
    let job = Some(Job { id, started_at_unix_ms: 0, end, ..Default::default() });
    Chunk {
        gone: result.output_truncated.into(),
        data: lines.collect::<String>().into(),
        closed,
        job,
        ..Chunk::default()
    }
}

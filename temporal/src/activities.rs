//! The adapter's operations, as activities.

use std::sync::Arc;
use std::time::Duration;

use sandwire_adapter::Adapter;
use sandwire_adapter::proto::{Cancellation, Checkpoint, Completion, Execution, PHASE_COMPLETE};
use temporalio_client::ActivityIdentifier;
use temporalio_macros::activities;
use temporalio_sdk::ApplicationFailure;
use temporalio_sdk::activities::{ActivityContext, ActivityError};

/// Heartbeats also carry cancellation back to the worker.
const HEARTBEAT: Duration = Duration::from_secs(1);

/// The activities, on one adapter program.
pub struct JobActivities(pub Adapter);

#[activities]
impl JobActivities {
    /// Returns the id of the job's session, and starts nothing.
    #[activity]
    pub async fn resolve_job(
        self: Arc<Self>,
        ctx: ActivityContext,
        execution: Execution,
    ) -> Result<String, ActivityError> {
        resolve(&self.0, &ctx, &execution).await
    }

    /// Ends the job, or keeps it from ever starting. A job that has ended keeps its result.
    #[activity]
    pub async fn cancel_job(
        self: Arc<Self>,
        _ctx: ActivityContext,
        cancellation: Cancellation,
    ) -> Result<(), ActivityError> {
        self.0.cancel(cancellation).await.map_err(failure)
    }

    /// Starts the job or attaches to it, and waits for its end. An execution without a `session_id`
    /// is resolved first.
    ///
    /// When this fails, the job may still be running. Follow it with `cancel_job`, as
    /// [`JobWorkflow`](crate::JobWorkflow) does.
    #[activity]
    pub async fn run_job(
        self: Arc<Self>,
        ctx: ActivityContext,
        execution: Execution,
    ) -> Result<Completion, ActivityError> {
        let adapter = &self.0;
        let mut execution = execution;
        let mut last = match ctx.heartbeat_details().deserialize::<Option<Checkpoint>>()?.flatten()
        {
            Some(saved) if saved.phase == PHASE_COMPLETE => return Ok(saved.into()),
            Some(saved) => {
                (execution.session_id, execution.resume_from) =
                    (saved.session_id.clone(), Some(saved.clone()));
                saved
            }
            None => {
                execution.resume_from = None;
                if execution.session_id.is_empty() {
                    execution.session_id = resolve(adapter, &ctx, &execution).await?;
                }
                Checkpoint::attached(&execution)
            }
        };
        let mut running = adapter.execute(&execution).map_err(failure)?;
        loop {
            ctx.record_heartbeat(Some(last.clone())).await?;
            tokio::select! {
                progress = running.progress() => match progress.map_err(failure)? {
                    Some(checkpoint) => last = checkpoint,
                    None => break,
                },
                () = tokio::time::sleep(HEARTBEAT) => {}
                () = ctx.cancelled() => {
                    drop(running);
                    // A worker that shuts down, or has timed out, leaves the job to the next attempt.
                    if is_requested(&ctx, last).await {
                        adapter.cancel((&execution).into()).await.map_err(failure)?;
                    }
                    return Err(ActivityError::cancelled());
                }
            }
        }
        let completed = running.finish().await.map_err(failure)?;
        ctx.record_heartbeat(Some(completed.clone())).await?;
        Ok(completed.into())
    }
}

async fn resolve(
    adapter: &Adapter,
    ctx: &ActivityContext,
    execution: &Execution,
) -> Result<String, ActivityError> {
    tokio::select! {
        session = adapter.resolve(execution) => session.map_err(failure),
        error = keep_alive(ctx) => Err(error),
    }
}

/// Heartbeats until the activity is cancelled, while there is no checkpoint yet.
async fn keep_alive(ctx: &ActivityContext) -> ActivityError {
    loop {
        if let Err(error) = ctx.record_heartbeat(None::<Checkpoint>).await {
            return error.into();
        }
        if tokio::time::timeout(HEARTBEAT, ctx.cancelled()).await.is_ok() {
            return ActivityError::cancelled();
        }
    }
}

/// The SDK gives no reason for a cancellation. The server does, in answer to a heartbeat.
async fn is_requested(ctx: &ActivityContext, last: Checkpoint) -> bool {
    let activity = ActivityIdentifier::TaskToken(ctx.info().task_token.clone().into());
    let activity = ctx.client().get_async_activity_handle(activity);
    activity
        .heartbeat(Some(last), Default::default())
        .await
        .is_ok_and(|answer| answer.cancel_requested)
}

fn failure(error: sandwire_adapter::Error) -> ActivityError {
    ActivityError::application(if error.is_fatal() {
        ApplicationFailure::non_retryable(error)
    } else {
        ApplicationFailure::new(error)
    })
}

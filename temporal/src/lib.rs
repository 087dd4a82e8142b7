//! A Temporal activity that runs a job once, however many workers die under it, and a workflow of
//! that one step.

#![forbid(unsafe_code)]

use std::sync::Arc;
use std::time::Duration;

use sandwire_adapter::Adapter;
use sandwire_adapter::proto::{Checkpoint, Completion, Execution, PHASE_COMPLETE};
use temporalio_client::ActivityIdentifier;
use temporalio_common::RetryPolicy;
use temporalio_macros::{activities, workflow, workflow_methods};
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use temporalio_sdk::{
    ActivityCancellationType, ActivityOptions, ApplicationFailure, WorkflowContext, WorkflowResult,
};

/// Heartbeats also carry cancellation back to the worker.
const HEARTBEAT: Duration = Duration::from_secs(1);

/// How soon a dead worker is noticed.
const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(10);

/// The activity, on one adapter program.
pub struct JobActivities(pub Adapter);

#[activities]
impl JobActivities {
    /// Starts the job or attaches to it, and waits for its end. Only `event` and `claim_token` of
    /// the execution are read.
    #[activity]
    pub async fn run_job(
        self: Arc<Self>,
        ctx: ActivityContext,
        execution: Execution,
    ) -> Result<Completion, ActivityError> {
        let (adapter, mut execution) = (&self.0, execution);
        let mut last = match ctx.heartbeat_details().deserialize::<Option<Checkpoint>>()?.flatten()
        {
            Some(saved) if saved.phase == PHASE_COMPLETE => return Ok(saved.into()),
            Some(saved) => {
                (execution.session_id, execution.resume_from) =
                    (saved.session_id.clone(), Some(saved.clone()));
                saved
            }
            None => {
                execution.session_id = tokio::select! {
                    session = adapter.resolve(&execution) => session.map_err(failure)?,
                    error = keep_alive(&ctx) => return Err(error),
                };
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

/// A workflow of one job.
#[workflow]
#[derive(Default)]
pub struct JobWorkflow;

#[workflow_methods]
impl JobWorkflow {
    /// Tries five times, for up to a day each.
    #[run]
    pub async fn run(
        ctx: &mut WorkflowContext<Self>,
        execution: Execution,
    ) -> WorkflowResult<Completion> {
        let options =
            ActivityOptions::with_start_to_close_timeout(Duration::from_secs(24 * 60 * 60))
                .heartbeat_timeout(HEARTBEAT_TIMEOUT)
                .cancellation_type(ActivityCancellationType::WaitCancellationCompleted)
                .retry_policy(
                    RetryPolicy::builder()
                        .maximum_interval(Duration::from_secs(60))
                        .maximum_attempts(5)
                        .build(),
                );
        Ok(ctx.execute_activity(JobActivities::run_job, execution, options.build()).await?)
    }
}

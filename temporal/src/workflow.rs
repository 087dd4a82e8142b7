//! A workflow that neither fails nor is cancelled while its job runs.

use std::time::Duration;

use sandwire_adapter::proto::{Cancellation, Completion, Execution};
use temporalio_common::RetryPolicy;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{
    ActivityCancellationType, ActivityOptions, WorkflowCancellationToken, WorkflowContext,
    WorkflowResult, WorkflowTermination,
};

use crate::JobActivities;

/// How soon a dead worker is noticed.
const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(10);

const ATTEMPT_TIMEOUT: Duration = Duration::from_hours(24);
const LONGEST_PAUSE: Duration = Duration::from_mins(1);

/// Twice what an adapter may take to cancel.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(20);

/// A workflow of one job.
#[workflow]
#[derive(Default)]
pub struct JobWorkflow;

#[workflow_methods]
impl JobWorkflow {
    /// Tries five times, for up to a day each. Unless the job completes, it is cancelled.
    #[run]
    pub async fn run(
        ctx: &mut WorkflowContext<Self>,
        execution: Execution,
    ) -> WorkflowResult<Completion> {
        // A step of its own, so that the history has the session's id before the job can start.
        // Resolving later would not do, since that is refused once there is a higher generation.
        let session_id = ctx
            .execute_activity(JobActivities::resolve_job, execution.clone(), five_attempts())
            .await?;
        let execution = Execution { session_id, ..execution };
        let cancellation = Cancellation::from(&execution);
        let ran = ctx.execute_activity(JobActivities::run_job, execution, five_attempts()).await;
        let error = match ran {
            Ok(completion) => return Ok(completion),
            Err(error) => error,
        };
        ctx.execute_activity(JobActivities::cancel_job, cancellation, until_done()).await?;
        // An attempt whose worker is dead answers a cancellation by timing out.
        if ctx.cancellation_token().is_cancelled() {
            return Err(WorkflowTermination::cancelled());
        }
        Err(error.into())
    }
}

fn five_attempts() -> ActivityOptions {
    let retries = RetryPolicy::builder().maximum_interval(LONGEST_PAUSE).maximum_attempts(5);
    ActivityOptions::with_start_to_close_timeout(ATTEMPT_TIMEOUT)
        .heartbeat_timeout(HEARTBEAT_TIMEOUT)
        .cancellation_type(ActivityCancellationType::WaitCancellationCompleted)
        .retry_policy(retries.build())
        .build()
}

/// With no limit on attempts, and with a token that the workflow's cancellation does not reach.
fn until_done() -> ActivityOptions {
    ActivityOptions::with_start_to_close_timeout(CANCEL_TIMEOUT)
        .cancellation_token(WorkflowCancellationToken::new())
        .retry_policy(RetryPolicy::builder().maximum_interval(LONGEST_PAUSE).build())
        .build()
}

use tokio::time::{Instant, sleep_until};

/// Sleeps until `deadline`, or for ever if there is none.
pub async fn until_deadline(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => sleep_until(deadline).await,
        None => std::future::pending().await,
    }
}

//! Ending idle sessions, and tending the store.

use std::path::PathBuf;
use std::time::Duration;

use sandwire_process::blocking;
use sandwire_session_proto::{
    Code, PruneParams, Pruned, RpcError, SessionInfo, SessionParams, ThreadId, call,
};

use super::Daemon;
use super::guardian::Guardian;
use crate::server::unix_ms;

const SHORTEST_PAUSE: Duration = Duration::from_secs(60);
const LONGEST_PAUSE: Duration = Duration::from_secs(60 * 60);

/// Processes get a second to end, and another to die.
pub(super) const KILL_WAIT: Duration = Duration::from_secs(10);

impl Daemon {
    pub(super) async fn tend(&self) {
        let sweeping = async {
            loop {
                _ = self.sweep().await.inspect_err(|error| tracing::warn!("{error}"));
                tokio::time::sleep(LONGEST_PAUSE).await;
            }
        };
        let pruning = async {
            loop {
                tokio::time::sleep(
                    self.until_one_is_due().await.clamp(SHORTEST_PAUSE, LONGEST_PAUSE),
                )
                .await;
                _ = self
                    .prune(PruneParams::default())
                    .await
                    .inspect_err(|error| tracing::warn!("{error}"));
            }
        };
        tokio::join!(sweeping, pruning);
    }

    /// So that idle guardians are not woken for nothing.
    async fn until_one_is_due(&self) -> Duration {
        let sessions = self.scan().await.unwrap_or_default().sessions;
        let left = sessions
            .iter()
            .filter_map(|it| Some(self.ttl(it.ever_ran_command)?.saturating_sub(idle_for(it))));
        let of_new_ones = [true, false].into_iter().filter_map(|used| self.ttl(used));
        left.chain(of_new_ones).min().unwrap_or(Duration::MAX)
    }

    fn ttl(&self, ever_ran_command: bool) -> Option<Duration> {
        Some(if ever_ran_command { self.settings.idle_ttl } else { self.settings.unused_ttl })
            .filter(|ttl| !ttl.is_zero())
    }

    pub(super) async fn sweep(&self) -> Result<(), RpcError> {
        let store = self.store.clone();
        let limits = self.settings.limits;
        let sweep = move || {
            store.expire(limits.retention).and_then(|()| store.shrink_to(limits.total_bytes))
        };
        blocking(sweep).await.map_err(failed)
    }

    pub(super) async fn prune(&self, params: PruneParams) -> Result<Pruned, RpcError> {
        let scan = self.scan().await.map_err(failed)?;
        let unreachable_guardian_count = scan.stalled.len() as u64;
        let mut pruned = Pruned { unreachable_guardian_count, ..Pruned::default() };
        pruned.stale_socket_count = {
            let _admission = self.admission.lock().await;
            self.remove_stale(scan.dead).await
        };
        for session in scan.sessions {
            let ttl =
                params.idle_seconds.map(Duration::from_secs).or(self.ttl(session.ever_ran_command));
            if ttl.is_some_and(|ttl| idle_for(&session) >= ttl) {
                let removed = !session.is_busy() && self.retire(&session).await;
                let list = if removed {
                    &mut pruned.removed_thread_ids
                } else {
                    &mut pruned.skipped_active_thread_ids
                };
                list.push(session.thread_id);
            }
        }
        Ok(pruned)
    }

    /// Frees a place under the quota. The caller holds the admission lock.
    pub(super) async fn make_room(&self) -> Result<(), RpcError> {
        let mut scan = self.scan().await.map_err(failed)?;
        self.remove_stale(scan.dead).await;
        scan.sessions.retain(|session| !session.ever_ran_command);
        scan.sessions.sort_by_key(idle_for);
        let quota = self.settings.max_sessions;
        while self.sockets().await.map_err(failed)?.len() >= quota {
            let Some(longest_idle) = scan.sessions.pop() else {
                let advice = format!(
                    "all {quota} sessions are in use: kill or prune one, or raise --max-sessions"
                );
                return Err(Code::GUARDIAN_UNAVAILABLE.because(advice));
            };
            self.retire(&longest_idle).await;
        }
        Ok(())
    }

    /// Returns false if a command has started meanwhile.
    async fn retire(&self, session: &SessionInfo) -> bool {
        let retired = async {
            let Some(mut guardian) = self.find(&ThreadId::new(&session.thread_id)?).await? else {
                return Ok(true);
            };
            let params =
                SessionParams { only_if_idle: true, ..SessionParams::new(&session.thread_id) };
            guardian.ask_within::<call::Kill>(&params, KILL_WAIT).await
        };
        retired.await.unwrap_or(false)
    }

    /// The caller holds the admission lock, so no guardian can take a socket's place meanwhile. A
    /// socket stays for as long as it is what lists a session's orphans.
    async fn remove_stale(&self, sockets: Vec<PathBuf>) -> u64 {
        let mut removed = 0;
        for socket in sockets {
            if matches!(Guardian::connect(&socket).await, Ok(None))
                && !self.has_orphans(&socket).await
                && std::fs::remove_file(socket).is_ok()
            {
                removed += 1;
            }
        }
        removed
    }
}

fn idle_for(session: &SessionInfo) -> Duration {
    Duration::from_millis(unix_ms().saturating_sub(session.last_activity_unix_ms.unwrap_or(0)))
}

fn failed(cause: impl std::fmt::Display) -> RpcError {
    Code::CLEANUP_FAILED.because(format!("cannot prune: {cause}"))
}

//! Sessions whose guardians cannot speak for them, because they are stalled or dead.

use std::collections::HashSet;
use std::io;
use std::path::Path;

use sandwire_process::tree::{self, Member, Scope};
use sandwire_process::{Signal, blocking};
use sandwire_session_proto::follow::{Fault, FaultySession, Survey};
use sandwire_session_proto::{Code, HelloParams, RpcError, SessionParams, ThreadId, call};

use super::Daemon;
use super::pruning::KILL_WAIT;
use crate::server::SESSION_VARIABLE;
use crate::server::store::{Leader, SessionDir};

impl Daemon {
    pub(super) async fn survey(&self) -> io::Result<Survey> {
        let scan = self.scan().await?;
        let mut faults = Vec::new();
        for socket in &scan.stalled {
            faults.push((socket, Fault::Stalled));
        }
        for socket in &scan.dead {
            if self.has_orphans(socket).await {
                faults.push((socket, Fault::Orphaned));
            }
        }
        let named = faults.into_iter().filter_map(|(socket, fault)| {
            Some(FaultySession { thread_id: self.store.session_of(socket).name()?, fault })
        });
        Ok(Survey { faulty: named.collect(), sessions: scan.sessions, ..Default::default() })
    }

    /// Whether the dead guardian of `socket` has left processes.
    pub(super) async fn has_orphans(&self, socket: &Path) -> bool {
        !kernel_sessions(&self.store.session_of(socket)).await.is_empty()
    }

    /// Ends a session, whatever state its guardian is in.
    pub(super) async fn kill(&self, params: SessionParams) -> Result<bool, RpcError> {
        let session = ThreadId::new(&params.thread_id)?;
        let asked = async {
            let Some(mut guardian) = self.find(&session).await? else { return Ok(false) };
            let epoch = guardian.ask::<call::Hello>(&HelloParams::default()).await?.daemon_epoch;
            if params.expected_guardian_epoch.as_ref().is_some_and(|expected| *expected != epoch) {
                return Err(super::routing::other_epoch());
            }
            guardian.ask_within::<call::Kill>(&params, KILL_WAIT).await
        };
        let answer = match asked.await {
            // The guardian has ended meanwhile.
            Err(error) if error.code == Code::RELAY_BROKEN => Ok(false),
            answer => answer,
        };
        let is_conditional = params.only_if_idle || params.expected_guardian_epoch.is_some();
        if is_conditional || answer.as_ref().is_err_and(|error| error.code != Code::STALLED) {
            return answer;
        }
        // If the guardian has answered, these are the processes of one that died before it.
        let had_processes = end_by_force(&self.store.session(&session)).await;
        match answer {
            Ok(was_live) => Ok(was_live || had_processes),
            Err(_) if had_processes => Ok(true),
            Err(_) => Err(Code::CLEANUP_FAILED.because(
                "the session's guardian is stalled, and has left no record of its process id",
            )),
        }
    }
}

/// Returns whether there was anything to end.
async fn end_by_force(dir: &SessionDir) -> bool {
    let files = dir.leaders();
    let sessions = kernel_sessions(dir).await;
    if !sessions.is_empty() {
        let signals = [Signal::HUP, Signal::TERM];
        tree::end(Scope::Machine, &signals, |member| sessions.contains(&member.session)).await;
    }
    for (path, _) in files {
        _ = std::fs::remove_file(path);
    }
    !sessions.is_empty()
}

/// The ids of the kernel's sessions in which the guardians of `dir` still have processes.
async fn kernel_sessions(dir: &SessionDir) -> HashSet<u32> {
    let leaders: Vec<_> = dir.leaders().into_iter().flat_map(|(_, leaders)| leaders).collect();
    let Some(name) = dir.name().filter(|_| !leaders.is_empty()) else { return HashSet::new() };
    let is_listed = |member: &Member| leaders.iter().any(|leader| leader.pid == member.session);
    let mut members = tree::find(Scope::Machine, is_listed).await;
    members.retain(is_listed);
    blocking(move || {
        // An id may have been used again since, so each session needs proof that it is ours.
        let is_proof = |member: &&Member| {
            leaders.contains(&Leader { pid: member.pid, started: member.started })
                || has_variable(member.pid, &format!("{SESSION_VARIABLE}={name}"))
        };
        members.iter().filter(is_proof).map(|member| member.session).collect()
    })
    .await
}

fn has_variable(pid: u32, entry: &str) -> bool {
    let environment = std::fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
    environment.split(|&byte| byte == 0).any(|other| other == entry.as_bytes())
}

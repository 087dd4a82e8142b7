//! Looking at sessions, typing into them, and ending them.

use std::time::Duration;

use bytes::Bytes;
use sandwire_session_proto::follow::Survey;
use sandwire_session_proto::stream::{
    InputParams, Job, Size, Source, StopParams, View, ViewParams,
};
use sandwire_session_proto::{
    ConfigureParams, NoParams, PruneParams, Pruned, SessionInfo, SessionParams, Snapshot,
    Transition, call,
};

use super::plain::FOREGROUND;
use super::{Client, Error, Follower};

/// Ending processes takes a few seconds at worst, and so does input that nothing reads.
pub(super) const SLOW: Duration = Duration::from_secs(10);

impl Client {
    /// Every live session, by name.
    pub async fn list(&self) -> Result<Vec<SessionInfo>, Error> {
        self.call_with_retry::<call::List>(&NoParams {}, SLOW).await
    }

    /// Every live session, and those whose guardians are stalled or have died.
    pub async fn survey(&self) -> Result<Survey, Error> {
        match self.call_with_retry::<call::Survey>(&NoParams {}, SLOW).await {
            Err(error) if error.means_no_pipes() => Ok(Survey {
                sessions: self.list().await?,
                faulty: Vec::new(),
                ..Default::default()
            }),
            survey => survey,
        }
    }

    /// One live session.
    pub async fn info(&self, session: &str) -> Result<SessionInfo, Error> {
        self.call_with_retry::<call::Info>(&SessionParams::new(session), Duration::ZERO).await
    }

    /// Creates the session that `settings` names, unless it exists. Returns the settings that hold.
    pub async fn open(&self, settings: Snapshot) -> Result<Snapshot, Error> {
        let params = ConfigureParams { snapshot: settings, transition: Transition::FirstCall };
        Ok(self
            .call_with_retry::<call::Configure>(&params, Duration::ZERO)
            .await?
            .snapshot
            .unwrap_or(params.snapshot))
    }

    /// A live session's settings. An action must carry them, or it would wipe another client's part.
    pub(super) async fn snapshot(&self, session: &str) -> Result<Snapshot, Error> {
        let info = self.info(session).await?;
        self.open(Snapshot::new(info.thread_id, info.cwd)).await
    }

    /// The main terminal's screen, after giving it a new `size`. That lasts while somebody follows
    /// the terminal.
    pub async fn view(&self, session: &str, size: Option<Size>) -> Result<View, Error> {
        self.view_with_scrollback(session, size, 0).await
    }

    /// As [`view`](Self::view), with a redraw that first prints up to `scrollback_lines` of the lines
    /// above the screen. An older guardian leaves them out.
    pub async fn view_with_scrollback(
        &self,
        session: &str,
        size: Option<Size>,
        scrollback_lines: u32,
    ) -> Result<View, Error> {
        let params =
            ViewParams { thread_id: session.into(), size, scrollback_lines, ..Default::default() };
        self.call_with_retry::<call::View>(&params, Duration::ZERO).await
    }

    /// A keyboard for the main terminal.
    pub fn keyboard(&self, session: &str) -> Keyboard {
        let params = InputParams {
            thread_id: session.into(),
            writer: crate::random_name(),
            sequence: 0,
            data: Bytes::new(),
            ..Default::default()
        };
        Keyboard { client: self.clone(), params }
    }

    /// Types Ctrl-C. Returns whether a command was running; it has then ended.
    pub async fn interrupt(&self, session: &str) -> Result<bool, Error> {
        self.call::<call::Interrupt>(&SessionParams::new(session), SLOW).await
    }

    /// Does what Ctrl-C does to the job with this id or key, and does not wait for its end. Returns
    /// false if it does not run.
    pub async fn interrupt_job(&self, session: &str, job: &str) -> Result<bool, Error> {
        let params = StopParams { thread_id: session.into(), id: job.into(), ..Default::default() };
        match self.call::<call::InterruptJob>(&params, SLOW).await {
            // An older daemon can only interrupt whatever has the main shell.
            Err(error) if error.means_no_pipes() => {
                let is_background =
                    self.info(session).await?.background_command_ids.contains(&params.id);
                if is_background || (job != FOREGROUND && self.has_ended(session, job).await) {
                    return Ok(false);
                }
                self.interrupt(session).await
            }
            interrupted => interrupted,
        }
    }

    /// False if that cannot be found out.
    pub(super) async fn has_ended(&self, session: &str, job: &str) -> bool {
        let mut follower = self.read(session, Source::Job { id: Some(job.into()) }, u64::MAX);
        while let Ok(Some(_)) = follower.next().await {}
        follower.end().is_some()
    }

    /// Ends the job with this id or key, by force if need be.
    pub async fn stop(&self, session: &str, job: &str) -> Result<Job, Error> {
        let params = StopParams { thread_id: session.into(), id: job.into(), ..Default::default() };
        match self.call_with_retry::<call::Stop>(&params, SLOW).await {
            Err(error) => Err(self.explain_missing(session, job, error).await),
            stopped => stopped,
        }
    }

    /// Ends a session and its processes, and keeps its log and records. Returns false if there was
    /// none.
    pub async fn kill(&self, session: &str) -> Result<bool, Error> {
        self.call::<call::Kill>(&SessionParams::new(session), SLOW).await
    }

    /// As [`kill`](Self::kill), but it leaves a busy session alone and returns false.
    pub async fn kill_if_idle(&self, session: &str) -> Result<bool, Error> {
        let params = SessionParams { only_if_idle: true, ..SessionParams::new(session) };
        self.call::<call::Kill>(&params, SLOW).await
    }

    /// Ends the sessions that have been idle for `idle`, or for the daemon's own limits.
    pub async fn prune(&self, idle: Option<Duration>) -> Result<Pruned, Error> {
        self.call::<call::Prune>(
            &PruneParams { idle_seconds: idle.map(|idle| idle.as_secs()) },
            30 * SLOW,
        )
        .await
    }

    /// Ends the control process. Sessions live on, and the next control process finds them.
    pub async fn shutdown(&self) -> Result<(), Error> {
        self.call::<call::Shutdown>(&NoParams {}, Duration::ZERO).await.map(drop)
    }
}

/// Types raw bytes into a session's main terminal, each once, also across a lost link. An idle
/// shell takes them at a prompt.
#[derive(Debug)]
pub struct Keyboard {
    client: Client,
    params: InputParams,
}

impl Keyboard {
    /// Types `bytes`.
    pub async fn press(&mut self, bytes: impl Into<Bytes>) -> Result<(), Error> {
        (self.params.sequence, self.params.data) = (self.params.sequence + 1, bytes.into());
        self.client.call_with_retry::<call::Input>(&self.params, SLOW).await.map(drop)
    }

    /// Makes followers of the terminal, each from an offset, for the person at this keyboard. They
    /// end with [`Piece::Detach`](crate::Piece::Detach) when that person types Ctrl-D at an empty
    /// prompt.
    pub fn followers(&self) -> impl Fn(u64) -> Follower + use<> {
        let client = self.client.clone();
        let InputParams { thread_id, writer, .. } = self.params.clone();
        move |offset| {
            let mut follower = client.follow(&thread_id, Source::Terminal, offset);
            follower.params.reader = writer.clone();
            follower
        }
    }
}

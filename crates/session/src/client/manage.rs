//! Looking at sessions, typing into them, and ending them.

use std::time::Duration;

use bytes::Bytes;
use sandwire_session_proto::action::Action;
use sandwire_session_proto::stream::{InputParams, Job, Size, StopParams, View, ViewParams};
use sandwire_session_proto::{
    ConfigureParams, NoParams, PruneParams, Pruned, SessionInfo, SessionParams, Snapshot,
    Transition, call,
};

use super::{Client, Error};

/// Ending processes takes a few seconds at worst, and so does input that nothing reads.
const SLOW: Duration = Duration::from_secs(10);

impl Client {
    /// Every live session, by name.
    pub async fn list(&self) -> Result<Vec<SessionInfo>, Error> {
        self.insist::<call::List>(&NoParams {}, SLOW).await
    }

    /// One live session.
    pub async fn info(&self, session: &str) -> Result<SessionInfo, Error> {
        self.insist::<call::Info>(&SessionParams::new(session), Duration::ZERO).await
    }

    /// Creates the session that `settings` names, unless it exists. Returns the settings that hold.
    pub async fn open(&self, settings: Snapshot) -> Result<Snapshot, Error> {
        let params = ConfigureParams { snapshot: settings, transition: Transition::FirstCall };
        Ok(self
            .insist::<call::Configure>(&params, Duration::ZERO)
            .await?
            .snapshot
            .unwrap_or(params.snapshot))
    }

    /// A live session's settings. An action must carry them, or it would wipe another client's part.
    pub(super) async fn snapshot(&self, session: &str) -> Result<Snapshot, Error> {
        let info = self.info(session).await?;
        self.open(Snapshot::new(info.thread_id, info.cwd)).await
    }

    /// Types `text` into the running command, or into the background job `job`, and then presses
    /// Enter if `submit`. It fails if no command runs.
    pub async fn send(
        &self,
        session: &str,
        job: Option<&str>,
        text: &str,
        submit: bool,
    ) -> Result<(), Error> {
        let (send_text, submit) =
            if text.is_empty() && submit { ("\r", false) } else { (text, submit) };
        let action = Action::SendText {
            send_text: send_text.into(),
            bg_command_id: job.map(Into::into),
            submit,
        };
        self.act(self.snapshot(session).await?, action, "sandwire-send", Duration::ZERO)
            .await
            .map(drop)
    }

    /// The main terminal's screen, after giving it a new `size`.
    pub async fn view(&self, session: &str, size: Option<Size>) -> Result<View, Error> {
        self.insist::<call::View>(&ViewParams { thread_id: session.into(), size }, Duration::ZERO)
            .await
    }

    /// A keyboard for the main terminal.
    pub fn keyboard(&self, session: &str) -> Keyboard {
        let params = InputParams {
            thread_id: session.into(),
            writer: crate::random_name(),
            sequence: 0,
            data: Bytes::new(),
        };
        Keyboard { client: self.clone(), params }
    }

    /// Types Ctrl-C. Returns whether a command was running; it has then ended.
    pub async fn interrupt(&self, session: &str) -> Result<bool, Error> {
        self.call::<call::Interrupt>(&SessionParams::new(session), SLOW).await
    }

    /// Ends one job, by force if need be.
    pub async fn stop(&self, session: &str, job: &str) -> Result<Job, Error> {
        self.insist::<call::Stop>(&StopParams { thread_id: session.into(), id: job.into() }, SLOW)
            .await
    }

    /// Ends a session and its processes, and keeps its log and records. Returns false if there was
    /// none, or if it was busy and `only_if_idle` is set.
    pub async fn kill(&self, session: &str, only_if_idle: bool) -> Result<bool, Error> {
        self.call::<call::Kill>(
            &SessionParams { only_if_idle, ..SessionParams::new(session) },
            SLOW,
        )
        .await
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
        self.client.insist::<call::Input>(&self.params, SLOW).await.map(drop)
    }
}

//! The front for upstream's methods: actions with their cursors, replays and rendered text.

mod actions;
mod body;
mod journal;
mod recent;
mod render;
mod replay;
mod spill;
mod turns;

use std::cell::RefCell;
use std::rc::{Rc, Weak};
use std::time::Duration;

use sandwire_session_proto::{
    Code, RpcError, SessionInfo, SessionParams, Snapshot, Token, Transition,
};

use self::recent::Recent;
use self::replay::Replay;
use self::spill::Spill;
use super::core::{DEFAULT_SIZE, Job, Serial, Session};
use crate::server::rpc::internal;
use crate::server::store::digest;

pub(super) struct Winx {
    pub(super) session: Rc<Session>,
    guardian_epoch: String,
    /// Where this session's journal begins in a log that earlier ones may have written to.
    first_offset: u64,
    journal_cursors: RefCell<Recent<u64>>,
    replays: RefCell<Recent<Replay>>,
    cancellations: RefCell<Recent<()>>,
    /// The rows that each consumer saw last, by the background job's id and the consumer's.
    seen_screens: RefCell<Recent<Vec<String>>>,
    notes: RefCell<Vec<(Weak<Job>, SharedNotes)>>,
}

type SharedNotes = Rc<RefCell<JobNotes>>;

/// What actions remember of a job.
#[derive(Default)]
struct JobNotes {
    /// What each consumer has been told.
    cursors: Recent<Cursor>,
    spill: Option<Spill>,
}

#[derive(Debug, Clone, Copy)]
struct Cursor {
    offset: u64,
    knows_the_end: bool,
}

impl Winx {
    pub(super) fn new(session: Rc<Session>, guardian_epoch: String) -> Self {
        Self {
            first_offset: session.recorder.log_end(),
            session,
            guardian_epoch,
            journal_cursors: RefCell::default(),
            replays: RefCell::default(),
            cancellations: RefCell::default(),
            seen_screens: RefCell::default(),
            notes: RefCell::default(),
        }
    }

    fn notes(&self, job: &Rc<Job>) -> SharedNotes {
        let mut notes = self.notes.borrow_mut();
        notes.retain(|(job, _)| job.strong_count() > 0);
        let known = notes.iter().position(|(other, _)| other.as_ptr() == Rc::as_ptr(job));
        let place = known.unwrap_or(notes.len());
        if known.is_none() {
            notes.push((Rc::downgrade(job), Rc::default()));
        }
        notes[place].1.clone()
    }

    fn token(&self, serial: Serial) -> Token {
        let session_epoch = digest(format!("{}/{}", self.guardian_epoch, serial.shell), 8);
        let guardian_epoch = self.guardian_epoch.clone();
        Token { guardian_epoch, session_epoch, generation: serial.generation }
    }

    pub(super) fn info(&self) -> SessionInfo {
        let session = &self.session;
        let background = session.running_background();
        let mut background_command_ids =
            Vec::from_iter(background.iter().map(|job| job.id().into()));
        background_command_ids.sort();
        SessionInfo {
            thread_id: session.settings.borrow().chat_id.clone(),
            cwd: session.main.cwd(),
            shell_pid: session.main.shell_pid(),
            command_id: session.latest_key.borrow().clone(),
            running: session.running_foreground().is_some(),
            background_command_ids,
            created_at_unix_ms: Some(session.created_at_unix_ms),
            last_activity_unix_ms: Some(session.recorder.last_activity_unix_ms()),
            last_command_at_unix_ms: session.last_command_at_unix_ms.get(),
            ever_ran_command: session.last_command_at_unix_ms.get().is_some(),
            runtime: None,
        }
    }

    pub(super) async fn configure(
        &self,
        snapshot: Snapshot,
        transition: Transition,
    ) -> Result<(), RpcError> {
        let session = &self.session;
        if transition == Transition::FirstCall {
            session.warm_up().await;
            return Ok(());
        }
        if transition == Transition::WorkspaceChange {
            session.move_to(snapshot.directory()).await;
        }
        let chat_id = session.settings.borrow().chat_id.clone();
        session.settings.send_replace(Snapshot { chat_id, ..snapshot });
        if transition == Transition::Reset {
            session.reset().await.map_err(internal)?;
        }
        Ok(())
    }

    pub(super) async fn interrupt(&self, params: &SessionParams) -> Result<bool, RpcError> {
        const PRESSES: [Duration; 3] =
            [Duration::from_millis(250), Duration::from_millis(250), Duration::from_millis(2500)];
        self.session.recorder.touch();
        let (serial, job) = self.session.current();
        let token = self.token(serial);
        let is_current = params.expected_generation.is_none_or(|it| it == token.generation)
            && params.expected_guardian_epoch.as_ref().is_none_or(|it| *it == token.guardian_epoch)
            && params.expected_execution.as_ref().is_none_or(|it| *it == token);
        let Some(job) = job.filter(|job| is_current && job.is_running()) else { return Ok(false) };
        for patience in PRESSES {
            job.interrupt().await;
            if job.ends_within(patience).await {
                return Ok(true);
            }
        }
        Err(Code::INTERRUPT_FAILED.because("the command is still running after three Ctrl-Cs"))
    }
}

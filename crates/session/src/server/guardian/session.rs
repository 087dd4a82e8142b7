//! A session's state, and the life of its shells and jobs.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use sandwire_process::{Signal, tree};
use sandwire_session_proto::outcome::ActionError;
use sandwire_session_proto::stream::End;
use sandwire_session_proto::{
    Code, RpcError, SessionInfo, SessionParams, Snapshot, Token, Transition,
};

use super::job::{Job, Stage};
use super::lane::{Lane, Origin};
use super::prompt::Prompt;
use super::recent::Recent;
use super::recorder::Recorder;
use super::replay::Replay;
use super::shell::{Shell, StartError};
use crate::server::unix_ms;

/// Of running background commands, and of ended ones that actions can still read.
const MAX_BACKGROUND: usize = 8;
const BACKGROUND_AFTERLIFE: Duration = Duration::from_secs(5 * 60);

pub(super) struct Session {
    pub(super) recorder: Rc<Recorder>,
    pub(super) main: Rc<Lane>,
    background: RefCell<Vec<Rc<Lane>>>,
    pub(super) settings: RefCell<Snapshot>,
    pub(super) guardian_epoch: String,
    /// Changes whenever the main shell is replaced.
    pub(super) epoch: RefCell<String>,
    /// The pids of all its shells so far, which are the ids of their terminal sessions.
    shells: RefCell<BTreeSet<u32>>,
    pub(super) prompt: Cell<Prompt>,
    /// The key of the latest command.
    pub(super) command_id: RefCell<Option<String>>,
    pub(super) latest_job: RefCell<Option<Rc<Job>>>,
    created_at_unix_ms: u64,
    last_command_at_unix_ms: Cell<Option<u64>>,
    /// Where this session's journal begins in a log that earlier ones may have written to.
    pub(super) first_offset: u64,
    pub(super) replays: RefCell<Recent<Replay>>,
    pub(super) cancellations: RefCell<Recent<()>>,
    pub(super) journal_cursors: RefCell<Recent<u64>>,
    /// The last sequence number of each writer of raw input.
    pub(super) writers: RefCell<Recent<u64>>,
}

/// A job that is about to start.
pub(super) struct Launch {
    pub(super) job: Job,
    pub(super) text: String,
    pub(super) origin: Origin,
    pub(super) timeout: Option<Duration>,
}

impl Session {
    pub(super) fn new(
        settings: Snapshot,
        guardian_epoch: String,
        recorder: Rc<Recorder>,
    ) -> io::Result<Self> {
        let first_offset = recorder.log().end();
        Ok(Self {
            main: Lane::open(&recorder, settings.directory(), true)?,
            recorder,
            background: RefCell::default(),
            settings: RefCell::new(settings),
            guardian_epoch,
            epoch: RefCell::new(crate::random_name()),
            shells: RefCell::default(),
            prompt: Cell::new(Prompt::Absent),
            command_id: RefCell::default(),
            latest_job: RefCell::default(),
            created_at_unix_ms: unix_ms(),
            last_command_at_unix_ms: Cell::new(None),
            first_offset,
            replays: RefCell::default(),
            cancellations: RefCell::default(),
            journal_cursors: RefCell::default(),
            writers: RefCell::default(),
        })
    }

    pub(super) fn snapshot(&self) -> Snapshot {
        let mut snapshot = self.settings.borrow().clone();
        snapshot.set_directory(&self.main.cwd.borrow());
        snapshot
    }

    pub(super) fn info(&self) -> SessionInfo {
        let mut background_command_ids: Vec<_> =
            self.running_background().iter().map(|job| job.id.clone()).collect();
        background_command_ids.sort();
        SessionInfo {
            thread_id: self.settings.borrow().chat_id.clone(),
            cwd: self.main.cwd.borrow().clone(),
            shell_pid: self.main.shell().map(|shell| shell.child.id()),
            command_id: self.command_id.borrow().clone(),
            running: self.main.running().is_some(),
            background_command_ids,
            created_at_unix_ms: Some(self.created_at_unix_ms),
            last_activity_unix_ms: Some(self.recorder.last_activity_unix_ms()),
            last_command_at_unix_ms: self.last_command_at_unix_ms.get(),
            ever_ran_command: self.last_command_at_unix_ms.get().is_some(),
            runtime: None,
        }
    }

    pub(super) fn token(&self, lane: &Lane) -> Token {
        let (guardian_epoch, session_epoch) =
            (self.guardian_epoch.clone(), self.epoch.borrow().clone());
        Token { guardian_epoch, session_epoch, generation: lane.generation.get() }
    }

    pub(super) fn running_background(&self) -> Vec<Rc<Job>> {
        self.background.borrow().iter().filter_map(|lane| lane.running()).collect()
    }

    /// The lane, main or not, whose latest job is `id`.
    pub(super) fn lane_of(&self, id: &str) -> Option<Rc<Lane>> {
        self.forget_old_lanes();
        let background = self.background.borrow();
        background
            .iter()
            .chain([&self.main])
            .find(|lane| lane.latest().is_some_and(|job| job.id == id))
            .cloned()
    }

    fn forget_old_lanes(&self) {
        let mut background = self.background.borrow_mut();
        let mut ended = background.iter().filter(|lane| lane.running().is_none()).count();
        background.retain(|lane| match lane.latest().map(|job| job.stage.get()) {
            Some(Stage::Ended(_, at))
                if ended > MAX_BACKGROUND || at.elapsed() > BACKGROUND_AFTERLIFE =>
            {
                ended -= 1;
                false
            }
            _ => true,
        });
    }

    pub(super) fn remember_shell(&self, pid: u32) {
        self.shells.borrow_mut().insert(pid);
    }

    /// The main shell, or a new one with a new epoch if it has ended.
    pub(super) fn main_shell(&self) -> Result<Rc<Shell>, StartError> {
        if let Some(shell) = self.main.shell() {
            return Ok(shell);
        }
        if self.main.has_had_a_shell() {
            self.epoch.replace(crate::random_name());
            self.main.generation.set(0);
            self.main.job.take();
        }
        self.main.start_shell(self, true)
    }

    pub(super) async fn configure(
        &self,
        snapshot: Snapshot,
        transition: Transition,
    ) -> Result<(), StartError> {
        if transition == Transition::WorkspaceChange {
            self.main.cwd.replace(snapshot.directory().into());
        }
        let chat_id = self.settings.borrow().chat_id.clone();
        self.settings.replace(Snapshot { chat_id, ..snapshot });
        if transition == Transition::Reset {
            if let Some(job) = self.main.running() {
                job.doom.set(Some(End::Stopped));
            }
            self.main.end_shell().await;
            drop(self.main.turn.lock().await);
            self.command_id.take();
        }
        if matches!(transition, Transition::FirstCall | Transition::Reset) {
            self.main_shell()?;
        }
        Ok(())
    }

    /// Whether there is room for a job. If so, [`launch`](Self::launch) must follow before any wait.
    pub(super) fn check_room(&self, background: bool) -> Result<(), ActionError> {
        if background && self.running_background().len() >= MAX_BACKGROUND {
            return Err(ActionError::CommandExecution(format!(
                "{MAX_BACKGROUND} background commands are running already"
            )));
        }
        match self.main.running() {
            Some(job) if !background => Err(ActionError::CommandAlreadyRunning {
                current_command: job.title.clone(),
                duration_seconds: job.started.elapsed().as_secs_f64(),
            }),
            _ => Ok(()),
        }
    }

    /// Starts a job, which from here on depends on no client. `commit` is the last step that can
    /// keep it from running.
    pub(super) fn launch(
        self: &Rc<Self>,
        Launch { job, text, origin, timeout }: Launch,
        commit: impl FnOnce(&Job) -> io::Result<()>,
    ) -> Result<(Rc<Lane>, Rc<Job>), StartError> {
        let (lane, shell) = if job.owner.is_main() {
            (self.main.clone(), self.main_shell()?)
        } else {
            let lane = Lane::open(&self.recorder, &self.main.cwd.borrow(), false)?;
            let shell = lane.start_shell(self, true)?;
            (lane, shell)
        };
        commit(&job)?;
        let job = Rc::new(job);
        lane.job.replace(Some(job.clone()));
        lane.generation.update(|generation| generation + 1);
        self.latest_job.replace(Some(job.clone()));
        self.last_command_at_unix_ms.set(Some(unix_ms()));
        self.recorder.touch();
        if !job.owner.is_main() {
            self.forget_old_lanes();
            self.background.borrow_mut().push(lane.clone());
        }

        let (session, launched) = (self.clone(), (lane.clone(), job.clone()));
        tokio::task::spawn_local(async move {
            if origin == Origin::Request && job.owner.is_main() {
                session.withdraw_prompt(&job.title).await;
            }
            let watch = async {
                if let Some(timeout) = timeout
                    && !lane.await_end(&job, timeout).await
                {
                    lane.stop(&job, End::TimedOut).await;
                }
            };
            let listen = async {
                if let Some(reports) = &job.reports {
                    reports.pump(&session.recorder).await;
                }
                std::future::pending().await
            };
            tokio::select! {
                _ = async { tokio::join!(lane.run(&session, shell, &job, &text, origin), watch) } => {}
                () = listen => {}
            }
            // A stop that is under way does this when all is gone.
            if job.reports.is_some() && job.doom.get() != Some(End::Stopped) {
                session.recorder.fulfilled.notify_one();
            }
            if let Some(shell) = lane.shell().filter(|_| !job.owner.is_main()) {
                // As when a window closes: the shell passes it on to its jobs.
                shell.child.signal(Signal::HUP);
            }
        });
        Ok(launched)
    }

    pub(super) async fn interrupt(&self, params: &SessionParams) -> Result<bool, RpcError> {
        const PRESSES: [Duration; 3] =
            [Duration::from_millis(250), Duration::from_millis(250), Duration::from_millis(2500)];
        self.recorder.touch();
        let token = self.token(&self.main);
        let is_current =
            params.expected_generation.is_none_or(|generation| generation == token.generation)
                && params
                    .expected_guardian_epoch
                    .as_ref()
                    .is_none_or(|epoch| *epoch == token.guardian_epoch)
                && params.expected_execution.as_ref().is_none_or(|expected| *expected == token);
        let Some(job) = self.main.running().filter(|_| is_current) else { return Ok(false) };
        for patience in PRESSES {
            _ = self.main.type_in(&job, b"\x03").await;
            if self.main.await_end(&job, patience).await {
                return Ok(true);
            }
        }
        Err(Code::INTERRUPT_FAILED.because("the command is still running after three Ctrl-Cs"))
    }

    /// Ends every process of every terminal that the session has had.
    pub(super) async fn end(&self, doom: End) {
        let jobs: Vec<_> =
            self.running_background().into_iter().chain(self.main.running()).collect();
        jobs.iter().for_each(|job| job.doom.set(job.doom.get().or(Some(doom))));
        self.prompt.set(Prompt::Never);
        // Only our own children count, as an old shell's id may have been used again elsewhere.
        let shells = self.shells.take();
        let is_root = |member: &tree::Member| {
            member.parent == std::process::id() && shells.contains(&member.session)
        };
        tree::end(tree::Scope::Descendants, &[Signal::HUP, Signal::TERM], is_root).await;
        self.recorder
            .until(Duration::from_secs(1), || jobs.iter().all(|job| !job.is_running()))
            .await;
    }
}

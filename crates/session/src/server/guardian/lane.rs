//! A terminal with a shell on it, which runs one job at a time.

use std::cell::{Cell, RefCell};
use std::io;
use std::rc::Rc;
use std::time::Duration;

use sandwire_process::{Signal, tree};
use sandwire_session_proto::stream::End;
use tokio::sync::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::job::{Job, Stage};
use super::recorder::Recorder;
use super::screen::Screen;
use super::session::Session;
use super::shell::{Outcome, Shell, StartError, Task};
use super::terminal::{InputError, Terminal};
use crate::server::rpc::FOREVER;

/// How long a command gets to end at each step of stopping it.
const GRACE: Duration = Duration::from_secs(1);

/// How long input waits for a shell that is still starting.
const START_WAIT: Duration = Duration::from_secs(5);

pub(super) struct Lane {
    pub(super) terminal: Rc<Terminal>,
    pub(super) screen: RefCell<Screen>,
    shell: RefCell<Option<Rc<Shell>>>,
    /// Held by the job or the prompt that has the shell.
    pub(super) turn: Mutex<()>,
    /// The latest job.
    pub(super) job: RefCell<Option<Rc<Job>>>,
    /// How many jobs the shell has been given.
    pub(super) generation: Cell<u64>,
    pub(super) cwd: RefCell<String>,
    recorder: Rc<Recorder>,
    _pump: AbortOnDropHandle<()>,
}

/// Where a job's text came from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    Request,
    /// A person, who may be typing ahead.
    Prompt,
}

impl Lane {
    pub(super) fn open(recorder: &Rc<Recorder>, cwd: &str, is_main: bool) -> io::Result<Rc<Self>> {
        let terminal = Rc::new(Terminal::open(recorder.clone(), is_main)?);
        let pumped = terminal.clone();
        Ok(Rc::new(Self {
            screen: RefCell::new(Screen::new(if is_main { recorder.log().end() } else { 0 })),
            terminal,
            shell: RefCell::default(),
            turn: Mutex::new(()),
            job: RefCell::default(),
            generation: Cell::new(0),
            cwd: RefCell::new(cwd.into()),
            recorder: recorder.clone(),
            _pump: AbortOnDropHandle::new(tokio::task::spawn_local(
                async move { pumped.pump().await },
            )),
        }))
    }

    /// The shell, unless it has ended.
    pub(super) fn shell(&self) -> Option<Rc<Shell>> {
        self.shell.borrow().clone().filter(|shell| !shell.child.has_ended())
    }

    pub(super) fn has_had_a_shell(&self) -> bool {
        self.shell.borrow().is_some()
    }

    pub(super) fn start_shell(
        &self,
        session: &Session,
        with_rc: bool,
    ) -> Result<Rc<Shell>, StartError> {
        let shell = Rc::new(Shell::start(&self.terminal, &session.snapshot(), with_rc)?);
        session.remember_shell(shell.child.id());
        self.shell.replace(Some(shell.clone()));
        Ok(shell)
    }

    pub(super) fn latest(&self) -> Option<Rc<Job>> {
        self.job.borrow().clone()
    }

    pub(super) fn running(&self) -> Option<Rc<Job>> {
        self.latest().filter(|job| job.is_running())
    }

    /// Carries `job` to its end on `shell`.
    pub(super) async fn run(
        &self,
        session: &Session,
        mut shell: Rc<Shell>,
        job: &Rc<Job>,
        text: &str,
        origin: Origin,
    ) {
        let _turn = self.turn.lock().await;
        let began = || {
            job.stage.set(Stage::Running);
            self.recorder.announce();
        };
        let forget_input = || (origin == Origin::Request).then(|| self.terminal.forget_input());
        forget_input();
        self.terminal.hand_over(Some(job.clone()));
        let mut outcome = shell.perform(Task::Run(text), began).await;
        // A start-up file that ends in `exec zsh` leaves no shell. The command has not run.
        if matches!(outcome, Ok(Outcome::Exited { .. }))
            && job.stage.get() == Stage::Queued
            && job.doom.get().is_none()
            && let Ok(plain) = self.start_shell(session, false)
        {
            shell = plain;
            outcome = shell.perform(Task::Run(text), began).await;
        }
        self.terminal.hand_over(None);
        forget_input();
        let end = match outcome {
            Ok(Outcome::Done { status, text }) => {
                if !text.is_empty() {
                    self.cwd.replace(text);
                }
                End::Exited { code: status }
            }
            Ok(Outcome::Exited { status }) if job.stage.get() == Stage::Running => {
                End::Exited { code: status }
            }
            _ => End::Lost,
        };
        job.finish(&self.recorder, end);
    }

    /// Types into the running job, once its shell has come to it.
    pub(super) async fn type_in(&self, job: &Job, bytes: &[u8]) -> Result<(), InputError> {
        self.recorder.until(START_WAIT, || job.stage.get() != Stage::Queued).await;
        if job.is_running() { self.terminal.type_in(bytes).await } else { Ok(()) }
    }

    /// Returns whether `job` has ended.
    pub(super) async fn await_end(&self, job: &Job, patience: Duration) -> bool {
        self.recorder.until(patience, || !job.is_running()).await
    }

    /// Ends `job` as gently as works: Ctrl-C, then the end of its foreground processes, then the
    /// end of its shell. A background job's shell goes with all that it started.
    pub(super) async fn stop(&self, job: &Job, doom: End) {
        job.doom.set(job.doom.get().or(Some(doom)));
        let Some(shell) = self.shell().filter(|_| job.is_running()) else { return };
        let shell_pid = shell.child.id();
        if job.owner.is_main() {
            self.recorder.until(START_WAIT, || job.stage.get() != Stage::Queued).await;
            // As a signal, because a program in raw mode would read the key as text.
            if let Some(group) = self.terminal.foreground().filter(|_| job.is_running()) {
                tree::signal_group(group, Signal::INT);
            }
            if self.await_end(job, GRACE).await {
                return;
            }
            if let Some(group) = self.terminal.foreground().filter(|&group| group != shell_pid) {
                // The shell drops the rest of the command, instead of going on to its next part.
                shell.child.signal(Signal::INT);
                tree::end(tree::Scope::Descendants, &[Signal::TERM], |member| {
                    member.group == group
                })
                .await;
            }
            if self.await_end(job, GRACE).await {
                return;
            }
        }
        self.end_shell().await;
        self.await_end(job, FOREVER).await;
    }

    /// Ends the shell, and every process in its terminal's session or descended from one.
    pub(super) async fn end_shell(&self) {
        if let Some(shell) = self.shell() {
            let leader = shell.child.id();
            tree::end(tree::Scope::Descendants, &[Signal::HUP, Signal::TERM], |member| {
                member.session == leader
            })
            .await;
            _ = shell.child.wait().await;
        }
    }
}

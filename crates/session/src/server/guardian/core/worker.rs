//! The task that owns a slot's shell. It starts and replaces it, and gives it one thing at a time.

use std::path::PathBuf;
use std::rc::Rc;

use sandwire_process::tree::Moment;
use sandwire_session_proto::stream::End;
use sandwire_session_proto::{BashMode, Snapshot};
use sandwire_transport::Printable;
use tokio::sync::{mpsc, oneshot, watch};

use super::execution::{Outcome, execute};
use super::job::{Job, State, Wiring};
use super::processes::{Processes, end_children};
use super::shell::{
    Begun, Finished, Inheritance, Shell, ShellSpec, StartError, StartupFiles, StdioPaths,
};
use super::slot::{Activity, ShellSlot};
use super::terminal::{Modes, Terminal};
use crate::server::store::SessionDir;

const SHELL_ENDED: &str = "the session's shell had ended";
const SHELL_PAST_USE: &str = "an earlier command had left the session's shell unusable";

pub(super) enum Order {
    Run(Rc<Job>),
    /// Reads a whole command at a prompt. The answer is empty if there is nothing to run, as when
    /// another order comes first.
    Prompt(oneshot::Sender<Result<String, NoShell>>),
    /// Starts a shell unless there is one.
    Start,
    /// Replaces the shell and its processes with a shell that inherits only the directory.
    Reset(oneshot::Sender<Result<(), NoShell>>),
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum NoShell {
    #[error("cannot enter {}, the session's directory", .0.display())]
    Directory(PathBuf),
    #[error(transparent)]
    Start(#[from] StartError),
}

/// What all the shells of a session have in common.
#[derive(Clone)]
pub(super) struct ShellSettings {
    pub(super) snapshot: watch::Receiver<Snapshot>,
    pub(super) files: StartupFiles,
    pub(super) dir: SessionDir,
    /// The ids of the kernel's sessions that its shells are in.
    pub(super) kernel_sessions: watch::Sender<Vec<u32>>,
}

impl ShellSettings {
    /// Notes that the process `pid` leads one of them.
    pub(super) fn add_leader(&self, pid: u32) {
        self.kernel_sessions.send_modify(|sessions| sessions.push(pid));
        self.dir.add_leader(pid);
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Main,
    Background,
}

pub(super) struct Worker {
    slot: Rc<ShellSlot>,
    settings: ShellSettings,
    place: Place,
    shell: Option<Shell>,
    /// Those that the next shell reads.
    next_files: StartupFiles,
    /// For whoever uses the shell next.
    notices: Vec<String>,
}

impl Worker {
    fn new(slot: Rc<ShellSlot>, settings: ShellSettings, place: Place) -> Self {
        Self { next_files: settings.files, slot, settings, place, shell: None, notices: Vec::new() }
    }

    pub(super) async fn serve_main(
        slot: Rc<ShellSlot>,
        settings: ShellSettings,
        mut orders: mpsc::UnboundedReceiver<Order>,
    ) -> Option<()> {
        let mut worker = Self::new(slot, settings, Place::Main);
        let mut waiting = None;
        loop {
            let order = match waiting.take() {
                Some(order) => order,
                None => worker.next_order(&mut orders).await?,
            };
            match order {
                Order::Run(job) => {
                    worker.run(&job).await;
                    // Its processes may still be being ended, and must not be mixed up with the next.
                    job.ended().await;
                }
                Order::Prompt(answer) => {
                    _ = answer.send(worker.read_command(&mut orders, &mut waiting).await);
                }
                Order::Start => _ = worker.start_shell().await,
                Order::Reset(answer) => _ = answer.send(worker.reset().await),
            }
        }
    }

    pub(super) async fn serve_background(settings: ShellSettings, job: &Job) {
        let slot = job.slot.clone();
        let mut worker = Self::new(slot, settings, Place::Background);
        tokio::select! {
            () = worker.run(job) => {}
            // Its shell may still be starting.
            () = job.ended() => {}
        }
        if let Some(shell) = worker.shell.take() {
            shell.kill().await;
        }
        if let Some(terminal) = &job.slot.terminal {
            terminal.release();
        }
    }

    async fn next_order(&mut self, orders: &mut mpsc::UnboundedReceiver<Order>) -> Option<Order> {
        if let Some(shell) = &mut self.shell {
            tokio::select! {
                biased;
                () = shell.exited() => self.lose_shell(SHELL_ENDED).await,
                order = orders.recv() => return order,
            }
        }
        orders.recv().await
    }

    async fn run(&mut self, job: &Job) {
        // In the shell that is there, in a new one, and in one without start-up files.
        for _ in 0..3 {
            if job.state() != State::Queued {
                return;
            }
            let is_new = self.shell.is_none();
            let mut started = self.start_shell().await;
            if matches!(started, Err(NoShell::Directory(_))) && job.request.directory.is_some() {
                started = self.start_shell().await;
            }
            let (Ok(()), Some(shell)) = (&started, &mut self.shell) else {
                self.pass_notices_to(job);
                return job.refuse(started.err().unwrap_or(StartError::Failed.into()));
            };
            let processes = Processes {
                shell: shell.id(),
                session: if self.place == Place::Main { std::process::id() } else { shell.id() },
                since: Moment::now(),
                job_control: job.request.wiring == Wiring::Terminal,
            };
            if !job.claim(processes) {
                return;
            }
            for notice in self.notices.drain(..) {
                job.output.add_notice(notice);
            }
            match execute(job, shell, processes).await {
                Outcome::Returned(status) => {
                    if !status.directory.is_empty() {
                        self.slot.status.send_modify(|slot| slot.cwd = status.directory);
                    }
                    job.conclude(End::Exited { code: status.code });
                    if self.place == Place::Main {
                        self.settle().await;
                    }
                    return;
                }
                Outcome::ShellExited(end) => {
                    self.lose_shell(SHELL_ENDED).await;
                    return job.conclude(end);
                }
                Outcome::Refused(reason) => {
                    job.refuse(reason);
                    return self.settle().await;
                }
                Outcome::Unsent(reason) => return job.refuse(reason),
                Outcome::PastUse => {
                    self.lose_shell(SHELL_PAST_USE).await;
                    if is_new {
                        self.next_files = StartupFiles::None;
                        self.notices = vec![without_files(&StartError::Failed)];
                    }
                    job.requeue();
                }
            }
        }
        job.refuse("even a new shell without start-up files is unusable");
    }

    fn pass_notices_to(&mut self, job: &Job) {
        if job.state() == State::Queued {
            for notice in self.notices.drain(..) {
                job.output.add_notice(notice);
            }
        }
    }

    async fn settle(&mut self) {
        let Some(shell) = &mut self.shell else { return };
        if !shell.settle().await {
            return self.lose_shell(SHELL_PAST_USE).await;
        }
        if let Some(inheritance) = shell.inheritance() {
            self.slot.set_inheritance(inheritance);
        }
        self.slot.set_activity(Activity::Idle);
    }

    async fn lose_shell(&mut self, why: &str) {
        let Some(shell) = self.shell.take() else { return };
        shell.kill().await;
        if why == SHELL_PAST_USE {
            tracing::warn!("{why}");
        }
        if let Some(inheritance) = shell.inheritance() {
            self.slot.set_inheritance(inheritance);
        }
        self.slot.status.send_modify(|status| {
            status.activity = Activity::Idle;
            status.shell_pid = None;
            status.shells_lost += 1;
        });
        self.notices
            .push(format!("{why}; this is a new one, with its directory and exported variables"));
    }

    /// Unless there is one. If its directory is gone, the next attempt is made in another.
    async fn start_shell(&mut self) -> Result<(), NoShell> {
        if self.shell.is_some() {
            return Ok(());
        }
        let files = std::mem::replace(&mut self.next_files, self.settings.files);
        let mut started = self.start_shell_with(files).await;
        if let Err(error @ (StartError::Failed | StartError::Slow)) = &started {
            tracing::warn!("{error}");
            self.notices.push(without_files(error));
            started = self.start_shell_with(StartupFiles::None).await;
        }
        match started {
            Ok(shell) => {
                self.shell = Some(shell);
                Ok(())
            }
            Err(error) => {
                self.slot.status.send_modify(|status| status.shell_pid = None);
                match error {
                    StartError::Directory => Err(NoShell::Directory(self.leave_directory())),
                    error => Err(error.into()),
                }
            }
        }
    }

    async fn start_shell_with(&self, files: StartupFiles) -> Result<Shell, StartError> {
        let snapshot = self.settings.snapshot.borrow().clone();
        let terminal = self.slot.terminal.as_deref();
        if let Some(terminal) = terminal {
            terminal.set_modes(Modes::Unattended);
        }
        let spec = ShellSpec {
            session: &snapshot.chat_id,
            restricted: snapshot.bash_command_mode.bash_mode == BashMode::RestrictedMode,
            files,
            inheritance: &self.slot.inheritance(),
            terminal,
        };
        let spawned = |pid| {
            self.slot.status.send_modify(|status| status.shell_pid = Some(pid));
            if self.place == Place::Background {
                self.settings.add_leader(pid);
            }
        };
        Shell::start(spec, spawned).await
    }

    /// Moves the slot to a directory that exists, and returns the one that it was in.
    fn leave_directory(&mut self) -> PathBuf {
        let Inheritance { directory: gone, exports } = (*self.slot.inheritance()).clone();
        let workspace = PathBuf::from(&self.settings.snapshot.borrow().workspace_root);
        let mut places = [Some(workspace), std::env::home_dir()].into_iter().flatten();
        let directory = places.find(|place| *place != gone && place.is_dir()).unwrap_or("/".into());
        if self.place == Place::Main {
            let notice = format!("the session has moved to {}", directory.display());
            self.notices = vec![format!("{notice}, because {} is gone", gone.display())];
        }
        self.slot.set_inheritance(Inheritance { directory, exports });
        gone
    }

    async fn reset(&mut self) -> Result<(), NoShell> {
        let directory = self.slot.inheritance().directory.clone();
        end_children(|member| member.session == std::process::id()).await;
        self.lose_shell(SHELL_ENDED).await;
        self.notices.clear();
        self.slot.set_inheritance(Inheritance { directory, exports: None });
        self.start_shell().await
    }

    /// Reads lines until they make a whole command. An order that comes meanwhile goes to `waiting`.
    async fn read_command(
        &mut self,
        orders: &mut mpsc::UnboundedReceiver<Order>,
        waiting: &mut Option<Order>,
    ) -> Result<String, NoShell> {
        let Some(terminal) = self.slot.terminal.clone() else { return Ok(String::new()) };
        self.start_shell().await?;
        for notice in self.notices.drain(..) {
            terminal.say(notice);
        }
        let mut text = String::new();
        loop {
            let line = self.read_line(&terminal, !text.is_empty(), orders, waiting).await;
            if let Some(Order::Run(job)) = waiting {
                terminal.hand_over(None);
                let title = format!("\x1b[2m» {:.200}\x1b[22m\r\n", Printable(job.title()));
                terminal.print(title.as_bytes());
            }
            let Some(line) = line.filter(|_| waiting.is_none()) else { return Ok(String::new()) };
            text += &line;
            if sandwire_shell_syntax::parse(&text) != Err(sandwire_shell_syntax::Error::Incomplete)
            {
                return Ok(text);
            }
            text.push('\n');
        }
    }

    /// `None` after Ctrl-C or Ctrl-D, or if the shell is lost.
    async fn read_line(
        &mut self,
        terminal: &Terminal,
        continued: bool,
        orders: &mut mpsc::UnboundedReceiver<Order>,
        waiting: &mut Option<Order>,
    ) -> Option<String> {
        let shell = self.shell.as_mut()?;
        let processes = Processes {
            shell: shell.id(),
            session: std::process::id(),
            since: Moment::now(),
            job_control: true,
        };
        terminal.set_modes(Modes::Usual);
        if shell.prompt(&StdioPaths::Terminal(terminal.path().into()), continued).await
            != Begun::Yes
        {
            self.lose_shell(SHELL_PAST_USE).await;
            return None;
        }
        self.slot.set_activity(Activity::Prompt(processes));
        let withdraw = async {
            *waiting = orders.recv().await;
            terminal.withdraw_prompt(processes.shell).await;
        };
        let finished = tokio::select! {
            finished = shell.finished() => Some(finished),
            () = withdraw => None,
        };
        self.slot.set_activity(Activity::Settling);
        match finished {
            Some(Finished::Exited(_)) => self.lose_shell(SHELL_ENDED).await,
            Some(_) => self.settle().await,
            None => self.lose_shell(SHELL_PAST_USE).await,
        }
        terminal.hand_over(None);
        match finished {
            Some(Finished::Typed(line)) => return Some(line),
            Some(Finished::EndOfInput) if continued => {}
            Some(Finished::EndOfInput) => terminal.departures.note_end_of_input(),
            _ => terminal.print(b"\r\n"),
        }
        None
    }
}

fn without_files(why: &StartError) -> String {
    format!("{why}, so this one has not read its start-up files")
}

//! A session: it admits jobs, and hands them to its shells.

use std::cell::{Cell, RefCell};
use std::io;
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use futures::future::join_all;
use sandwire_process::tree::{self, Member, Scope};
use sandwire_process::{Cgroup, CgroupError};
use sandwire_session_proto::jobs::COMMAND_BYTES;
use sandwire_session_proto::stream::{End, Size};
use sandwire_session_proto::{BashMode, Snapshot};
use sandwire_transport::os_reason;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::spawn_local;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use super::departures::Departures;
use super::job::{Job, JobRequest, Persistence, Role, Wiring};
use super::job_table::{JobTable, Serial};
use super::leftovers::Leftovers;
use super::mode::{self, Denied};
use super::output::JobOutput;
use super::processes::{end_children, is_among};
use super::recorder::Recorder;
use super::records::Records;
use super::reports::Reports;
use super::screen::Screen;
use super::shell::{Inheritance, StartupFiles};
use super::slot::{Activity, ShellSlot};
use super::stdin::InputError;
use super::supervisor::supervise;
use super::terminal::{Terminal, Viewer, ViewerKind};
use super::termination::Termination;
use super::worker::{NoShell, Order, ShellSettings, Worker};
use crate::server::reading::Part;
use crate::server::store::{Owner, Record};
use crate::server::unix_ms;

const MAX_BACKGROUND: usize = 8;

/// An agent makes a few dozen calls at once at most. Each of these jobs costs a shell.
const MAX_BESIDE: usize = 64;

/// Each that waits holds two descriptors.
const MAX_QUEUED: usize = 256;

pub(crate) struct Session {
    pub(crate) recorder: Rc<Recorder>,
    pub(crate) main: Rc<ShellSlot>,
    pub(crate) settings: watch::Sender<Snapshot>,
    pub(crate) created_at_unix_ms: u64,
    pub(crate) last_command_at_unix_ms: Cell<Option<u64>>,
    /// The key of the latest command that a client has started.
    pub(crate) latest_key: RefCell<Option<String>>,
    terminal: Rc<Terminal>,
    shell_settings: ShellSettings,
    orders: mpsc::UnboundedSender<Order>,
    jobs: watch::Sender<JobTable>,
    records: Rc<Records>,
    leftovers: Rc<Leftovers>,
    /// The main worker and the prompt, until the session ends.
    tasks: RefCell<Vec<AbortOnDropHandle<Option<()>>>>,
}

/// Why a job was not admitted.
#[derive(thiserror::Error)]
pub(crate) enum Refusal {
    #[error("a command is running")]
    Busy(Rc<Job>),
    #[error(transparent)]
    Denied(#[from] Denied),
    #[error("{MAX_BACKGROUND} background commands are running already")]
    TooManyBackground,
    #[error("{MAX_BESIDE} commands are running beside the session's shell already")]
    TooManyBeside,
    #[error("{MAX_QUEUED} commands are waiting already")]
    TooManyQueued,
    #[error("cannot store the job's record: {}", os_reason(.0))]
    NoRecord(io::Error),
    #[error("nothing ran, because the limits cannot be enforced: {0}")]
    Limits(#[from] CgroupError),
    #[error("cannot set up the job: {}", os_reason(.0))]
    Io(#[from] io::Error),
}

impl std::fmt::Debug for Refusal {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        std::fmt::Display::fmt(self, formatter)
    }
}

impl Session {
    /// Its first shell starts when it is needed.
    pub(crate) fn new(
        settings: Snapshot,
        files: StartupFiles,
        recorder: Rc<Recorder>,
    ) -> io::Result<Rc<Self>> {
        let screen = Rc::new(Screen::new(recorder.read(Part::Terminal, recorder.log_end())));
        let terminal = Terminal::open(recorder.clone(), screen.clone(), Owner::IDLE)?;
        let inheritance = Inheritance { directory: settings.directory().into(), exports: None };
        let main = Rc::new(ShellSlot::new(Some(terminal.clone()), screen, Rc::new(inheritance)));
        let settings = watch::Sender::new(settings);
        let shell_settings = ShellSettings {
            snapshot: settings.subscribe(),
            files,
            dir: recorder.dir.clone(),
            kernel_sessions: watch::Sender::new(vec![std::process::id()]),
        };
        let (orders, received) = mpsc::unbounded_channel();
        let worker =
            spawn_local(Worker::serve_main(main.clone(), shell_settings.clone(), received));
        let session = Rc::new(Self {
            records: Rc::new(Records::new(recorder.clone())),
            leftovers: Rc::default(),
            recorder,
            main,
            settings,
            created_at_unix_ms: unix_ms(),
            last_command_at_unix_ms: Cell::new(None),
            latest_key: RefCell::default(),
            terminal,
            shell_settings,
            orders,
            jobs: watch::Sender::default(),
            tasks: RefCell::default(),
        });
        let prompt = spawn_local(session.clone().offer_prompts());
        session.tasks.replace([worker, prompt].map(AbortOnDropHandle::new).into());
        Ok(session)
    }

    /// The settings, with the main shell's directory.
    pub(crate) fn snapshot(&self) -> Snapshot {
        let mut snapshot = self.settings.borrow().clone();
        snapshot.set_directory(&self.main.cwd());
        snapshot
    }

    pub(crate) fn has_pipes(&self) -> bool {
        self.settings.borrow().bash_command_mode.bash_mode != BashMode::RestrictedMode
    }

    /// The job `id`, if it runs or has only just ended.
    pub(crate) fn job(&self, id: &str) -> Option<Rc<Job>> {
        self.jobs.borrow().find(id)
    }

    /// The record of a job that [`job`](Self::job) does not find.
    pub(crate) fn record(&self, id: &str) -> io::Result<Option<Record>> {
        self.records.find(id)
    }

    /// The records that are newer than what is on disk: those of the jobs that run, with their
    /// usage so far, and those that the disk has refused.
    pub(crate) async fn records_in_memory(&self) -> Vec<Record> {
        let jobs = self.jobs.borrow().running();
        join_all(jobs.iter().map(|job| job.sample_usage())).await;
        let mut records = self.records.unsaved();
        records.retain(|record| jobs.iter().all(|job| job.id() != record.job.id));
        for job in jobs {
            let mut record = job.output.record.borrow().clone();
            if record.job.end.is_none() {
                record.job.usage = job.usage(None);
            }
            records.push(record);
        }
        records
    }

    pub(crate) fn latest_job(&self) -> Option<Rc<Job>> {
        self.jobs.borrow().latest()
    }

    /// The job that has the main shell, or else the last that had it.
    pub(crate) fn current(&self) -> (Serial, Option<Rc<Job>>) {
        self.jobs.borrow().current()
    }

    pub(crate) fn running_foreground(&self) -> Option<Rc<Job>> {
        self.current().1.filter(|job| job.is_running())
    }

    pub(crate) fn running_background(&self) -> Vec<Rc<Job>> {
        let mut jobs = self.jobs.borrow().running();
        jobs.retain(|job| job.request.role.is_background());
        jobs
    }

    /// Admits a job, which from here on depends on no client.
    pub(crate) fn submit(&self, mut request: JobRequest) -> Result<Rc<Job>, Refusal> {
        mode::check(&self.settings.borrow(), &request)?;
        self.check_room(request.role)?;
        let mut reports = None;
        if request.role == Role::Solitary {
            let path = &reports.insert(Reports::open(&self.recorder.dir)?).path;
            request.variables.insert("SANDWIRE_REPORT".into(), path.to_string_lossy().into());
        }
        let job = self.create(request)?;
        self.last_command_at_unix_ms.set(Some(unix_ms()));
        self.hold(&job, reports);

        let records = self.records.clone();
        let main = self.main.clone();
        let orders = self.orders.clone();
        let shell_settings = self.shell_settings.clone();
        let submitted = job.clone();
        spawn_local(async move {
            if job.request.persistence == Persistence::DurableRecord
                && let Err(error) = records.sync_start(job.id()).await
            {
                return job.refuse(Refusal::NoRecord(error));
            }
            if !job.request.role.is_background() {
                _ = orders.send(Order::Run(job));
                return;
            }
            main.reach(|activity| activity != Activity::Settling).await;
            let mut inheritance = Inheritance::clone(&main.inheritance());
            if job.request.role == Role::BareBackground {
                inheritance.exports = None;
            }
            job.slot.set_inheritance(inheritance);
            Worker::serve_background(shell_settings, &job).await;
        });
        Ok(submitted)
    }

    /// Puts a job on record that is stopped and never runs, so that its id can start no other.
    pub(crate) fn forestall(&self, request: JobRequest) -> Result<Rc<Job>, Refusal> {
        let job = self.create(JobRequest { role: Role::Foreground, ..request })?;
        job.force_end(End::Stopped);
        self.hold(&job, None);
        Ok(job)
    }

    fn check_room(&self, role: Role) -> Result<(), Refusal> {
        let in_own_shells = self.running_background();
        let beside = in_own_shells.iter().filter(|job| job.request.role == Role::Beside).count();
        let background = in_own_shells.len() - beside;
        let in_main_shell = self.jobs.borrow().running().len() - in_own_shells.len();
        match (role, self.running_foreground()) {
            (Role::Background | Role::BareBackground, _) if background >= MAX_BACKGROUND => {
                Err(Refusal::TooManyBackground)
            }
            (Role::Beside, _) if beside >= MAX_BESIDE => Err(Refusal::TooManyBeside),
            (Role::Queued, _) if in_main_shell > MAX_QUEUED => Err(Refusal::TooManyQueued),
            (Role::Foreground | Role::Typed | Role::Solitary, Some(job)) => Err(Refusal::Busy(job)),
            _ => Ok(()),
        }
    }

    fn create(&self, request: JobRequest) -> Result<Rc<Job>, Refusal> {
        let is_background = request.role.is_background();
        let owner = if is_background { Owner::background_job() } else { Owner::foreground_job() };
        let has_limits = is_background && !request.limits.is_empty();
        let cgroup = has_limits.then(|| Cgroup::create(request.limits)).transpose()?;
        let record = Record {
            command: Some(request.text[..request.text.floor_char_boundary(COMMAND_BYTES)].into()),
            key: request.key.clone(),
            request: request.digest.clone(),
            log_start: self.recorder.log_end(),
            serial: self.jobs.borrow().count,
            pipes: request.wiring != Wiring::Terminal,
            disposable: request.persistence != Persistence::DurableRecord,
            ..Record::new(request.id.clone(), owner, SystemTime::now())
        };
        let output = Rc::new(JobOutput::new(record.clone(), self.recorder.clone()));
        let slot = if is_background {
            self.background_slot(&output, request.wiring)?
        } else {
            self.main.clone()
        };
        let created =
            Job::new(request, slot.clone(), output, cgroup).map_err(Refusal::Io).and_then(|job| {
                if job.request.persistence != Persistence::Nothing {
                    self.records.create(&record).map_err(Refusal::NoRecord)?;
                }
                Ok(Rc::new(job))
            });
        if let (Err(_), true, Some(terminal)) = (&created, is_background, &slot.terminal) {
            terminal.release();
        }
        created
    }

    fn background_slot(&self, output: &JobOutput, wiring: Wiring) -> io::Result<Rc<ShellSlot>> {
        let screen = Rc::new(Screen::new(output.read(0)));
        let open = || Terminal::open(self.recorder.clone(), screen.clone(), Owner::IDLE_BACKGROUND);
        let terminal = (wiring == Wiring::Terminal).then(open).transpose()?;
        Ok(Rc::new(ShellSlot::new(terminal, screen, self.main.inheritance())))
    }

    /// Adds a job to the table, and starts its supervisor.
    fn hold(&self, job: &Rc<Job>, reports: Option<Reports>) {
        let shell = self.main.status.borrow().shells_lost;
        self.jobs.send_modify(|jobs| jobs.add(job.clone(), shell));
        self.recorder.touch();
        let job = job.clone();
        let records = self.records.clone();
        let leftovers = self.leftovers.clone();
        let recorder = self.recorder.clone();
        spawn_local(async move {
            supervise(&job, &records, &leftovers, reports).await;
            recorder.touch();
        });
    }

    /// Has the main shell start now, rather than with the first command. It does not wait for the
    /// start-up files.
    pub(crate) async fn warm_up(&self) {
        const SPAWN_WAIT: Duration = Duration::from_secs(1);
        _ = self.orders.send(Order::Start);
        let mut status = self.main.status.subscribe();
        _ = timeout(SPAWN_WAIT, status.wait_for(|status| status.shell_pid.is_some())).await;
    }

    /// Has the next new shell begin in `directory`.
    pub(crate) async fn move_to(&self, directory: &str) {
        self.main.reach(|activity| activity != Activity::Settling).await;
        let exports = self.main.inheritance().exports.clone();
        self.main.set_inheritance(Inheritance { directory: directory.into(), exports });
    }

    /// Stops the main shell's jobs, and replaces it with one that has none of its variables.
    pub(crate) async fn reset(&self) -> Result<(), NoShell> {
        for job in self.jobs.borrow().running() {
            if !job.request.role.is_background() {
                job.force_end(End::Stopped);
            }
        }
        let (answer, answered) = oneshot::channel();
        _ = self.orders.send(Order::Reset(answer));
        let reset = answered.await.unwrap_or(Ok(()));
        let shell = self.main.status.borrow().shells_lost;
        self.jobs.send_modify(|jobs| jobs.renumber(shell));
        self.latest_key.take();
        reset
    }

    /// Attaches a person to the main terminal, or to `job`'s if it has one.
    pub(crate) async fn attach(&self, job: Option<&Job>, size: Option<Size>) -> Option<Viewer> {
        match job {
            None => Some(self.terminal.attach(ViewerKind::OfTerminal, size).await),
            Some(job) if job.request.wiring == Wiring::Terminal => {
                Some(job.slot.terminal.as_ref()?.attach(ViewerKind::OfJob, size).await)
            }
            Some(_) => None,
        }
    }

    pub(crate) fn departures(&self) -> &Departures {
        &self.terminal.departures
    }

    /// Types a person's keys into the command that has the main shell, or else at its prompt.
    pub(crate) async fn press(&self, keys: &[u8]) -> Result<(), InputError> {
        /// How long keys wait for a shell that is still starting.
        const PROMPT_WAIT: Duration = Duration::from_secs(5);
        let mut jobs = self.jobs.subscribe();
        if self.running_foreground().is_none() {
            let prompt = self.main.reach(|activity| matches!(activity, Activity::Prompt(_)));
            let job = jobs.wait_for(|jobs| jobs.current().1.is_some_and(|job| job.is_running()));
            let either = async {
                tokio::select! {
                    () = prompt => {}
                    _ = job => {}
                }
            };
            _ = timeout(PROMPT_WAIT, either).await;
        }
        match self.running_foreground() {
            Some(job) => job.press(keys).await,
            None => self.main.type_keys(keys).await,
        }
    }

    /// While somebody is attached, an idle shell shows a prompt. The shell only reads a line there;
    /// the line then starts as any other command, by the same rules.
    async fn offer_prompts(self: Rc<Self>) -> Option<()> {
        /// Or a shell that cannot start would be tried without a pause.
        const RETRY_PAUSE: Duration = Duration::from_secs(1);
        let mut viewers = self.terminal.viewers.subscribe();
        loop {
            viewers.wait_for(|viewers| viewers.wanting_prompt > 0).await.ok()?;
            if let Some(job) = self.running_foreground() {
                job.ended().await;
                continue;
            }
            let (answer, answered) = oneshot::channel();
            self.orders.send(Order::Prompt(answer)).ok()?;
            match answered.await.ok()? {
                Ok(text) if text.trim().is_empty() => {}
                Ok(text) => {
                    if let Err(refusal) = self.submit(JobRequest::new(text, Role::Typed)) {
                        self.terminal.say(refusal);
                    }
                }
                Err(error) => {
                    self.terminal.say(error);
                    tokio::time::sleep(RETRY_PAUSE).await;
                }
            }
        }
    }

    /// Kills what the ended job `id` has left running, if it had limits.
    pub(crate) async fn kill_leftovers(&self, id: &str) {
        self.leftovers.kill(Some(id)).await;
    }

    /// The same, in the way that a client has chosen.
    pub(crate) async fn terminate_leftovers(&self, id: &str, termination: Termination) {
        let pids = self.leftovers.pids(Some(id));
        termination.end(pids.into_iter().filter_map(Member::read).collect()).await;
        self.kill_leftovers(id).await;
    }

    /// Ends its jobs, and what earlier ones have left running, in the way that a client has chosen.
    pub(crate) async fn terminate(&self, termination: Termination) {
        let sessions = self.shell_settings.kernel_sessions.borrow().clone();
        let leftovers = self.leftovers.pids(None);
        let is_ours = |it: &Member| sessions.contains(&it.session) || leftovers.contains(&it.pid);
        let mut others = tree::find(Scope::Descendants, is_ours).await;
        others.retain(|member| Some(member.pid) != self.main.shell_pid());
        // Each job signals its own, and none may get the signal twice.
        let jobs = self.jobs.borrow().running();
        for job in &jobs {
            others.retain(|member| Some(member.pid) != job.slot.shell_pid());
            if let Some(processes) = job.state().processes() {
                let own = job.find_processes(processes, &[]).await;
                others.retain(|member| !is_among(member, &own));
            }
        }
        for job in &jobs {
            job.terminate(termination);
        }
        tokio::join!(termination.end(others), join_all(jobs.iter().map(|job| job.ended())));
    }

    /// Ends every process of every shell that the session has had. `end` becomes that of its jobs.
    pub(crate) async fn end(&self, end: End) {
        /// Their processes are gone by then, unless they cannot die.
        const JOBS_WAIT: Duration = Duration::from_secs(3);
        let jobs = self.jobs.borrow().running();
        for job in &jobs {
            job.stop(end);
        }
        // The prompt goes first, or it would ask for a new shell.
        self.tasks.borrow_mut().truncate(1);
        join_all(jobs.iter().map(|job| job.sample_usage())).await;
        let sessions = &self.shell_settings.kernel_sessions;
        let leftovers = self.leftovers.pids(None);
        end_children(|it| sessions.borrow().contains(&it.session) || leftovers.contains(&it.pid))
            .await;
        _ = timeout(JOBS_WAIT, join_all(jobs.iter().map(|job| job.ended()))).await;
        self.leftovers.kill(None).await;
        self.tasks.take();
        self.records.retry_unsaved();
    }
}

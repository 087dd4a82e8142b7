//! A command, from its admission to its end.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use sandwire_process::{Cgroup, Limits};
use sandwire_session_proto::follow::Channel;
use sandwire_session_proto::stream::End;
use sandwire_transport::Printable;
use tokio::sync::watch;
use tokio::time::{Instant, timeout};

use super::output::JobOutput;
use super::processes::Processes;
use super::slot::ShellSlot;
use super::stdin::{self, InputError, Stdin};
use super::terminal::{CTRL_C, CTRL_D};
use super::termination::Termination;
use super::usage::MeterCell;

/// How much of a command's text is shown.
const TITLE_BYTES: usize = 2048;

/// How long keys wait for a job whose shell is still starting.
const START_WAIT: Duration = Duration::from_secs(5);

/// What is asked for.
pub(crate) struct JobRequest {
    pub(crate) id: String,
    /// The key that its user gave it.
    pub(crate) key: Option<String>,
    pub(crate) text: String,
    pub(crate) role: Role,
    pub(crate) wiring: Wiring,
    pub(crate) persistence: Persistence,
    /// Absolute.
    pub(crate) directory: Option<PathBuf>,
    pub(crate) variables: BTreeMap<String, String>,
    pub(crate) timeout: Option<Duration>,
    /// For a job in the background.
    pub(crate) limits: Limits,
    /// Tells a repeat of the request from another one under the same id.
    pub(crate) digest: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// In the main shell, if that is free.
    Foreground,
    /// In the main shell, once that is free.
    Queued,
    /// In the main shell, from a person at its prompt, who may be typing ahead.
    Typed,
    /// In the main shell of a session that exists for it alone. It can write reports, and a stop
    /// ends even its daemons.
    Solitary,
    /// In a shell of its own, with the main shell's directory and exported variables.
    Background,
    /// The same, without the variables.
    BareBackground,
    /// As `Background`, for a command that found the main shell busy.
    Beside,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wiring {
    Terminal,
    Pipes,
    /// Its stdin is `/dev/null`.
    PipesWithoutInput,
}

/// What is stored of a job besides its output.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Persistence {
    Nothing,
    Record,
    /// Its record is synced before it starts and before its end is told, and is never dropped early.
    DurableRecord,
}

/// ```text
/// Queued ─▶ Starting ─▶ Running ─▶ Draining ─▶ Concluded ─▶ Ended
///  │  ▲        │ │                               ▲  ▲
///  │  └────────┘ └───────────────────────────────┘  │
///  └────────────────────────────────────────────────┘
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    /// It waits for its shell. It comes back here if that turns out to be past use.
    Queued,
    /// The shell has been sent it.
    Starting(Processes),
    Running(Processes),
    /// The command has returned, and the rest of its output is being collected.
    Draining(Processes),
    /// Its end is known, and is not on record yet.
    Concluded(End),
    Ended(End, Instant),
}

pub(crate) struct Job {
    pub(crate) request: JobRequest,
    pub(crate) slot: Rc<ShellSlot>,
    pub(crate) output: Rc<JobOutput>,
    pub(crate) submitted: Instant,
    pub(super) stdin: Stdin,
    pub(super) state: watch::Sender<State>,
    /// How it will have ended, once somebody has set out to end it.
    pub(super) forced_end: watch::Sender<Option<End>>,
    /// How it is to be ended, if a client has chosen that.
    pub(super) termination: watch::Sender<Option<Termination>>,
    /// Until its end, if it has limits.
    pub(super) cgroup: RefCell<Option<Rc<Cgroup>>>,
    pub(super) meter: MeterCell,
}

impl JobRequest {
    /// For a command on the terminal that leaves no record.
    pub(crate) fn new(text: impl Into<String>, role: Role) -> Self {
        Self {
            id: crate::random_name(),
            key: None,
            text: text.into(),
            role,
            wiring: Wiring::Terminal,
            persistence: Persistence::Nothing,
            directory: None,
            variables: BTreeMap::new(),
            timeout: None,
            limits: Limits::default(),
            digest: String::new(),
        }
    }
}

impl Role {
    pub(crate) fn is_background(self) -> bool {
        matches!(self, Self::Background | Self::BareBackground | Self::Beside)
    }

    /// Whether its shell runs no other job.
    pub(super) fn has_own_shell(self) -> bool {
        self.is_background() || self == Self::Solitary
    }
}

impl State {
    /// Those of a command that has begun, until it is concluded.
    pub(super) fn processes(self) -> Option<Processes> {
        match self {
            Self::Running(processes) | Self::Draining(processes) => Some(processes),
            _ => None,
        }
    }
}

impl Job {
    pub(super) fn new(
        request: JobRequest,
        slot: Rc<ShellSlot>,
        output: Rc<JobOutput>,
        cgroup: Option<Cgroup>,
    ) -> io::Result<Self> {
        let stdin = match request.wiring {
            Wiring::Pipes => Stdin::with_pipe()?,
            Wiring::Terminal | Wiring::PipesWithoutInput => Stdin::without_pipe(),
        };
        Ok(Self {
            request,
            slot,
            output,
            submitted: Instant::now(),
            stdin,
            state: watch::Sender::new(State::Queued),
            forced_end: watch::Sender::new(None),
            termination: watch::Sender::new(None),
            cgroup: RefCell::new(cgroup.map(Rc::new)),
            meter: MeterCell::default(),
        })
    }

    pub(crate) fn id(&self) -> &str {
        &self.request.id
    }

    pub(crate) fn title(&self) -> &str {
        let text = &self.request.text;
        &text[..text.floor_char_boundary(TITLE_BYTES)]
    }

    pub(super) fn state(&self) -> State {
        *self.state.borrow()
    }

    pub(super) fn cgroup(&self) -> Option<Rc<Cgroup>> {
        self.cgroup.borrow().clone()
    }

    pub(crate) fn awaits_its_turn(&self) -> bool {
        self.request.role == Role::Queued && self.state() == State::Queued
    }

    /// Waits for a state that `is_wanted` picks.
    pub(super) async fn reach(&self, is_wanted: impl FnMut(&State) -> bool) -> State {
        *self.state.subscribe().wait_for(is_wanted).await.expect("the job holds the sender")
    }

    pub(crate) fn end(&self) -> Option<End> {
        match self.state() {
            State::Ended(end, _) => Some(end),
            _ => None,
        }
    }

    /// Also true while it waits for its turn.
    pub(crate) fn is_running(&self) -> bool {
        self.end().is_none()
    }

    pub(crate) async fn ended(&self) {
        self.reach(|state| matches!(state, State::Ended(..))).await;
    }

    /// Returns whether it has ended.
    pub(crate) async fn ends_within(&self, patience: Duration) -> bool {
        timeout(patience, self.ended()).await.is_ok()
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        self.submitted.checked_add(self.request.timeout?)
    }

    /// Has it ended as `end`, unless its end is settled already. One that waits never begins.
    pub(crate) fn force_end(&self, end: End) {
        let is_over = matches!(self.state(), State::Concluded(_) | State::Ended(..));
        if is_over || self.forced_end.borrow().is_some() {
            return;
        }
        self.forced_end.send_replace(Some(end));
        if self.state() == State::Queued {
            self.conclude(end);
        }
    }

    /// Moves from `Queued` to `Starting`. Returns false if it must not begin any more.
    pub(super) fn claim(&self, processes: Processes) -> bool {
        if self.deadline().is_some_and(|deadline| Instant::now() >= deadline) {
            self.force_end(End::TimedOut);
        }
        let is_queued = self.state() == State::Queued;
        if is_queued {
            self.state.send_replace(State::Starting(processes));
        }
        is_queued
    }

    /// Moves from `Starting` back to `Queued`.
    pub(super) fn requeue(&self) {
        let forced_end = *self.forced_end.borrow();
        match forced_end {
            Some(end) => self.conclude(end),
            None => _ = self.state.send_replace(State::Queued),
        }
    }

    pub(super) fn conclude(&self, end: End) {
        self.output.close();
        self.stdin.release();
        self.state.send_replace(State::Concluded(self.forced_end.borrow().unwrap_or(end)));
    }

    /// Concludes a job of which nothing has run, with `reason` as its output.
    pub(super) fn refuse(&self, reason: impl std::fmt::Display) {
        if matches!(self.state(), State::Queued | State::Starting(_)) {
            let line = format!("sandwire: {}\n", Printable(reason));
            self.output.print(Channel::Stderr, line.as_bytes());
            self.conclude(End::NotStarted);
        }
    }

    /// Does what Ctrl-C does. A job that has not begun never will.
    pub(crate) async fn interrupt(&self) {
        /// What a shell reports for `SIGINT`.
        const INTERRUPTED: End = End::Exited { code: 130 };
        match self.reach(|state| !matches!(state, State::Starting(_))).await {
            State::Queued => self.force_end(INTERRUPTED),
            State::Running(processes) if !processes.job_control => processes.interrupt(),
            State::Running(_) => _ = self.slot.type_keys(&[CTRL_C]).await,
            _ => {}
        }
    }

    /// Waits until the shell has come to it. Returns whether it runs.
    async fn begun(&self) -> bool {
        let state = self.reach(|state| !matches!(state, State::Queued | State::Starting(_))).await;
        matches!(state, State::Running(_))
    }

    /// Types on its terminal. Of a job on pipes, only Ctrl-C gets through.
    pub(crate) async fn press(&self, keys: &[u8]) -> Result<(), InputError> {
        if self.request.wiring != Wiring::Terminal {
            if !keys.contains(&CTRL_C) {
                return Err(InputError::NoTerminal);
            }
            self.interrupt().await;
            return Ok(());
        }
        match timeout(START_WAIT, self.begun()).await {
            Ok(true) => self.slot.type_keys(keys).await,
            // A person's next line stays on the terminal, for the next prompt.
            Ok(false) if self.request.role == Role::Typed => self.slot.type_keys(keys).await,
            Ok(false) => Ok(()),
            Err(_) => Err(InputError::Stalled),
        }
    }

    /// Types on its terminal, or else writes to its stdin with `\n` for Enter.
    pub(crate) async fn send_text(&self, text: &[u8]) -> Result<(), InputError> {
        if self.request.wiring == Wiring::Terminal || text.contains(&CTRL_C) {
            return self.press(text).await;
        }
        let text = if text == b"\r" { b"\n" } else { text };
        let writer = crate::random_name();
        while self.input_taken(&writer) < text.len() as u64 {
            let write = self.write_input(&writer, 0, text);
            timeout(START_WAIT, write).await.map_err(|_| InputError::Stalled)??;
        }
        Ok(())
    }

    pub(super) fn has_taken_input(&self) -> bool {
        self.stdin.has_writers()
    }

    /// How much of `writer`'s input has been written.
    pub(crate) fn input_taken(&self, writer: &str) -> u64 {
        self.stdin.taken(writer)
    }

    /// Writes some of `data`, which begins at `offset` of `writer`'s input, but none that has been
    /// written before. It waits until the job takes any, and can be dropped meanwhile.
    pub(crate) async fn write_input(
        &self,
        writer: &str,
        offset: u64,
        data: &[u8],
    ) -> Result<(), InputError> {
        loop {
            let pipe;
            let target = match &self.slot.terminal {
                Some(terminal) if self.request.wiring == Wiring::Terminal => {
                    if !self.begun().await {
                        return Err(InputError::Ended);
                    }
                    terminal.master()
                }
                _ => {
                    pipe = self.stdin.pipe()?;
                    &*pipe
                }
            };
            let mut ready = target.writable().await?;
            if matches!(self.state(), State::Concluded(_) | State::Ended(..)) {
                return Err(InputError::Ended);
            }
            // Only now, since the same writer may have got further over another connection.
            let taken = self.stdin.taken(writer);
            let skipped = taken.checked_sub(offset).ok_or(InputError::Gap)?;
            let Some(rest @ [_, ..]) = data.get(skipped as usize..) else { return Ok(()) };
            let written = match self.request.wiring {
                Wiring::Terminal => self.slot.try_type(rest),
                _ => stdin::write(target.get_ref(), rest).map_err(InputError::Io),
            };
            match written {
                Err(InputError::Io(error)) if error.kind() == io::ErrorKind::WouldBlock => {
                    ready.clear_ready();
                }
                written => {
                    self.stdin.set_taken(writer, taken + written? as u64);
                    return Ok(());
                }
            }
        }
    }

    /// Closes its stdin, or types Ctrl-D on its terminal, once for each writer.
    pub(crate) async fn end_input(&self, writer: &str) -> Result<(), InputError> {
        if self.request.wiring == Wiring::Terminal {
            return self.write_input(&format!("{writer}/end"), 0, &[CTRL_D]).await;
        }
        self.stdin.end_input();
        Ok(())
    }
}

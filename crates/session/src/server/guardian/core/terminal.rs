//! A pseudo-terminal that is always read, whether or not a client is there.

use std::cell::{Cell, RefCell};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::rc::Rc;
use std::time::Duration;

use rustix::io::Errno;
use rustix::termios::{
    self, Action, InputModes, LocalModes, OptionalActions, QueueSelector, SpecialCodeIndex, Termios,
};
use sandwire_process::pty::{self, Pty};
use sandwire_process::{Leader, Signal, tree};
use sandwire_session_proto::follow::Channel;
use sandwire_session_proto::stream::Size;
use sandwire_transport::Printable;
use tokio::io::unix::AsyncFd;
use tokio::sync::watch;

use super::departures::Departures;
use super::output::JobOutput;
use super::queries::{Query, QueryFinder};
use super::recorder::Recorder;
use super::screen::{DEFAULT_SIZE, Screen};
use super::stdin::{InputError, MAX_CANONICAL_LINE};
use crate::server::store::Owner;

pub(super) const CTRL_C: u8 = 0x03;
pub(super) const CTRL_D: u8 = 0x04;

/// Larger than any display, and small enough for the emulator's memory.
const MAX_SIZE: Size = Size { rows: 500, cols: 1000 };

/// The kernel hands out 4 KiB at a time; the log is written in larger pieces.
const BATCH_BYTES: usize = 64 << 10;

/// More than the kernel holds of a terminal's output.
const BATCHES_IN_KERNEL: usize = 16;

/// A program that asks more than this at once is printing a binary file.
const MOST_QUERIES: usize = 32;

pub(crate) struct Terminal {
    master: AsyncFd<OwnedFd>,
    /// Held so that the terminal outlasts its shells.
    slave: RefCell<Option<OwnedFd>>,
    path: String,
    first_modes: Termios,
    /// Whose output comes while no job has the terminal.
    idle_owner: Owner,
    job: RefCell<Option<Rc<JobOutput>>>,
    recorder: Rc<Recorder>,
    screen: Rc<Screen>,
    finder: RefCell<QueryFinder>,
    unanswered: watch::Sender<Vec<Query>>,
    pub(super) viewers: watch::Sender<Viewers>,
    /// For a viewer that comes back after a lost link.
    viewers_size: Cell<Size>,
    pub(super) departures: Departures,
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Viewers {
    all: usize,
    pub(super) wanting_prompt: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ViewerKind {
    /// Sees one job.
    OfJob,
    /// Sees the terminal, and gets a prompt when no job runs.
    OfTerminal,
}

/// A person is attached for as long as this lives.
pub(crate) struct Viewer {
    terminal: Rc<Terminal>,
    kind: ViewerKind,
}

/// What the next command finds on the terminal.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Modes {
    Usual,
    /// Every read ends at once. A command on pipes that asks `/dev/tty` for a password then fails,
    /// as it does in a script, where nobody would ever answer.
    Unattended,
}

enum Batch {
    Full,
    Last,
    /// No process has the terminal open any more.
    HungUp,
}

impl Terminal {
    /// Starts the task that serves it. The main terminal becomes this process's controlling one.
    pub(super) fn open(
        recorder: Rc<Recorder>,
        screen: Rc<Screen>,
        idle_owner: Owner,
    ) -> io::Result<Rc<Self>> {
        let Pty { master, slave, path } = Pty::open(DEFAULT_SIZE.rows, DEFAULT_SIZE.cols)?;
        let mut first_modes = termios::tcgetattr(&slave)?;
        // Or Ctrl-C would throw away output that has not been read yet.
        first_modes.local_modes |= LocalModes::NOFLSH;
        // Or a stray Ctrl-S would hold all output back for ever.
        first_modes.input_modes -= InputModes::IXON;
        if idle_owner.is_main() {
            pty::make_controlling(&slave)?;
        }
        let terminal = Rc::new(Self {
            master: sandwire_transport::watch(master)?,
            slave: RefCell::new(Some(slave)),
            path: path.to_string_lossy().into(),
            first_modes,
            idle_owner,
            job: RefCell::default(),
            recorder,
            screen,
            finder: RefCell::default(),
            unanswered: watch::Sender::default(),
            viewers: watch::Sender::default(),
            viewers_size: Cell::new(DEFAULT_SIZE),
            departures: Departures::default(),
        });
        let served = terminal.clone();
        tokio::task::spawn_local(async move {
            tokio::select! {
                () = served.pump() => {}
                () = served.answer_queries() => {}
                () = served.restore_size() => {}
            }
        });
        Ok(terminal)
    }

    pub(super) fn path(&self) -> &str {
        &self.path
    }

    pub(super) fn master(&self) -> &AsyncFd<OwnedFd> {
        &self.master
    }

    /// For a new shell.
    pub(super) fn slave(&self) -> io::Result<OwnedFd> {
        self.slave.borrow().as_ref().ok_or(io::ErrorKind::NotConnected)?.try_clone()
    }

    /// What a new shell on it leads.
    pub(super) fn leader(&self) -> Leader {
        if self.idle_owner.is_main() { Leader::Foreground } else { Leader::Terminal }
    }

    /// No shell will follow. It is read on until the last process has let go of it.
    pub(super) fn release(&self) {
        self.slave.take();
    }

    /// Undoes what the last command has done to it.
    pub(super) fn set_modes(&self, wanted: Modes) {
        let Some(slave) = &*self.slave.borrow() else { return };
        let mut modes = self.first_modes.clone();
        if wanted == Modes::Unattended {
            modes.local_modes -= LocalModes::ICANON | LocalModes::ECHO;
            modes.special_codes[SpecialCodeIndex::VMIN] = 0;
        }
        _ = termios::tcsetattr(slave, OptionalActions::Now, &modes);
        _ = termios::tcflow(slave, Action::OOn);
        let Size { rows, cols } = self.screen.size.get();
        _ = pty::resize(slave, rows, cols);
    }

    async fn pump(&self) {
        while let Ok(mut ready) = self.master.readable().await {
            let job = self.job.borrow().clone();
            if let Some(job) = job {
                job.room().await;
            }
            match self.record_batch() {
                Batch::Full => tokio::task::yield_now().await,
                Batch::Last => ready.clear_ready(),
                Batch::HungUp => return,
            }
        }
    }

    /// Records all that has been written so far, and gives what comes next to `job`.
    ///
    /// Linux finishes passing on a terminal's pending output before it lets a read come back empty
    /// (`n_tty_read`), so this orders an event that came by another way with the output.
    pub(super) fn hand_over(&self, job: Option<Rc<JobOutput>>) {
        for _ in 0..BATCHES_IN_KERNEL {
            if !matches!(self.record_batch(), Batch::Full) {
                break;
            }
        }
        self.job.replace(job);
        self.unanswered.send_if_modified(|queries| !std::mem::take(queries).is_empty());
    }

    #[inline(never)]
    fn record_batch(&self) -> Batch {
        let mut batch = Vec::new();
        let mut piece = [MaybeUninit::uninit(); 4096];
        let outcome = loop {
            if batch.len() + piece.len() > BATCH_BYTES {
                break Batch::Full;
            }
            match rustix::io::read(&self.master, &mut piece) {
                Ok((read, _)) if !read.is_empty() => {
                    batch.reserve(BATCH_BYTES - batch.len());
                    batch.extend_from_slice(read);
                }
                Err(Errno::IO) => break Batch::HungUp,
                _ => break Batch::Last,
            }
        };
        if !batch.is_empty() {
            self.print(&batch);
            self.note_queries(&batch);
        }
        outcome
    }

    /// Records `bytes` as if a program had written them.
    pub(super) fn print(&self, bytes: &[u8]) {
        match &*self.job.borrow() {
            Some(job) => job.print(Channel::Terminal, bytes),
            None => self.recorder.append(self.idle_owner, 0, Channel::Terminal, bytes),
        }
    }

    /// Shows a line of our own.
    pub(super) fn say(&self, message: impl std::fmt::Display) {
        self.print(format!("sandwire: {}\r\n", Printable(message)).as_bytes());
    }

    fn note_queries(&self, output: &[u8]) {
        let found = self.finder.borrow_mut().feed(output);
        if !found.is_empty() && self.viewers.borrow().all == 0 {
            self.unanswered.send_modify(|queries| {
                queries.extend(found);
                queries.truncate(MOST_QUERIES);
            });
        }
    }

    /// A program that waits for an answer turns the echo off, at the latest just after it has asked.
    /// An answer to any other would only be echoed into its output.
    async fn answer_queries(&self) {
        const PAUSE: Duration = Duration::from_millis(5);
        const LOOKS: usize = 200;
        let is_listening = || !self.local_modes().contains(LocalModes::ECHO | LocalModes::ICANON);
        loop {
            _ = self.unanswered.subscribe().wait_for(|queries| !queries.is_empty()).await;
            for _ in 0..LOOKS {
                if is_listening() || self.unanswered.borrow().is_empty() {
                    break;
                }
                tokio::time::sleep(PAUSE).await;
            }
            let answer = |screen: &vt100::Screen, _| {
                let queries = self.unanswered.send_replace(Vec::new());
                String::from_iter(
                    queries.iter().map(|it| it.answer(screen, self.screen.size.get())),
                )
            };
            let answers = self.screen.look(answer).await;
            if is_listening() {
                _ = self.try_type(answers.as_bytes());
            }
        }
    }

    fn local_modes(&self) -> LocalModes {
        termios::tcgetattr(&self.master).map_or(LocalModes::empty(), |modes| modes.local_modes)
    }

    /// Whether Ctrl-C is a signal rather than text.
    pub(super) fn sends_signals(&self) -> bool {
        self.local_modes().contains(LocalModes::ISIG)
    }

    /// Types as many of `keys` as it takes at once.
    pub(super) fn try_type(&self, keys: &[u8]) -> Result<usize, InputError> {
        let mut lines = keys.split(|byte| b"\r\n".contains(byte));
        if lines.any(|line| line.len() > MAX_CANONICAL_LINE)
            && self.local_modes().contains(LocalModes::ICANON)
        {
            return Err(InputError::LongLine);
        }
        Ok(rustix::io::write(&self.master, keys).map_err(io::Error::from)?)
    }

    /// Drops what was typed and not read, so that it reaches no later command.
    pub(super) fn forget_input(&self) {
        if let Some(slave) = &*self.slave.borrow() {
            _ = termios::tcflush(slave, QueueSelector::IFlush);
        }
    }

    /// The process group in the foreground.
    pub(super) fn foreground(&self) -> Option<u32> {
        pty::foreground(&self.master)
    }

    /// Ends the prompt of the process `shell`. The caller drops this once that has worked, so it
    /// returns only if the shell is stuck, as in a prompt that waits for something.
    pub(super) async fn withdraw_prompt(&self, shell: u32) {
        /// The editor may not have started yet, and `read` can swallow an Enter.
        const PAUSE: Duration = Duration::from_millis(10);
        const ATTEMPTS: usize = 500;
        /// Each Enter that comes early is echoed, as an empty line.
        const ATTEMPTS_PER_ENTER: usize = 10;
        for attempt in 0..ATTEMPTS {
            match self.foreground() {
                Some(editor) if editor != shell && editor != std::process::id() => {
                    tree::signal_group(editor, Signal::KILL)
                }
                _ if attempt % ATTEMPTS_PER_ENTER == 0 => _ = self.try_type(b"\n"),
                _ => {}
            }
            tokio::time::sleep(PAUSE).await;
        }
    }

    /// Without a `size`, the last viewer's holds.
    pub(super) async fn attach(self: &Rc<Self>, kind: ViewerKind, size: Option<Size>) -> Viewer {
        self.viewers.send_modify(|viewers| {
            viewers.all += 1;
            viewers.wanting_prompt += usize::from(kind == ViewerKind::OfTerminal);
        });
        let viewer = Viewer { terminal: self.clone(), kind };
        if let Some(Size { rows, cols }) = size.filter(|size| size.rows > 1 && size.cols > 1) {
            let size = Size { rows: rows.min(MAX_SIZE.rows), cols: cols.min(MAX_SIZE.cols) };
            self.viewers_size.set(size);
        }
        self.fit_size().await;
        viewer
    }

    async fn restore_size(&self) {
        let mut viewers = self.viewers.subscribe();
        while viewers.changed().await.is_ok() {
            self.fit_size().await;
        }
    }

    async fn fit_size(&self) {
        let wanted = || match self.viewers.borrow().all {
            0 => DEFAULT_SIZE,
            _ => self.viewers_size.get(),
        };
        if wanted() != self.screen.size.get() {
            // What was drawn for the old size is read at the old size.
            self.screen.look(|_, _| ()).await;
            self.screen.size.set(wanted());
            _ = pty::resize(&self.master, wanted().rows, wanted().cols);
        }
    }
}

impl Drop for Viewer {
    fn drop(&mut self) {
        self.terminal.viewers.send_modify(|viewers| {
            viewers.all -= 1;
            viewers.wanting_prompt -= usize::from(self.kind == ViewerKind::OfTerminal);
        });
    }
}

//! A place for one shell at a time, as others see it.

use std::io;
use std::rc::Rc;
use std::time::Duration;

use sandwire_process::{Signal, tree};
use tokio::sync::watch;

use super::processes::{ABORT, Processes};
use super::screen::Screen;
use super::shell::Inheritance;
use super::stdin::InputError;
use super::terminal::{CTRL_C, Terminal};

/// How long keys wait for a program that does not read them.
const INPUT_WAIT: Duration = Duration::from_secs(5);

pub(crate) struct ShellSlot {
    /// A background job on pipes has none.
    pub(super) terminal: Option<Rc<Terminal>>,
    pub(crate) screen: Rc<Screen>,
    pub(super) status: watch::Sender<SlotStatus>,
}

pub(super) struct SlotStatus {
    pub(super) activity: Activity,
    pub(super) shell_pid: Option<u32>,
    pub(super) shells_lost: u64,
    /// The shell's directory, to be shown.
    pub(super) cwd: String,
    /// For the next shell that starts here, and for background jobs.
    pub(super) inheritance: Rc<Inheritance>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Activity {
    Idle,
    Prompt(Processes),
    Command(Processes),
    /// A command has ended, and the inheritance does not show its effects yet.
    Settling,
}

impl ShellSlot {
    pub(super) fn new(
        terminal: Option<Rc<Terminal>>,
        screen: Rc<Screen>,
        inheritance: Rc<Inheritance>,
    ) -> Self {
        let status = SlotStatus {
            activity: Activity::Idle,
            shell_pid: None,
            shells_lost: 0,
            cwd: inheritance.directory.to_string_lossy().into(),
            inheritance,
        };
        Self { terminal, screen, status: watch::Sender::new(status) }
    }

    pub(crate) fn cwd(&self) -> String {
        self.status.borrow().cwd.clone()
    }

    pub(crate) fn shell_pid(&self) -> Option<u32> {
        self.status.borrow().shell_pid
    }

    pub(super) fn set_activity(&self, activity: Activity) {
        self.status.send_modify(|status| status.activity = activity);
    }

    pub(super) async fn reach(&self, is_wanted: impl Fn(Activity) -> bool) {
        _ = self.status.subscribe().wait_for(|status| is_wanted(status.activity)).await;
    }

    pub(super) fn inheritance(&self) -> Rc<Inheritance> {
        self.status.borrow().inheritance.clone()
    }

    pub(super) fn set_inheritance(&self, inheritance: Inheritance) {
        self.status.send_modify(|status| {
            status.cwd = inheritance.directory.to_string_lossy().into();
            status.inheritance = Rc::new(inheritance);
        });
    }

    /// Sends `SIGINT` where Ctrl-C would, also to a program that would read the key as text, and has
    /// the shell run no more of the command.
    pub(super) fn abort(&self, processes: Processes) {
        match self.terminal.as_ref().and_then(|terminal| terminal.foreground()) {
            Some(group) if processes.job_control && group != processes.shell => {
                tree::signal_process(processes.shell, ABORT);
                tree::signal_group(group, Signal::INT);
            }
            _ => processes.abort(),
        }
    }

    /// Types as many of `keys` as the terminal takes at once.
    pub(super) fn try_type(&self, keys: &[u8]) -> Result<usize, InputError> {
        let terminal = self.terminal.as_ref().ok_or(InputError::NoTerminal)?;
        let Some(place) = memchr::memchr(CTRL_C, keys) else { return terminal.try_type(keys) };
        if place > 0 {
            return terminal.try_type(&keys[..place]);
        }
        if !terminal.sends_signals() {
            return terminal.try_type(keys);
        }
        let activity = self.status.borrow().activity;
        if matches!(activity, Activity::Prompt(_)) {
            // Or the unread end of the cancelled line would begin the next one.
            terminal.forget_input();
        }
        match activity {
            Activity::Prompt(processes) | Activity::Command(processes) => {
                if terminal.foreground() != Some(processes.shell) {
                    return terminal.try_type(&[CTRL_C]);
                }
                processes.interrupt();
            }
            Activity::Idle | Activity::Settling => {}
        }
        Ok(1)
    }

    pub(super) async fn type_keys(&self, mut keys: &[u8]) -> Result<(), InputError> {
        let terminal = self.terminal.as_ref().ok_or(InputError::NoTerminal)?;
        while !keys.is_empty() {
            let writable = tokio::time::timeout(INPUT_WAIT, terminal.master().writable()).await;
            let mut ready = writable.map_err(|_| InputError::Stalled)??;
            match self.try_type(keys) {
                Err(InputError::Io(error)) if error.kind() == io::ErrorKind::WouldBlock => {
                    ready.clear_ready();
                }
                typed => keys = &keys[typed?..],
            }
        }
        Ok(())
    }
}

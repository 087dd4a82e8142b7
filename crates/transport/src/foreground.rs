//! Lending the terminal to a child in another process group, for as long as it asks for a password.
//!
//! The kernel stops a background process that uses its terminal. That stop is the child's request.

use std::fs::File;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustix::io::retry_on_intr;
use rustix::process::{self, Pid, Signal, WaitId, WaitIdOptions};
use rustix::termios::{self, OptionalActions, Termios};

pub(crate) struct Foreground {
    /// It leads its group.
    child: Pid,
    loan: Mutex<Loan>,
}

enum Loan {
    NotAsked,
    /// With the modes that it had before.
    Lent(File, Termios),
    Over,
}

/// Ends the loan when it is dropped.
pub(crate) struct LoanGuard(Arc<Foreground>);

impl Drop for LoanGuard {
    fn drop(&mut self) {
        self.0.take_back();
    }
}

impl Foreground {
    pub(crate) fn new(child: u32) -> Self {
        let child = Pid::from_raw(child as i32).expect("a child has an id");
        Self { child, loan: Mutex::new(Loan::NotAsked) }
    }

    pub(crate) fn until_dropped(self: Arc<Self>) -> LoanGuard {
        LoanGuard(self)
    }

    fn loan(&self) -> MutexGuard<'_, Loan> {
        self.loan.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Blocks until the child has ended, and leaves it to be reaped.
    pub(crate) fn lend_on_demand(&self) {
        let wait = |options| retry_on_intr(|| process::waitid(WaitId::Pid(self.child), options));
        let any_change = WaitIdOptions::EXITED | WaitIdOptions::STOPPED | WaitIdOptions::NOWAIT;
        while let Ok(Some(change)) = wait(any_change) {
            let Some(signal) = change.stopping_signal() else {
                // The user's Ctrl-C was meant for us too.
                if self.take_back() && change.terminating_signal() == Some(libc::SIGINT) {
                    _ = process::kill_current_process_group(Signal::INT);
                }
                return;
            };
            _ = wait(WaitIdOptions::STOPPED | WaitIdOptions::NOHANG);
            if signal != libc::SIGSTOP {
                self.lend();
            }
        }
        self.take_back();
    }

    fn lend(&self) {
        let mut loan = self.loan();
        if matches!(*loan, Loan::NotAsked)
            && let Ok(terminal) = File::open("/dev/tty")
            && let Ok(modes) = termios::tcgetattr(&terminal)
        {
            // In the background, this stops us in turn until we are in the foreground.
            if termios::tcsetpgrp(&terminal, self.child).is_ok() {
                *loan = Loan::Lent(terminal, modes);
            }
        }
        if !matches!(*loan, Loan::Lent(..)) {
            // Nobody will ever answer it.
            _ = process::kill_process_group(self.child, Signal::TERM);
        }
        _ = process::kill_process_group(self.child, Signal::CONT);
    }

    /// Returns whether the terminal was lent.
    #[allow(unsafe_code)]
    fn take_back(&self) -> bool {
        let Loan::Lent(terminal, modes) = std::mem::replace(&mut *self.loan(), Loan::Over) else {
            return false;
        };
        // We are in the background now, and may do this only while SIGTTOU is blocked.
        // SAFETY: all zeros is a valid set, and the thread's old mask is put back.
        unsafe {
            let mut blocked = std::mem::zeroed();
            let mut before = std::mem::zeroed();
            libc::sigaddset(&mut blocked, libc::SIGTTOU);
            libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &mut before);
            _ = termios::tcsetpgrp(&terminal, process::getpgrp());
            _ = termios::tcsetattr(&terminal, OptionalActions::Now, &modes);
            libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        }
        // Others of our pipeline may have been stopped for using the terminal meanwhile.
        _ = process::kill_current_process_group(Signal::CONT);
        true
    }
}

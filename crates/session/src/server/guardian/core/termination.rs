//! Ending processes as a client has chosen: with its signal, and by force after its time of grace.

use std::time::Duration;

use procfs::FromRead;
use procfs::process::Status;
use sandwire_process::Signal;
use sandwire_process::tree::{self, Member, Scope};
use sandwire_session_proto::jobs;
use sandwire_session_proto::stream::End;
use tokio::time::{Instant, sleep};

use super::job::{Job, State};
use super::processes::{ABORT, Processes, is_among};

/// Between two looks at which processes are left.
const SHORTEST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(50);

#[derive(Debug, Clone, Copy)]
pub(crate) struct Termination {
    signal: Signal,
    /// `None` if that is beyond the clock's range.
    kill_at: Option<Instant>,
}

impl Termination {
    pub(crate) fn new(signal: jobs::Signal, grace: Duration) -> Self {
        let signal = match signal {
            jobs::Signal::Hup => Signal::HUP,
            jobs::Signal::Int => Signal::INT,
            jobs::Signal::Quit => Signal::QUIT,
            jobs::Signal::Abrt => Signal::ABORT,
            jobs::Signal::Kill => Signal::KILL,
            jobs::Signal::Usr1 => Signal::USR1,
            jobs::Signal::Usr2 => Signal::USR2,
            jobs::Signal::Alrm => Signal::ALARM,
            jobs::Signal::Term => Signal::TERM,
            jobs::Signal::Winch => Signal::WINCH,
        };
        Self { signal, kill_at: Instant::now().checked_add(grace) }
    }

    fn is_grace_over(self) -> bool {
        self.kill_at.is_some_and(|kill_at| Instant::now() >= kill_at)
    }

    fn send(self, members: &[Member]) {
        for member in members {
            member.signal(self.signal);
            // One that is stopped would not act on it.
            member.signal(Signal::CONT);
        }
    }

    /// Ends `members`, which belong to no running job, and what they start meanwhile.
    pub(super) async fn end(self, mut members: Vec<Member>) {
        self.send(&members);
        let mut pause = SHORTEST_PAUSE;
        while !members.is_empty() && !self.is_grace_over() {
            wait(&mut pause).await;
            members = tree::find(Scope::Descendants, |member| is_among(member, &members)).await;
        }
        kill(&members).await;
    }
}

impl Job {
    /// Has it ended in this way. That replaces an earlier way, which may have more grace.
    pub(crate) fn terminate(&self, termination: Termination) {
        self.termination.send_replace(Some(termination));
        self.force_end(End::Stopped);
    }

    /// Has it ended in the usual way, or at once if it has been given time to end already.
    pub(crate) fn stop(&self, end: End) {
        if self.termination.borrow().is_some() {
            self.terminate(Termination::new(jobs::Signal::Kill, Duration::ZERO));
        }
        self.force_end(end);
    }
}

/// Carries out the job's termination. It returns once the job's processes are gone.
pub(super) async fn carry_out(job: &Job, processes: Processes) {
    let is_in_shell = || matches!(job.state(), State::Running(_));
    let mut orders = job.termination.subscribe();
    orders.mark_changed();
    let mut members = Vec::new();
    let mut pause = SHORTEST_PAUSE;
    loop {
        let is_new = orders.has_changed().unwrap_or(false);
        let Some(termination) = *orders.borrow_and_update() else { return };
        let signals_shell = is_new && is_in_shell();
        if signals_shell {
            // Or it could start a process that the search has missed.
            tree::signal_process(processes.shell, Signal::STOP);
        }
        members = job.find_processes(processes, &members).await;
        if signals_shell {
            tree::signal_process(processes.shell, signal_for_shell(termination.signal, processes));
        }
        if is_new {
            termination.send(&members);
        }
        if signals_shell {
            tree::signal_process(processes.shell, Signal::CONT);
        }
        if members.is_empty() && !is_in_shell() {
            return;
        }
        if termination.is_grace_over() || job.deadline().is_some_and(|at| Instant::now() >= at) {
            break;
        }
        wait(&mut pause).await;
    }
    job.sample_usage().await;
    if is_in_shell() {
        tree::signal_process(processes.shell, Signal::KILL);
    }
    kill(&job.find_processes(processes, &members).await).await;
}

/// An interactive shell ignores two signals that would end a script, and would go on with the
/// command's next line. Unless the command traps them, it is told to drop the command instead.
fn signal_for_shell(signal: Signal, processes: Processes) -> Signal {
    let is_ignored_by_default =
        signal == Signal::QUIT || (signal == Signal::TERM && processes.job_control);
    let has = |mask: u64, signal: Signal| mask & (1 << (signal.as_raw() - 1)) != 0;
    // After an `exec` it is no shell any more.
    let would_go_on = |status: Status| has(status.sigign, signal) && has(status.sigcgt, ABORT);
    let status = || Status::from_file(format!("/proc/{}/status", processes.shell));
    if is_ignored_by_default && status().is_ok_and(would_go_on) { ABORT } else { signal }
}

async fn wait(pause: &mut Duration) {
    sleep(*pause).await;
    *pause = LONGEST_PAUSE.min(*pause * 2);
}

async fn kill(members: &[Member]) {
    if !members.is_empty() {
        tree::end(Scope::Descendants, &[Signal::KILL], |member| is_among(member, members)).await;
    }
}

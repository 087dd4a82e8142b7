//! The jobs that a guardian holds in memory: those that run or wait, and the last that have ended.

use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Duration;

use super::job::{Job, State};

/// How many ended background jobs are held, and for how long.
const ENDED_BACKGROUND: usize = 8;
const BACKGROUND_AFTERLIFE: Duration = Duration::from_secs(5 * 60);

/// How many ended jobs of the main shell are held because they took input.
const ENDED_WITH_INPUT: usize = 16;

/// Names a job of the main shell among all that the session has had.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Serial {
    /// Changes whenever the main shell is replaced.
    pub(crate) shell: u64,
    /// Counts the jobs of one shell, from 1.
    pub(crate) generation: u64,
}

#[derive(Default)]
pub(super) struct JobTable {
    /// In the order in which they run.
    main: Vec<(Serial, Rc<Job>)>,
    background: Vec<Rc<Job>>,
    /// A writer that comes back after a lost link asks these how much they took.
    ended_with_input: VecDeque<Rc<Job>>,
    latest: Option<Rc<Job>>,
    last_serial: Serial,
    /// How many there have been.
    pub(super) count: u64,
}

impl JobTable {
    /// `shell` is the number of the main shell that a job of the main slot will get.
    pub(super) fn add(&mut self, job: Rc<Job>, shell: u64) {
        self.count += 1;
        self.latest = Some(job.clone());
        if job.request.role.is_background() {
            self.forget_old_background();
            self.background.push(job);
            return;
        }
        self.forget_ended_main();
        self.renumber(shell);
        self.last_serial.generation += 1;
        self.main.push((self.last_serial, job));
    }

    /// Begins to count anew if the main shell has been replaced.
    pub(super) fn renumber(&mut self, shell: u64) {
        if shell != self.last_serial.shell {
            self.forget_ended_main();
            self.last_serial = Serial { shell, generation: 0 };
        }
    }

    fn forget_ended_main(&mut self) {
        let ended = self.main.extract_if(.., |(_, job)| !job.is_running()).map(|(_, job)| job);
        self.ended_with_input.extend(ended.filter(|job| job.has_taken_input()));
        let excess = self.ended_with_input.len().saturating_sub(ENDED_WITH_INPUT);
        self.ended_with_input.drain(..excess);
    }

    fn forget_old_background(&mut self) {
        let mut ended = self.background.iter().filter(|job| !job.is_running()).count();
        self.background.retain(|job| {
            let State::Ended(_, at) = job.state() else { return true };
            let is_old = ended > ENDED_BACKGROUND || at.elapsed() > BACKGROUND_AFTERLIFE;
            ended -= usize::from(is_old);
            !is_old
        });
    }

    fn all(&self) -> impl Iterator<Item = &Rc<Job>> {
        self.main.iter().map(|(_, job)| job).chain(&self.background)
    }

    pub(super) fn find(&self, id: &str) -> Option<Rc<Job>> {
        let mut held = self.all().chain(&self.latest).chain(&self.ended_with_input);
        held.find(|job| job.id() == id).cloned()
    }

    pub(super) fn latest(&self) -> Option<Rc<Job>> {
        self.latest.clone()
    }

    /// The job that has the main shell, or else the last that had it.
    pub(super) fn current(&self) -> (Serial, Option<Rc<Job>>) {
        match self.main.iter().find(|(_, job)| job.is_running()).or(self.main.last()) {
            Some((serial, job)) => (*serial, Some(job.clone())),
            None => (self.last_serial, None),
        }
    }

    /// Also those that wait.
    pub(super) fn running(&self) -> Vec<Rc<Job>> {
        self.all().filter(|job| job.is_running()).cloned().collect()
    }
}

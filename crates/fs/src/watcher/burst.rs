//! When a run of events is over, so that its changes are worth reporting.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::backend::{Action, Event};

/// Longer than the gaps between the system calls of one save, and too short to notice.
const QUIET: Duration = Duration::from_millis(1);

/// A log that stays open, or a build that keeps writing, is reported this often.
const MAX_DELAY: Duration = Duration::from_millis(50);

pub(super) struct Burst {
    first_event: Instant,
    last_event: Instant,
    /// Files that were written and not yet closed.
    open_files: HashSet<PathBuf>,
}

impl Burst {
    pub(super) fn new(now: Instant) -> Self {
        Self { first_event: now, last_event: now, open_files: HashSet::new() }
    }

    pub(super) fn add(&mut self, event: Event, now: Instant) {
        self.last_event = now;
        let Event::Change(change) = event else { return };
        match change.action {
            Action::Opened | Action::Written => {
                self.open_files.insert(change.path);
            }
            Action::Closed | Action::Added | Action::Removed => {
                self.open_files.remove(&change.path);
            }
            Action::Attributes => {}
        }
    }

    /// When the burst ends if no more events come.
    pub(super) fn end(&self) -> Instant {
        if self.open_files.is_empty() {
            self.latest_end().min(self.last_event + QUIET)
        } else {
            self.latest_end()
        }
    }

    /// When the burst ends even if events keep coming.
    pub(super) fn latest_end(&self) -> Instant {
        self.first_event + MAX_DELAY
    }
}

#[cfg(test)]
mod tests {
    use super::super::backend::Change;
    use super::*;

    fn event(path: &str, action: Action) -> Event {
        Event::Change(Change { path: path.into(), action, is_dir: false })
    }

    #[test]
    fn a_burst_waits_until_its_files_are_closed_or_renamed() {
        let now = Instant::now();
        let mut burst = Burst::new(now);
        burst.add(event("a", Action::Opened), now);
        burst.add(event("b", Action::Written), now);
        burst.add(event("a", Action::Closed), now);
        burst.add(event("b", Action::Attributes), now);
        assert_eq!(burst.end(), now + MAX_DELAY);
        burst.add(event("b", Action::Removed), now);
        assert_eq!(burst.end(), now + QUIET);
    }

    #[test]
    fn more_events_prolong_a_burst_up_to_the_limit() {
        let start = Instant::now();
        let mut burst = Burst::new(start);
        burst.add(event("a", Action::Closed), start + QUIET);
        assert_eq!(burst.end(), start + 2 * QUIET);
        burst.add(event("a", Action::Closed), start + MAX_DELAY);
        assert_eq!(burst.end(), start + MAX_DELAY);
    }
}

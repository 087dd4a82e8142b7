//! Which parts of the output an abridged stream sends, and when.

use std::time::Duration;

use sandwire_session_proto::follow::{Abridge, Extent};
use tokio::time::Instant;

use super::reading::Reading;

pub(super) struct Abridging {
    limits: Abridge,
    began: Instant,
    /// Where the tail ends, once that has been chosen.
    tail_end: Option<u64>,
}

pub(super) enum Step {
    /// Sends what the reading has next.
    Send {
        most: usize,
    },
    /// Waits for what a stream of this extent would wait for.
    Wait {
        extent: Extent,
        time_left: Duration,
    },
    Close,
}

impl Abridging {
    pub(super) fn new(limits: Abridge) -> Self {
        Self { limits, began: Instant::now(), tail_end: None }
    }

    pub(super) fn next_step(&mut self, reading: &mut Reading) -> Step {
        // Only reading all of a lost job's output tells where it ends.
        let Some(end) = reading.end() else { return Step::Send { most: usize::MAX } };
        let offset = reading.offset();
        match self.tail_end {
            Some(tail_end) if offset < tail_end => return send(tail_end - offset),
            // A job that has ended meanwhile must not be reported so without its last output.
            Some(_) if offset < end && reading.is_closed() => {}
            Some(_) => return Step::Close,
            None => {}
        }
        let head_left = self.limits.head_end.saturating_sub(offset);
        if head_left > 0 && offset < end {
            return send(head_left);
        }
        let wait = Duration::from_millis(self.limits.wait_ms);
        let time_left = wait.saturating_sub(self.began.elapsed());
        if !reading.is_closed() && !time_left.is_zero() {
            let extent = if head_left > 0 { Extent::All } else { Extent::Nothing };
            return Step::Wait { extent, time_left };
        }
        reading.skip_to(end.saturating_sub(self.limits.tail_bytes));
        self.tail_end = Some(end);
        self.next_step(reading)
    }
}

fn send(bytes: u64) -> Step {
    Step::Send { most: bytes.try_into().unwrap_or(usize::MAX) }
}

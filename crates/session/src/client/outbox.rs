//! Input on its way to a job. Each byte is kept until the job has taken it.

use std::collections::VecDeque;

use bytes::{Buf, Bytes};
use sandwire_session_proto::follow::{INPUT_WINDOW_BYTES, InputProgress, InputState};

#[derive(Debug, Default)]
pub(super) struct Outbox {
    /// Sent on the current connection, and not taken yet.
    in_flight: VecDeque<Bytes>,
    unsent: VecDeque<Bytes>,
    pub(super) taken: u64,
    sent: u64,
    written: u64,
    /// The job's input ends after what has been written.
    pub(super) is_ending: bool,
    /// The writer is done, and leaves the job's input open.
    pub(super) is_leaving: bool,
    pub(super) state: InputState,
}

impl Outbox {
    pub(super) fn push(&mut self, data: Bytes) {
        if !data.is_empty() {
            self.written += data.len() as u64;
            self.unsent.push_back(data);
        }
    }

    pub(super) fn has_room(&self) -> bool {
        self.written - self.taken < INPUT_WINDOW_BYTES
    }

    pub(super) fn is_all_sent(&self) -> bool {
        self.sent == self.written
    }

    pub(super) fn is_all_taken(&self) -> bool {
        self.taken == self.written
    }

    /// The next bytes to send, at most `most`, with their offset. `None` while the window is full.
    pub(super) fn next(&mut self, most: usize) -> Option<(u64, Bytes)> {
        let window = INPUT_WINDOW_BYTES - (self.sent - self.taken);
        let first = self.unsent.front_mut().filter(|_| window > 0)?;
        let data = first.split_to(first.len().min(most).min(window as usize));
        self.unsent.pop_front_if(|first| first.is_empty());
        let offset = self.sent;
        self.sent += data.len() as u64;
        self.in_flight.push_back(data.clone());
        Some((offset, data))
    }

    /// The connection is lost, so all that is not taken is sent again.
    pub(super) fn rewind(&mut self) {
        self.in_flight.append(&mut self.unsent);
        self.unsent = std::mem::take(&mut self.in_flight);
        self.sent = self.taken;
    }

    /// The job can be ahead of what has been written here, when an earlier run with the same key
    /// gave it that input.
    pub(super) fn acknowledge(&mut self, progress: &InputProgress) {
        let mut newly = progress.taken.min(self.written).saturating_sub(self.taken) as usize;
        self.taken += newly as u64;
        self.sent = self.sent.max(self.taken);
        for queue in [&mut self.in_flight, &mut self.unsent] {
            while newly > 0
                && let Some(first) = queue.front_mut()
            {
                let len = first.len().min(newly);
                first.advance(len);
                newly -= len;
                queue.pop_front_if(|first| first.is_empty());
            }
        }
        self.state = progress.state.clone();
    }

    /// No more can be sent, for this reason.
    pub(super) fn refuse(&mut self, reason: impl ToString) {
        if self.state == InputState::Open {
            self.state = InputState::Refused(reason.to_string());
        }
    }
}

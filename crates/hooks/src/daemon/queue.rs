//! Observed events on their way to the handler. It never makes the reader wait.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use sandwire_hooks_proto::Event;
use tokio::sync::Notify;

const MAX_EVENTS: usize = 4096;
const LOG_EVERY: usize = 1024;

/// Gates and observed events may each hold this much. One event is let in whatever it weighs.
pub(super) const MAX_WAITING_BYTES: usize = 128 << 20;

/// An event holds its frame, and about as much again in its fields.
pub(super) fn weight(event: &Event) -> usize {
    2 * event.raw.len() + event.session.cwd.len() + event.session.model.len() + 2048
}

#[derive(Default)]
pub(super) struct Queue {
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    events: VecDeque<Arc<Event>>,
    bytes: usize,
    peak: usize,
    dropped: usize,
    is_closed: bool,
}

impl State {
    fn pop(&mut self) -> Option<Arc<Event>> {
        self.events.pop_front().inspect(|event| self.bytes -= weight(event))
    }
}

impl Queue {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns the oldest events, if they had to make room.
    pub(super) fn push(&self, event: Arc<Event>) -> Vec<Arc<Event>> {
        let mut state = self.state();
        let mut dropped = Vec::new();
        state.bytes += weight(&event);
        while (state.events.len() >= MAX_EVENTS || state.bytes > MAX_WAITING_BYTES)
            && let Some(oldest) = state.pop()
        {
            dropped.push(oldest);
            state.dropped += 1;
            if state.dropped == 1 || state.dropped.is_multiple_of(LOG_EVERY) {
                tracing::warn!("observed events dropped so far: {}", state.dropped);
            }
        }
        state.events.push_back(event);
        if state.events.len() >= state.peak + LOG_EVERY {
            state.peak = state.events.len();
            tracing::info!("{} observed events are waiting", state.peak);
        }
        self.changed.notify_one();
        dropped
    }

    pub(super) fn close(&self) {
        let mut state = self.state();
        state.is_closed = true;
        if state.dropped > 0 {
            tracing::warn!("observed events dropped in all: {}", state.dropped);
        }
        self.changed.notify_one();
    }

    /// None once it is closed and empty.
    pub(super) async fn next(&self) -> Option<Arc<Event>> {
        loop {
            {
                let mut state = self.state();
                if !state.events.is_empty() || state.is_closed {
                    return state.pop();
                }
            }
            self.changed.notified().await;
        }
    }
}

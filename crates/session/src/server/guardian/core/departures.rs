//! Who has left by Ctrl-D. Only the shell knows whether that key came at an empty prompt, and only
//! the guardian knows whose it was.

use std::cell::RefCell;

use tokio::sync::watch;

use super::terminal::CTRL_D;

/// Each name is that of a keyboard.
#[derive(Default)]
pub(crate) struct Departures {
    last_ctrl_d: RefCell<Option<String>>,
    /// It is kept, so that a viewer whose stream opens a moment later still finds it.
    last_to_leave: watch::Sender<Option<String>>,
}

impl Departures {
    pub(crate) fn note_keys(&self, keyboard: &str, keys: &[u8]) {
        if keys.contains(&CTRL_D) {
            self.last_ctrl_d.replace(Some(keyboard.into()));
        }
    }

    /// The prompt has read the end of input.
    pub(super) fn note_end_of_input(&self) {
        if let Some(keyboard) = self.last_ctrl_d.take() {
            self.last_to_leave.send_replace(Some(keyboard));
        }
    }

    /// Resolves once the person at `keyboard` has left.
    pub(crate) async fn left(&self, keyboard: &str) {
        _ = self.last_to_leave.subscribe().wait_for(|last| last.as_deref() == Some(keyboard)).await;
    }
}

//! Ending a copy's effects from another thread.

use std::io;
use std::sync::{Arc, PoisonError, RwLock};

/// Lets changes to a tree through until it is turned off. Clones share one state.
#[derive(Debug, Clone, Default)]
pub(crate) struct Switch {
    is_off: Arc<RwLock<bool>>,
}

impl Switch {
    /// Waits for the changes that are under way, each of which is a few system calls.
    pub(crate) fn turn_off(&self) {
        *self.is_off.write().unwrap_or_else(PoisonError::into_inner) = true;
    }

    pub(crate) fn is_off(&self) -> bool {
        *self.is_off.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn while_on<T>(&self, change: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        let is_off = self.is_off.read().unwrap_or_else(PoisonError::into_inner);
        if *is_off { Err(io::Error::other("the copy has ended")) } else { change() }
    }
}

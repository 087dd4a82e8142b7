//! One bound on the memory of everything that is read, however many files it comes from.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::invalid;

/// An index is read whole. With 500,000 paths of 60 bytes it takes 61 MiB, and what is kept
/// of it takes another 5.
const MAX_MEMORY_BYTES: usize = 72 << 20;

#[derive(Clone, Default)]
pub(super) struct Budget {
    used: Arc<AtomicUsize>,
}

impl Budget {
    pub(super) fn left(&self) -> usize {
        MAX_MEMORY_BYTES - self.used.load(Ordering::Relaxed)
    }

    pub(super) fn empty_charge(&self) -> Charge {
        Charge { budget: self.clone(), bytes: 0 }
    }

    pub(super) fn charge(&self, bytes: usize) -> io::Result<Charge> {
        let mut charge = self.empty_charge();
        charge.add(bytes)?;
        Ok(charge)
    }
}

/// A part of the budget, which is given back when this is dropped.
pub(super) struct Charge {
    budget: Budget,
    bytes: usize,
}

impl Charge {
    pub(super) fn add(&mut self, bytes: usize) -> io::Result<()> {
        if bytes > self.budget.left() {
            return Err(over_budget());
        }
        self.budget.used.fetch_add(bytes, Ordering::Relaxed);
        self.bytes += bytes;
        Ok(())
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.budget.used.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

pub(super) fn over_budget() -> io::Error {
    let mebibytes = MAX_MEMORY_BYTES >> 20;
    invalid(format!("git's rules and indexes need more than {mebibytes} MiB of memory"))
}

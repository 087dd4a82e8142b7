//! The paths that a repository tracks, and the directories that hold them.
//!
//! Each is kept as a 64-bit hash, so its length costs no memory. The key is random, so a
//! collision cannot be crafted. The chance of one between 500,000 tracked paths and as many
//! ignored ones is 1 in 70 million.

use std::hash::{BuildHasher, DefaultHasher, Hasher, RandomState};
use std::io;

use super::Case;
use super::budget::{Budget, Charge};

pub(super) struct Tracked {
    /// Sorted. A directory is hashed with a slash at its end.
    hashes: Vec<u64>,
    key: RandomState,
    case: Case,
    charge: Charge,
}

impl Tracked {
    /// Whether `path` is a tracked file, link or submodule.
    pub(super) fn contains(&self, path: &[u8]) -> bool {
        self.has_hash(&self.hasher_after(path))
    }

    pub(super) fn has_entries_in(&self, dir: &[u8]) -> bool {
        let mut hasher = self.hasher_after(dir);
        hasher.write_u8(b'/');
        self.has_hash(&hasher)
    }

    fn hasher_after(&self, path: &[u8]) -> DefaultHasher {
        let mut hasher = self.key.build_hasher();
        for &byte in path {
            hasher.write_u8(self.case.fold(byte));
        }
        hasher
    }

    fn has_hash(&self, hasher: &DefaultHasher) -> bool {
        self.hashes.binary_search(&hasher.finish()).is_ok()
    }
}

pub(super) struct TrackedBuilder {
    tracked: Tracked,
    /// The directory of the path added last, with a slash at its end.
    dir: Vec<u8>,
    /// For `dir` and each directory above it: its length, and the hasher that has taken it in.
    hashers: Vec<(usize, DefaultHasher)>,
}

impl TrackedBuilder {
    pub(super) fn new(case: Case, budget: &Budget) -> Self {
        let charge = budget.empty_charge();
        let tracked = Tracked { hashes: Vec::new(), key: RandomState::new(), case, charge };
        Self { tracked, dir: Vec::new(), hashers: Vec::new() }
    }

    /// Paths in sorted order share the work and the memory for their directories.
    pub(super) fn add(&mut self, path: &[u8]) -> io::Result<()> {
        let common = self.dir.iter().zip(path).take_while(|(old, new)| old == new).count();
        while self.hashers.pop_if(|(length, _)| *length > common).is_some() {}
        let (length, mut hasher) = match self.hashers.last() {
            Some(innermost) => innermost.clone(),
            None => (0, self.tracked.key.build_hasher()),
        };
        self.dir.truncate(length);

        for part in path[length..].split_inclusive(|&byte| byte == b'/') {
            for &byte in part {
                hasher.write_u8(self.tracked.case.fold(byte));
            }
            self.push(hasher.finish())?;
            if part.ends_with(b"/") {
                self.dir.extend_from_slice(part);
                self.hashers.push((self.dir.len(), hasher.clone()));
            }
        }
        Ok(())
    }

    fn push(&mut self, hash: u64) -> io::Result<()> {
        let Tracked { hashes, charge, .. } = &mut self.tracked;
        if hashes.len() == hashes.capacity() {
            // Doubling would waste too much of the budget.
            let more = hashes.len() / 8 + 64;
            charge.add(more * size_of::<u64>())?;
            hashes.reserve_exact(more);
        }
        hashes.push(hash);
        Ok(())
    }

    pub(super) fn finish(mut self) -> Tracked {
        self.tracked.hashes.sort_unstable();
        self.tracked
    }
}

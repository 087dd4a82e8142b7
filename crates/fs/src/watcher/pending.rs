//! The changes that have gathered since the last batch.

use std::collections::BTreeMap;
use std::mem;

use super::{Batch, ChangeKind};

/// Beyond these, one scan of the whole tree costs no more than a scan of each path.
const MAX_PATHS: usize = 10_000;
const MAX_PATH_BYTES: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Pending {
    missed: bool,
    rules_changed: bool,
    paths: BTreeMap<Vec<u8>, History>,
    path_bytes: usize,
}

struct History {
    first: ChangeKind,
    last: ChangeKind,
}

impl History {
    fn merged(&self) -> ChangeKind {
        match (self.first, self.last) {
            // A path that came and went is reported too, as a scan may have seen it meanwhile.
            (_, ChangeKind::Removed) => ChangeKind::Removed,
            (ChangeKind::Created, _) => ChangeKind::Created,
            _ => ChangeKind::Modified,
        }
    }
}

impl Pending {
    pub(super) fn record(&mut self, path: &[u8], kind: ChangeKind) {
        if self.missed {
            return;
        }
        if let Some(history) = self.paths.get_mut(path) {
            history.last = kind;
        } else if self.paths.len() == MAX_PATHS || self.path_bytes + path.len() > MAX_PATH_BYTES {
            self.set_missed();
        } else {
            self.paths.insert(path.to_vec(), History { first: kind, last: kind });
            self.path_bytes += path.len();
        }
    }

    /// This is listed even beside `missed`, because it announces the end of the watch.
    pub(super) fn record_root_removed(&mut self) {
        self.record(b"", ChangeKind::Removed);
        let history = History { first: ChangeKind::Removed, last: ChangeKind::Removed };
        self.paths.insert(Vec::new(), history);
    }

    pub(super) fn set_missed(&mut self) {
        self.missed = true;
        self.paths.clear();
        self.path_bytes = 0;
    }

    pub(super) fn set_rules_changed(&mut self) {
        self.rules_changed = true;
    }

    pub(super) fn is_empty(&self) -> bool {
        !self.missed && !self.rules_changed && self.paths.is_empty()
    }

    pub(super) fn take(&mut self) -> Batch {
        let Self { missed, rules_changed, paths, .. } = mem::take(self);
        let changes = paths.into_iter().map(|(path, history)| (path, history.merged())).collect();
        Batch { missed, rules_changed, changes }
    }
}

#[cfg(test)]
mod tests {
    use super::ChangeKind::{Created, Modified, Removed};
    use super::*;

    #[test]
    fn the_events_of_a_path_are_merged() {
        let cases: [(&[ChangeKind], ChangeKind); 5] = [
            (&[Created, Modified], Created),
            (&[Created, Removed], Removed),
            (&[Created, Removed, Created], Created),
            (&[Removed, Created], Modified),
            (&[Modified, Removed], Removed),
        ];
        for (kinds, merged) in cases {
            let mut pending = Pending::default();
            for &kind in kinds {
                pending.record(b"a", kind);
            }
            assert_eq!(pending.take().changes, [(b"a".to_vec(), merged)]);
            assert!(pending.is_empty());
        }
    }

    #[test]
    fn too_many_or_too_long_paths_leave_only_missed() {
        for (count, width) in [(MAX_PATHS, 8), (MAX_PATH_BYTES / 1024, 1024)] {
            let mut pending = Pending::default();
            for number in 0..count {
                pending.record(format!("{number:width$}").as_bytes(), Created);
            }
            assert!(!pending.missed);
            pending.record(b"one more", Created);
            pending.record(b"and another", Created);
            let batch = pending.take();
            assert!(batch.missed);
            assert_eq!(batch.changes, []);
        }
    }
}

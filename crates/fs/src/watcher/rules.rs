//! The filter, and the files that its rules come from.

use std::collections::BTreeSet;
use std::ops::Bound;
use std::path::{Path, PathBuf};

use super::WatchFilter;
use super::backend::Change;

pub(super) struct Rules {
    pub(super) filter: Box<dyn WatchFilter>,
    /// What walks have met and [`WatchFilter::is_rule`] has named. When a directory is moved away
    /// there is no event for these, so they must be remembered.
    found: BTreeSet<PathBuf>,
    /// From [`WatchFilter::rule_files`].
    listed: BTreeSet<PathBuf>,
}

impl Rules {
    pub(super) fn new(filter: Box<dyn WatchFilter>) -> Self {
        Self { filter, found: BTreeSet::new(), listed: BTreeSet::new() }
    }

    pub(super) fn reload(&mut self) {
        self.filter.reload();
        self.found.clear();
    }

    /// Remembers a rule that a walk met. Returns whether it is new.
    pub(super) fn add_found(&mut self, path: &Path) -> bool {
        self.found.insert(path.to_owned())
    }

    /// Asks the filter for its files again. Returns whether any is new.
    pub(super) fn update_listed(&mut self) -> bool {
        let listed: BTreeSet<_> = self.filter.rule_files().into_iter().map(resolve_dir).collect();
        let has_new = !listed.is_subset(&self.listed);
        self.listed = listed;
        has_new
    }

    pub(super) fn listed_dirs(&self) -> BTreeSet<PathBuf> {
        self.listed.iter().filter_map(|file| file.parent()).map(Path::to_owned).collect()
    }

    /// Whether the change hits a known rule, or replaces a directory that holds one.
    pub(super) fn are_hit_by(&self, change: &Change) -> bool {
        [&self.found, &self.listed].into_iter().any(|files| {
            if change.action.replaces() {
                at_or_below(files, &change.path).next().is_some()
            } else {
                files.contains(&change.path)
            }
        })
    }
}

/// Paths sort by component, so those below `top` come right after it.
pub(super) fn at_or_below<'a>(
    paths: &'a BTreeSet<PathBuf>,
    top: &'a Path,
) -> impl Iterator<Item = &'a PathBuf> {
    let from_top = paths.range::<Path, _>((Bound::Included(top), Bound::Unbounded));
    from_top.take_while(move |path| path.starts_with(top))
}

/// Events carry resolved paths, but a listed path may lead through a link or a `..`.
fn resolve_dir(file: PathBuf) -> PathBuf {
    let dir = file.parent().and_then(|dir| dir.canonicalize().ok());
    match (dir, file.file_name()) {
        (Some(dir), Some(name)) => dir.join(name),
        _ => file,
    }
}

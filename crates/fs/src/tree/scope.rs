//! The part of a tree that one scan covers.

use std::collections::BTreeMap;
use std::io;

use crate::error::invalid;
use crate::path::is_in_tree;

/// What a scan covers of one directory.
#[derive(Debug, Clone)]
pub(crate) enum Scope {
    All,
    Only(BTreeMap<String, Scope>),
}

impl Scope {
    /// Covers `paths` with all that they hold.
    pub(crate) fn of(paths: &[String]) -> io::Result<Self> {
        let mut scope = Self::Only(BTreeMap::new());
        for path in paths {
            if !is_in_tree(path) {
                return Err(invalid("not a path inside the tree"));
            }
            scope.add(path);
        }
        Ok(scope)
    }

    fn add(&mut self, path: &str) {
        let Self::Only(children) = self else { return };
        if path.is_empty() {
            *self = Self::All;
            return;
        }
        let (name, rest) = path.split_once('/').unwrap_or((path, ""));
        children.entry(name.into()).or_insert_with(|| Self::Only(BTreeMap::new())).add(rest);
    }

    /// Whether all of `path` is covered. A directory that only leads to covered paths is not.
    pub(crate) fn covers(&self, path: &str) -> bool {
        let Self::Only(children) = self else { return true };
        let (name, rest) = path.split_once('/').unwrap_or((path, ""));
        children.get(name).is_some_and(|child| child.covers(rest))
    }
}

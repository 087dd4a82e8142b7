//! The variables of a line, each with every value that it may have.

use std::collections::{HashMap, HashSet};
use std::slice;

use crate::access::Places;

/// Stands between the elements of an array. No word of a real shell can hold it.
pub(super) const SEPARATOR: &str = "\0";

pub(super) struct Scope<'a> {
    places: &'a Places,
    variables: HashMap<String, Vec<String>>,
    /// What each assignment replaced. Undoing these is cheaper than a copy for every subshell.
    journal: Vec<(String, Vec<String>)>,
}

/// A moment to go back to.
#[derive(Clone, Copy)]
pub(super) struct Mark(usize);

/// What [`Scope::merge`] did.
#[derive(Default)]
pub(super) struct Merged {
    pub(super) has_new_values: bool,
    pub(super) comparisons: usize,
}

impl<'a> Scope<'a> {
    pub(super) fn new(places: &'a Places) -> Self {
        Self { places, variables: HashMap::new(), journal: Vec::new() }
    }

    /// Empty for a variable that comes from outside the line.
    pub(super) fn get(&self, name: &str) -> &[String] {
        match (self.variables.get(name), name) {
            (Some(values), _) if !values.is_empty() => values,
            (_, "PWD") => slice::from_ref(&self.places.directory),
            (_, "HOME") => slice::from_ref(&self.places.home),
            (_, "CLAUDE_PROJECT_DIR") => slice::from_ref(&self.places.project),
            _ => &[],
        }
    }

    pub(super) fn set(&mut self, name: &str, values: Vec<String>) {
        let replaced = self.variables.insert(name.into(), values).unwrap_or_default();
        let replaced = match name {
            "PWD" if replaced.is_empty() => vec![self.places.directory.clone()],
            _ => replaced,
        };
        self.journal.push((name.into(), replaced));
    }

    pub(super) fn mark(&self) -> Mark {
        Mark(self.journal.len())
    }

    pub(super) fn undo(&mut self, mark: Mark) {
        self.variables.extend(self.journal.drain(mark.0..).rev());
    }

    /// Lets each variable that was set since `mark` also have the values that it had then.
    pub(super) fn merge(&mut self, mark: Mark) -> Merged {
        let mut merged = Merged::default();
        let mut seen = HashSet::new();
        for (name, earlier) in &self.journal[mark.0..] {
            merged.comparisons += 1;
            if seen.insert(name)
                && let Some(values) = self.variables.get_mut(name)
            {
                merged.comparisons += values.len() * earlier.len();
                values.retain(|value| !earlier.contains(value));
                merged.has_new_values |= !values.is_empty();
                values.extend_from_slice(earlier);
            }
        }
        merged
    }
}

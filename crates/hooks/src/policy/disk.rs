//! Which files exist where a call would run: on this machine, or on another.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use futures::future::BoxFuture;
use futures::{StreamExt, TryStreamExt};

use super::globs::{glob_takes, is_wild};
use crate::HandlerError;
use crate::access::Form;

/// How many directory entries are looked at for the globs of one call.
const MAX_ENTRIES: usize = 20_000;

/// How many directories of another machine are asked for at once.
const LISTINGS_AT_ONCE: usize = 64;

/// The disk of the machine where the calls run.
pub trait FarDisk: Sync {
    /// Up to `most` entries of `directory`. One that is missing or closed to the user has none.
    fn list<'a>(
        &'a self,
        directory: &'a str,
        most: usize,
    ) -> BoxFuture<'a, Result<Vec<DirEntry>, HandlerError>>;
}

/// A name in a directory of a [`FarDisk`].
#[derive(Debug, Clone)]
pub struct DirEntry {
    /// The name.
    pub name: String,
    /// Whether it is a directory, or a link to one.
    pub is_directory: bool,
}

/// What is known of a [`FarDisk`].
#[derive(Default)]
pub(super) struct Listings {
    known: HashMap<String, Vec<DirEntry>>,
    entries: usize,
    /// The directories that the rules have asked for in vain.
    missed: RefCell<BTreeSet<String>>,
}

impl Listings {
    pub(super) fn is_complete(&self) -> bool {
        self.missed.borrow().is_empty() || self.entries >= MAX_ENTRIES
    }

    pub(super) async fn fetch_missed(&mut self, disk: &dyn FarDisk) -> Result<(), HandlerError> {
        let fetch = |directory: String| async move {
            let entries = disk.list(&directory, MAX_ENTRIES).await?;
            Ok::<_, HandlerError>((directory, entries))
        };
        let mut fetched =
            futures::stream::iter(self.missed.take()).map(fetch).buffered(LISTINGS_AT_ONCE);
        while self.entries < MAX_ENTRIES
            && let Some((directory, entries)) = fetched.try_next().await?
        {
            self.entries += entries.len() + 1;
            self.known.insert(directory, entries);
        }
        Ok(())
    }

    /// The root may be written as an empty path.
    fn list(&self, directory: &str) -> &[DirEntry] {
        let directory = if directory.is_empty() { "/" } else { directory };
        let entries = self.known.get(directory);
        if entries.is_none() {
            self.missed.borrow_mut().insert(directory.into());
        }
        entries.map_or(&[], Vec::as_slice)
    }

    fn find(&self, path: &str) -> Option<&DirEntry> {
        let (directory, name) = path.rsplit_once('/')?;
        self.list(directory).iter().find(|entry| entry.name == name)
    }
}

/// Permission to look at a disk, for one call.
pub(super) struct Disk {
    view: View,
    /// Whether a rule would have looked.
    pub(super) was_wanted: Cell<bool>,
    entries_left: Cell<usize>,
}

enum View {
    Forbidden,
    Local,
    Far(Listings),
}

impl Disk {
    fn new(view: View) -> Self {
        Self { view, was_wanted: false.into(), entries_left: MAX_ENTRIES.into() }
    }

    pub(super) fn allowed() -> Self {
        Self::new(View::Local)
    }

    /// For a thread that must not block.
    pub(super) fn forbidden() -> Self {
        Self::new(View::Forbidden)
    }

    pub(super) fn far(listings: Listings) -> Self {
        Self::new(View::Far(listings))
    }

    pub(super) fn into_listings(self) -> Listings {
        match self.view {
            View::Far(listings) => listings,
            View::Forbidden | View::Local => Listings::default(),
        }
    }

    pub(super) fn exists(&self, path: &str) -> bool {
        match &self.view {
            _ if !self.may_look() => false,
            View::Far(listings) => listings.find(path).is_some(),
            View::Forbidden | View::Local => Path::new(path).symlink_metadata().is_ok(),
        }
    }

    fn may_look(&self) -> bool {
        self.was_wanted.set(true);
        self.entries_left.update(|left| left.saturating_sub(1));
        !matches!(self.view, View::Forbidden) && self.entries_left.get() > 0
    }

    fn is_file(&self, path: &str) -> bool {
        match &self.view {
            View::Far(listings) => listings.find(path).is_some_and(|entry| !entry.is_directory),
            View::Forbidden | View::Local => Path::new(path).is_file(),
        }
    }

    fn names_in(&self, directory: &str) -> Vec<String> {
        match &self.view {
            View::Far(listings) => {
                let entries = listings.list(directory).iter().take_while(|_| self.may_look());
                entries.map(|entry| entry.name.clone()).collect()
            }
            View::Forbidden | View::Local => {
                let entries = std::fs::read_dir(format!("{directory}/")).into_iter().flatten();
                let entries = entries.flatten().take_while(|_| self.may_look());
                entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
            }
        }
    }

    /// The files, but not the directories, that a shell would put in the place of `pattern`.
    pub(super) fn expand(&self, pattern: &str) -> Vec<String> {
        let mut paths = vec![String::new()];
        for name in pattern.split('/').skip(1) {
            let mut next = Vec::new();
            for path in &paths {
                if self.may_look() {
                    next.push(format!("{path}/{name}"));
                }
                if is_wild(name) && self.may_look() {
                    let names = self.names_in(path).into_iter();
                    let taken = names.filter(|it| glob_takes(name, it, Form::Glob));
                    next.extend(taken.map(|it| format!("{path}/{it}")));
                }
            }
            paths = next;
        }
        paths.retain(|path| self.is_file(path));
        paths
    }
}

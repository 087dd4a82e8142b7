use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::Event;
use crate::tree::Selection;

type Observer = Arc<dyn Fn(Event) + Send + Sync>;

/// How to copy.
#[derive(Clone)]
pub struct CopyOptions {
    pub(super) recursive: bool,
    pub(super) exclude: Vec<String>,
    pub(super) gitignore: bool,
    pub(super) delete: bool,
    pub(super) dry_run: bool,
    pub(super) quick: bool,
    pub(super) update: bool,
    pub(super) watch: bool,
    pub(super) unsafe_links: bool,
    pub(super) max_bytes: u64,
    pub(super) max_files: u64,
    pub(super) observer: Option<Observer>,
    pub(super) stop: CancellationToken,
}

impl CopyOptions {
    /// Copies one file.
    pub fn file() -> Self {
        Self {
            recursive: false,
            exclude: Vec::new(),
            gitignore: false,
            delete: false,
            dry_run: false,
            quick: false,
            update: false,
            watch: false,
            unsafe_links: false,
            max_bytes: u64::MAX,
            max_files: u64::MAX,
            observer: None,
            stop: CancellationToken::new(),
        }
    }

    /// Copies a file, or a directory with all that it holds.
    pub fn tree() -> Self {
        Self { recursive: true, ..Self::file() }
    }

    /// Leaves alone, at both ends, what matches `pattern`: a line of a `.gitignore` at the tree's root.
    pub fn exclude(&mut self, pattern: impl Into<String>) -> &mut Self {
        self.exclude.push(pattern.into());
        self
    }

    /// Leaves alone, at both ends, what git ignores. Tracked files and `.git` are copied.
    pub fn gitignore(&mut self) -> &mut Self {
        self.gitignore = true;
        self
    }

    /// Removes from the destination what the source does not have.
    pub fn delete(&mut self) -> &mut Self {
        self.delete = true;
        self
    }

    /// Changes nothing, and reports what would change.
    pub fn dry_run(&mut self) -> &mut Self {
        self.dry_run = true;
        self
    }

    /// Takes files of equal size and time for the same, without comparing their hashes.
    pub fn quick(&mut self) -> &mut Self {
        self.quick = true;
        self
    }

    /// Leaves a file alone that is newer at the destination.
    pub fn update(&mut self) -> &mut Self {
        self.update = true;
        self
    }

    /// Goes on after the first copy, and copies each change of the source as it happens.
    /// [`Event::InSync`] follows each round. A path that fails does not end it, and
    /// [`stop_on`](Self::stop_on) does, with [`Error::Interrupted`](crate::Error::Interrupted).
    pub fn watch(&mut self) -> &mut Self {
        self.watch = true;
        self
    }

    /// Lets `get` make links that point outside the copy.
    pub fn unsafe_links(&mut self) -> &mut Self {
        self.unsafe_links = true;
        self
    }

    /// Stops before the file with which the source's files would add up to more than `bytes`.
    pub fn max_bytes(&mut self, bytes: u64) -> &mut Self {
        self.max_bytes = bytes;
        self
    }

    /// Stops if the source has more than `count` files, links and directories below its root.
    pub fn max_files(&mut self, count: u64) -> &mut Self {
        self.max_files = count;
        self
    }

    /// Tells `observer` of all progress, and of every path that fails.
    pub fn observe(&mut self, observer: impl Fn(Event) + Send + Sync + 'static) -> &mut Self {
        self.observer = Some(Arc::new(observer));
        self
    }

    /// Stops when `token` is cancelled. Unlike dropping the future, this lets the files that have
    /// arrived take their names, and waits for that.
    pub fn stop_on(&mut self, token: CancellationToken) -> &mut Self {
        self.stop = token;
        self
    }

    pub(super) fn has_caps(&self) -> bool {
        self.max_bytes != u64::MAX || self.max_files != u64::MAX
    }

    pub(super) fn selection(&self, path: &str) -> Selection {
        Selection {
            path: path.into(),
            recursive: self.recursive,
            gitignore: self.gitignore,
            exclude: self.exclude.clone(),
        }
    }
}

impl std::fmt::Debug for CopyOptions {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter
            .debug_struct("CopyOptions")
            .field("recursive", &self.recursive)
            .finish_non_exhaustive()
    }
}

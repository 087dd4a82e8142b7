//! Watches a tree on this machine.
//!
//! The user rescans each reported path with all that is below it, and the whole tree if
//! [`Batch::missed`] or [`Batch::rules_changed`] is set. So there is one promise: once
//! [`Watcher::start`] has returned, every change to a path that is not skipped is covered by a
//! later batch. A path may be reported although it did not change.
//!
//! Events come from the `backend`. `tree` turns them into changes and keeps the watches in step,
//! `pending` merges the changes, and `burst` says when they are ready. `worker` is the thread.

mod backend;
mod burst;
mod disk;
mod pending;
mod rules;
#[cfg(all(test, target_os = "linux"))]
mod tests;
mod tree;
mod worker;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};

use backend::{Backend, Waker};
use tree::Tree;
use worker::{Deliver, Worker};

/// Decides which paths are left alone.
pub(crate) trait WatchFilter: Send + 'static {
    /// `path` is relative to the root, '/'-separated raw bytes, non-empty.
    fn skips(&mut self, path: &[u8], is_dir: bool) -> bool;

    /// Whether a change of this path of the tree changes the rules (a `.gitignore`, a new `.git`).
    /// Asked before `skips`.
    fn is_rule(&self, path: &[u8]) -> bool;

    /// Absolute paths of more files that the rules depend on, such as git's index. They may be
    /// outside the tree, in skipped directories, or missing. Asked after each walk.
    fn rule_files(&self) -> Vec<PathBuf>;

    /// Forgets what was read, because a rule changed.
    fn reload(&mut self);
}

/// What happened to a path. A move is a `Removed` and a `Created`, even onto an existing file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ChangeKind {
    Created,
    Modified,
    Removed,
}

/// What happened since the last batch. It has a change or a flag.
#[derive(Debug, Default)]
pub(crate) struct Batch {
    /// Anything may have changed.
    pub(crate) missed: bool,
    /// The filter was reloaded. Paths that it no longer skips are not listed.
    pub(crate) rules_changed: bool,
    /// Sorted, each path once. The root is the empty path.
    pub(crate) changes: Vec<(Vec<u8>, ChangeKind)>,
}

/// Owns the watching thread. Dropping it stops the thread, and drops open requests uncalled.
pub(crate) struct Watcher {
    requests: mpsc::Sender<Deliver>,
    waker: Waker,
    stopped: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Watcher {
    /// Blocks until all is watched. `root` is a directory or a file, absolute and resolved.
    pub(crate) fn start(root: &Path, filter: impl WatchFilter) -> io::Result<Self> {
        let backend = Backend::new(root)?;
        let waker = backend.waker();
        let stopped = Arc::new(AtomicBool::new(false));
        let tree = Tree::watch(root, Box::new(filter), backend, stopped.clone())?;
        let (requests, receiver) = mpsc::channel();
        let worker = Worker::new(tree, receiver, stopped.clone());
        let thread = thread::Builder::new()
            .name("watcher".into())
            .spawn(|| worker.run())
            .map_err(|cause| sandwire_transport::thread::explain("a thread", cause))?;
        Ok(Self { requests, waker, stopped, thread: Some(thread) })
    }

    /// Calls `deliver` once, on the watcher's thread, when there is a batch. Does not block.
    ///
    /// After an error, or after a root directory was reported as removed, nothing is watched. The
    /// next request starts over, and gets `missed` or the reason why that failed.
    pub(crate) fn request(&self, deliver: impl FnOnce(io::Result<Batch>) + Send + 'static) {
        match self.requests.send(Box::new(deliver)) {
            Ok(()) => self.waker.wake(),
            Err(mpsc::SendError(deliver)) => deliver(Err(io::Error::other("the watcher panicked"))),
        }
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::Relaxed);
        // The thread waits for an event or for a request. A request ends either wait.
        self.request(|_| {});
        // A `deliver` may own the watcher, and a thread cannot wait for itself.
        if let Some(thread) = self.thread.take()
            && thread.thread().id() != thread::current().id()
        {
            _ = thread.join();
        }
    }
}

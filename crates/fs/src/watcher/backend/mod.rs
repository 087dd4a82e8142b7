//! The operating system's events, by absolute path.
//!
//! Each system has a `Backend` with the same methods: `new`, `waker`, `watch`, `unwatch` and
//! `next_event`. A backend may report more than it was asked for.
//!
//! Linux does not use the `notify` crate, whose inotify backend adds a thread and keeps its own
//! record of the tree. FSEvents cannot be called without `unsafe`, so macOS does.

#[cfg(target_os = "macos")]
mod fsevents;
#[cfg(target_os = "linux")]
mod inotify;

use std::path::PathBuf;

#[cfg(target_os = "macos")]
pub(super) use fsevents::{Backend, Waker};
#[cfg(target_os = "linux")]
pub(super) use inotify::{Backend, Waker};

/// What a directory is watched for. Each includes the ones before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Interest {
    /// The directory itself is moved or removed.
    Itself,
    /// An entry is moved, removed or replaced.
    Removals,
    /// An entry changes in any way.
    Everything,
}

#[derive(Debug)]
pub(crate) enum Event {
    Change(Change),
    /// Events were lost.
    Overflow,
}

#[derive(Debug)]
pub(crate) struct Change {
    pub(crate) path: PathBuf,
    pub(crate) action: Action,
    pub(crate) is_dir: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(target_os = "macos", allow(dead_code, reason = "FSEvents does not see open files"))]
pub(crate) enum Action {
    /// A new file, which its writer has yet to close.
    Opened,
    /// Any other new entry, or one that was moved here.
    Added,
    /// Deleted, or moved away.
    Removed,
    Written,
    /// Closed by a writer.
    Closed,
    /// A new mode, owner or time.
    Attributes,
}

impl Action {
    /// Whether the path may now name something else than before.
    pub(crate) fn replaces(self) -> bool {
        matches!(self, Self::Opened | Self::Added | Self::Removed)
    }
}

//! macOS: one recursive FSEvents watch on the root, and one for each directory outside it.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;

use notify::event::{CreateKind, ModifyKind, RemoveKind, RenameMode};
use notify::{EventKind, RecommendedWatcher, RecursiveMode, Watcher};

use super::{Action, Change, Event, Interest};

enum Message {
    Event(Event),
    Wake,
}

/// Ends a wait in [`Backend::next_event`].
pub(crate) struct Waker(mpsc::Sender<Message>);

impl Waker {
    pub(crate) fn wake(&self) {
        _ = self.0.send(Message::Wake);
    }
}

pub(crate) struct Backend {
    root: PathBuf,
    watcher: RecommendedWatcher,
    watched: HashSet<PathBuf>,
    sender: mpsc::Sender<Message>,
    messages: mpsc::Receiver<Message>,
}

impl Backend {
    pub(crate) fn new(root: &Path) -> io::Result<Self> {
        let (sender, messages) = mpsc::channel();
        let event_sender = sender.clone();
        let watcher = notify::recommended_watcher(move |event| {
            for event in translate(event) {
                _ = event_sender.send(Message::Event(event));
            }
        });
        let watcher = watcher.map_err(to_io_error)?;
        Ok(Self { root: root.to_owned(), watcher, watched: HashSet::new(), sender, messages })
    }

    pub(crate) fn waker(&self) -> Waker {
        Waker(self.sender.clone())
    }

    pub(crate) fn watch(&mut self, dir: &Path, interest: Interest) -> io::Result<()> {
        let is_below_root = dir != self.root && dir.starts_with(&self.root);
        // The lesser interests only notice that the root is gone, which FSEvents tells by itself.
        if interest != Interest::Everything || is_below_root || self.watched.contains(dir) {
            return Ok(());
        }
        let mode =
            if dir == self.root { RecursiveMode::Recursive } else { RecursiveMode::NonRecursive };
        self.watcher.watch(dir, mode).map_err(to_io_error)?;
        self.watched.insert(dir.to_owned());
        Ok(())
    }

    pub(crate) fn unwatch(&mut self, dir: &Path) {
        if self.watched.remove(dir) {
            _ = self.watcher.unwatch(dir);
        }
    }

    /// Waits for an event. Returns `None` after the timeout or a wake-up.
    pub(crate) fn next_event(&mut self, timeout: Option<Duration>) -> io::Result<Option<Event>> {
        let message = match timeout {
            Some(timeout) => self.messages.recv_timeout(timeout).ok(),
            None => self.messages.recv().ok(),
        };
        match message {
            Some(Message::Event(event)) => Ok(Some(event)),
            Some(Message::Wake) | None => Ok(None),
        }
    }
}

fn translate(event: notify::Result<notify::Event>) -> Vec<Event> {
    let event = match event {
        Ok(event) if !event.need_rescan() => event,
        _ => return vec![Event::Overflow],
    };
    let action = match event.kind {
        EventKind::Access(_) => return Vec::new(),
        EventKind::Remove(_) | EventKind::Modify(ModifyKind::Name(RenameMode::From)) => {
            Action::Removed
        }
        // Both ends of a rename look alike. The tree looks at the disk to tell them apart.
        EventKind::Create(_) | EventKind::Modify(ModifyKind::Name(_)) => Action::Added,
        EventKind::Modify(ModifyKind::Data(_)) => Action::Closed,
        _ => Action::Attributes,
    };
    let change = |path: PathBuf| {
        let is_dir = match event.kind {
            EventKind::Create(CreateKind::Folder) | EventKind::Remove(RemoveKind::Folder) => true,
            EventKind::Create(CreateKind::File) | EventKind::Remove(RemoveKind::File) => false,
            _ => path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir()),
        };
        Event::Change(Change { path, action, is_dir })
    };
    event.paths.iter().cloned().map(change).collect()
}

fn to_io_error(error: notify::Error) -> io::Error {
    match error.kind {
        notify::ErrorKind::Io(error) => error,
        notify::ErrorKind::PathNotFound => io::ErrorKind::NotFound.into(),
        _ => io::Error::other(error),
    }
}

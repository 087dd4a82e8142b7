//! Linux: one inotify watch for each directory.

use std::collections::{HashMap, VecDeque};
use std::ffi::OsStr;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use super::{Action, Change, Event, Interest};

/// Holds about 500 events with short names.
const READ_BYTES: usize = 16 << 10;

type WatchId = i32;

/// Ends a wait in [`Backend::next_event`].
pub(crate) struct Waker(Arc<OwnedFd>);

impl Waker {
    pub(crate) fn wake(&self) {
        // This fails only if the counter is full, and then the wait ends anyway.
        _ = rustix::io::write(&self.0, &1u64.to_ne_bytes());
    }
}

pub(crate) struct Backend {
    root: PathBuf,
    inotify: OwnedFd,
    wakeups: Arc<OwnedFd>,
    ids: HashMap<PathBuf, WatchId>,
    /// A watch belongs to an inode. That has several paths if it is mounted twice, or if a walk
    /// finds it at a new place before the event of its move is read.
    paths: HashMap<WatchId, Vec<PathBuf>>,
    /// These get their paths only when their turn comes, since an earlier event may end a watch.
    unresolved: VecDeque<RawEvent>,
    resolved: Vec<Event>,
}

struct RawEvent {
    id: WatchId,
    flags: ReadFlags,
    /// `None` if the event is about the watched directory itself.
    name: Option<PathBuf>,
}

impl Backend {
    pub(crate) fn new(root: &Path) -> io::Result<Self> {
        let wakeups = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK);
        Ok(Self {
            root: root.to_owned(),
            inotify: inotify.map_err(explain_init)?,
            wakeups: Arc::new(wakeups),
            ids: HashMap::new(),
            paths: HashMap::new(),
            unresolved: VecDeque::new(),
            resolved: Vec::new(),
        })
    }

    pub(crate) fn waker(&self) -> Waker {
        Waker(self.wakeups.clone())
    }

    /// Watches the directory that is now at `dir`, in place of any that was there before.
    pub(crate) fn watch(&mut self, dir: &Path, interest: Interest) -> io::Result<()> {
        let id = inotify::add_watch(&self.inotify, dir, flags(interest)).map_err(explain_watch)?;
        if self.ids.get(dir) != Some(&id) {
            self.unwatch(dir);
            self.ids.insert(dir.to_owned(), id);
            self.paths.entry(id).or_default().push(dir.to_owned());
        }
        Ok(())
    }

    pub(crate) fn unwatch(&mut self, dir: &Path) {
        let Some(id) = self.ids.remove(dir) else { return };
        let paths = self.paths.entry(id).or_default();
        paths.retain(|path| path != dir);
        if paths.is_empty() {
            self.paths.remove(&id);
            // The kernel has already ended the watch of a deleted directory.
            _ = inotify::remove_watch(&self.inotify, id);
        }
    }

    /// Waits for an event. Returns `None` after the timeout or a wake-up, and now and then sooner.
    pub(crate) fn next_event(&mut self, timeout: Option<Duration>) -> io::Result<Option<Event>> {
        if self.resolved.is_empty() && self.unresolved.is_empty() {
            self.wait(timeout)?;
            self.read()?;
        }
        while self.resolved.is_empty()
            && let Some(event) = self.unresolved.pop_front()
        {
            self.resolve(&event);
        }
        Ok(self.resolved.pop())
    }

    fn wait(&self, timeout: Option<Duration>) -> io::Result<()> {
        let timeout = timeout.map(Timespec::try_from).transpose().map_err(io::Error::other)?;
        let mut sources =
            [PollFd::new(&self.inotify, PollFlags::IN), PollFd::new(&self.wakeups, PollFlags::IN)];
        match poll(&mut sources, timeout.as_ref()) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(errno) => return Err(errno.into()),
        }
        if sources[1].revents().contains(PollFlags::IN) {
            rustix::io::read(&self.wakeups, &mut [0; 8])?;
        }
        Ok(())
    }

    /// Reads at most one buffer, so that a flood waits in the kernel's bounded queue.
    fn read(&mut self) -> io::Result<()> {
        let mut buffer = [MaybeUninit::uninit(); READ_BYTES];
        let mut reader = inotify::Reader::new(&self.inotify, &mut buffer);
        loop {
            let event = match reader.next() {
                Ok(event) => event,
                Err(Errno::AGAIN | Errno::INTR) => return Ok(()),
                Err(errno) => return Err(errno.into()),
            };
            let name = event.file_name().map(|name| OsStr::from_bytes(name.to_bytes()).into());
            self.unresolved.push_back(RawEvent { id: event.wd(), flags: event.events(), name });
            if reader.is_buffer_empty() {
                return Ok(());
            }
        }
    }

    fn resolve(&mut self, event: &RawEvent) {
        if event.flags.contains(ReadFlags::QUEUE_OVERFLOW) {
            self.resolved.push(Event::Overflow);
            return;
        }
        for dir in self.paths.get(&event.id).into_iter().flatten() {
            let path = match &event.name {
                Some(name) => dir.join(name),
                None => dir.clone(),
            };
            let Some(action) = action(event.flags, &path) else { continue };
            // Below the root, the parent's watch reports a directory's attributes too.
            if event.name.is_none() && action != Action::Removed && path != self.root {
                continue;
            }
            let is_dir = event.name.is_none() || event.flags.contains(ReadFlags::ISDIR);
            self.resolved.push(Event::Change(Change { path, action, is_dir }));
        }
    }
}

fn flags(interest: Interest) -> WatchFlags {
    // Without MASK_ADD, watching a directory again clears its mask for a moment and loses events.
    let options = WatchFlags::MASK_ADD
        | WatchFlags::ONLYDIR
        | WatchFlags::DONT_FOLLOW
        | WatchFlags::EXCL_UNLINK;
    let itself = WatchFlags::DELETE_SELF | WatchFlags::MOVE_SELF;
    let removals = WatchFlags::DELETE | WatchFlags::MOVE;
    let writes =
        WatchFlags::CREATE | WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE | WatchFlags::ATTRIB;
    match interest {
        Interest::Itself => options | itself,
        Interest::Removals => options | itself | removals,
        Interest::Everything => options | itself | removals | writes,
    }
}

fn action(flags: ReadFlags, path: &Path) -> Option<Action> {
    let removed = ReadFlags::DELETE
        | ReadFlags::DELETE_SELF
        | ReadFlags::MOVED_FROM
        | ReadFlags::MOVE_SELF
        | ReadFlags::UNMOUNT;
    if flags.intersects(removed) {
        Some(Action::Removed)
    } else if flags.contains(ReadFlags::CREATE) && is_made_by_open(path) {
        Some(Action::Opened)
    } else if flags.intersects(ReadFlags::CREATE | ReadFlags::MOVED_TO) {
        Some(Action::Added)
    } else if flags.contains(ReadFlags::CLOSE_WRITE) {
        Some(Action::Closed)
    } else if flags.contains(ReadFlags::MODIFY) && !flags.contains(ReadFlags::ISDIR) {
        Some(Action::Written)
    } else if flags.intersects(ReadFlags::ATTRIB | ReadFlags::MODIFY) {
        Some(Action::Attributes)
    } else {
        None
    }
}

/// No close follows the creation of a directory or a link, so none must be waited for.
fn is_made_by_open(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|metadata| metadata.is_file() && metadata.nlink() == 1)
}

fn explain_init(errno: Errno) -> io::Error {
    match errno {
        Errno::MFILE => io::Error::new(
            io::ErrorKind::QuotaExceeded,
            "the limit on inotify instances is reached: raise the sysctl \
             fs.inotify.max_user_instances, or watch one tree and exclude directories from it \
             instead of watching many",
        ),
        _ => errno.into(),
    }
}

fn explain_watch(errno: Errno) -> io::Error {
    match errno {
        Errno::NOSPC => io::Error::new(
            io::ErrorKind::QuotaExceeded,
            "the limit on inotify watches is reached: exclude directories that need no watching, \
             or raise the sysctl fs.inotify.max_user_watches",
        ),
        _ => errno.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_is_explained_with_its_sysctl() {
        let instances = explain_init(Errno::MFILE).to_string();
        assert!(instances.contains("fs.inotify.max_user_instances"));
        assert!(instances.contains("exclude directories"));
        let watches = explain_watch(Errno::NOSPC).to_string();
        assert!(watches.contains("fs.inotify.max_user_watches"));
        assert!(watches.contains("exclude directories"));
    }
}

//! Whole files wait under temporary names, and go to disk together before they take their real ones:
//! so each is old or whole after any crash, without an `fsync` of its own.

use std::ffi::OsString;
use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use rustix::fs::OFlags;
use sandwire_fs_proto::{Failure, Node, NodeKind};
use sandwire_transport::os_reason;

use super::dirs::{Dir, open_at};
use super::part::Part;
use super::sink::set_metadata;

/// Up to this many are synced one by one, which leaves other programs' unwritten data alone.
const FEW: usize = 16;
/// How long a commit lets an earlier copy of the same files finish, so that the later one lands last.
const RIVAL_WAIT: Duration = Duration::from_secs(2);
const RIVAL_POLL: Duration = Duration::from_millis(2);

pub(super) enum Waiting {
    Rename(Part),
    /// Its mode and time.
    Seal(Dir, OsString),
}

/// How the copy stands.
#[derive(Clone, Copy)]
pub(super) enum Standing {
    Live,
    /// It began then, and has broken off.
    Abandoned(SystemTime),
}

#[derive(Default)]
pub(super) struct Batch {
    waiting: Vec<(Node, Waiting)>,
    pub(super) bytes: u64,
    /// The directories that have changed.
    changed: Vec<Dir>,
}

impl Batch {
    /// About how many descriptors it holds.
    pub(super) fn len(&self) -> usize {
        self.waiting.len() + self.changed.len()
    }

    pub(super) fn touch(&mut self, dir: &Dir) {
        if !self.changed.iter().rev().take(FEW).any(|known| Arc::ptr_eq(known, dir)) {
            self.changed.push(dir.clone());
        }
    }

    pub(super) fn add(&mut self, node: Node, what: Waiting) {
        if matches!(what, Waiting::Rename(_)) {
            self.bytes += node.size;
        }
        self.waiting.push((node, what));
    }

    pub(super) fn commit(self, standing: Standing) -> Vec<Failure> {
        let wholesale = cfg!(target_os = "linux") && self.len() > FEW;
        let Self { waiting, changed, .. } = self;
        let has_data = waiting.iter().any(|(_, what)| matches!(what, Waiting::Rename(_)));
        // If that fails, each file's own sync says whose fault it is.
        let synced = wholesale && (!has_data || sync_file_systems(&changed).is_ok());
        let patience = Instant::now() + RIVAL_WAIT;
        let failure = |path, outcome: io::Result<()>| {
            outcome.err().map(|error| Failure { path, message: os_reason(&error) })
        };
        let mut failures = Vec::new();
        for (node, what) in waiting {
            let done = match what {
                Waiting::Rename(part) => if synced { Ok(()) } else { sync(&part.file) }
                    .and_then(|()| land(part, standing, patience)),
                Waiting::Seal(dir, name) => open_at(dir, &name, OFlags::RDONLY).and_then(|it| {
                    restore_metadata(&it, &node)?;
                    if wholesale { Ok(()) } else { sync(it) }
                }),
            };
            failures.extend(failure(node.path, done));
        }
        let done =
            if wholesale { sync_file_systems(&changed) } else { changed.iter().try_for_each(sync) };
        failures.extend(failure(String::new(), done));
        failures
    }
}

fn land(mut part: Part, standing: Standing, patience: Instant) -> io::Result<()> {
    while Instant::now() < patience && part.has_rival() {
        std::thread::sleep(RIVAL_POLL);
    }
    match standing {
        // A dead link can be noticed long after its user has tried again, with newer files.
        Standing::Abandoned(began) if part.is_superseded(began) => return Ok(()),
        Standing::Live if part.has_rival() => part.oust_rival(),
        _ => {}
    }
    part.rename()
}

/// Syncs each file system that holds one of `dirs`.
fn sync_file_systems(dirs: &[Dir]) -> io::Result<()> {
    let mut devices = Vec::new();
    for dir in dirs {
        let device = rustix::fs::fstat(dir)?.st_dev;
        if !devices.contains(&device) {
            devices.push(device);
            #[cfg(target_os = "linux")]
            rustix::fs::syncfs(dir)?;
        }
    }
    Ok(())
}

/// A directory that is somebody else's, such as `/tmp`, keeps its own mode and time.
fn restore_metadata(fd: impl AsFd, node: &Node) -> io::Result<()> {
    match set_metadata(fd, node) {
        Err(error)
            if node.path.is_empty()
                && node.kind == NodeKind::Dir
                && error.kind() == io::ErrorKind::PermissionDenied =>
        {
            Ok(())
        }
        set => set,
    }
}

/// A file's data, on disk. On macOS `fsync` alone would leave it in the drive's cache.
fn sync(fd: impl AsFd) -> io::Result<()> {
    std::fs::File::from(fd.as_fd().try_clone_to_owned()?).sync_all()
}

//! Whole files wait under temporary names, and go to disk together before they take their real ones:
//! so each is old or whole after any crash, without an `fsync` of its own.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::fs::{AtFlags, FileType, OFlags};
use sandwire_fs_proto::{Failure, Flag, Node, NodeKind};
use sandwire_transport::os_reason;

use super::Switch;
use super::dirs::{Dir, open_at};
use super::metadata::{changed_at, has_fine_times, receipt, set_metadata, stamp};
use super::part::{Part, unique_name};

/// Up to this many are synced one by one, which leaves other programs' unwritten data alone.
const FEW: usize = 16;
/// How long a commit lets an earlier copy of the same files finish, so that the later one lands last.
const RIVAL_WAIT: Duration = Duration::from_secs(2);
const RIVAL_POLL: Duration = Duration::from_millis(2);

/// A name in a directory.
pub(super) type Entry = (Dir, OsString);

pub(super) enum Waiting {
    Rename(Part),
    /// Its mode and time.
    Seal(Entry),
    HardLink {
        link: Entry,
        original: Entry,
    },
}

/// How the copy stands.
#[derive(Clone, Copy)]
pub(super) enum CopyState {
    Live,
    /// It began at this time on the file clock, and has lost its link.
    #[cfg_attr(
        not(all(feature = "server", target_os = "linux")),
        expect(dead_code, reason = "only a server is disconnected")
    )]
    Disconnected(Duration),
}

/// What commits have come to.
#[derive(Default)]
pub(super) struct Outcome {
    pub(super) failures: Vec<Failure>,
    pub(super) receipts: Vec<u64>,
    /// The latest ctime of the files that have receipts.
    pub(super) latest_change: Duration,
}

/// How a batch gets to disk.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
enum Syncing {
    OneByOne,
    Together,
    /// Before Linux 5.8 `syncfs` reports no failed write, so each file is then asked too.
    TogetherThenEach,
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
            self.bytes = self.bytes.saturating_add(node.size);
        }
        self.waiting.push((node, what));
    }

    /// Gives no file its name. Large ones stay as partial files.
    pub(super) fn discard(self) {
        for (_, what) in self.waiting {
            if let Waiting::Rename(part) = what {
                part.keep();
            }
        }
    }

    pub(super) fn commit(self, copy_state: CopyState, switch: &Switch) -> Outcome {
        let syncing = if cfg!(target_os = "linux") && self.len() > FEW {
            syncing_for(&rustix::system::uname().release().to_string_lossy())
        } else {
            Syncing::OneByOne
        };
        self.commit_by(syncing, copy_state, switch)
    }

    fn commit_by(self, syncing: Syncing, copy_state: CopyState, switch: &Switch) -> Outcome {
        let Self { waiting, changed, .. } = self;
        let has_data = waiting.iter().any(|(_, what)| matches!(what, Waiting::Rename(_)));
        // If that fails, each file's own sync says whose fault it is.
        let is_synced = syncing != Syncing::OneByOne
            && (!has_data || sync_file_systems(&changed).is_ok())
            && syncing == Syncing::Together;
        let mut commit = Commit {
            syncs_each: !is_synced,
            copy_state,
            switch,
            rival_deadline: Instant::now() + RIVAL_WAIT,
            outcome: Outcome::default(),
        };
        for (node, what) in waiting {
            let done = match what {
                Waiting::Rename(part) => commit.rename(part, &node),
                Waiting::Seal(entry) => commit.seal(&entry, &node),
                Waiting::HardLink { link, original } => {
                    switch.while_on(|| hard_link(&original, &link, &node))
                }
            };
            commit.note(node.path, done);
        }
        if syncing != Syncing::OneByOne {
            commit.note(String::new(), sync_file_systems(&changed));
        }
        if syncing != Syncing::Together {
            commit.note(String::new(), changed.iter().try_for_each(sync));
        }
        commit.outcome
    }
}

struct Commit<'a> {
    syncs_each: bool,
    copy_state: CopyState,
    switch: &'a Switch,
    rival_deadline: Instant,
    outcome: Outcome,
}

impl Commit<'_> {
    fn rename(&mut self, mut part: Part, node: &Node) -> io::Result<()> {
        if self.syncs_each {
            part.file.sync_all()?;
        }
        while part.has_rival() && Instant::now() < self.rival_deadline {
            std::thread::sleep(RIVAL_POLL);
        }
        match self.copy_state {
            // Its user may have tried again already, with newer files.
            CopyState::Disconnected(began) if part.is_superseded(began) => return Ok(()),
            CopyState::Live if part.has_rival() => part.oust_rival(),
            _ => {}
        }
        self.switch.while_on(|| part.rename())?;
        let stat = rustix::fs::fstat(&part.file)?;
        let is_untouched = stat.st_mtime == node.mtime && stat.st_size as u64 == node.size;
        if is_untouched && has_fine_times(&stat) && !node.has(Flag::Unsettled) {
            self.outcome.receipts.push(receipt(&node.path, node.stamp, stamp(&stat)));
            self.outcome.latest_change = self.outcome.latest_change.max(changed_at(&stat));
        }
        Ok(())
    }

    fn seal(&self, (dir, name): &Entry, node: &Node) -> io::Result<()> {
        let file = open_at(dir, name, OFlags::RDONLY)?;
        match self.switch.while_on(|| set_metadata(&file, node)) {
            // A root that is somebody else's, such as `/tmp`, keeps its own mode and time.
            Err(error)
                if node.path.is_empty()
                    && node.kind == NodeKind::Dir
                    && error.kind() == io::ErrorKind::PermissionDenied => {}
            set => set?,
        }
        if self.syncs_each { sync(file) } else { Ok(()) }
    }

    fn note(&mut self, path: String, done: io::Result<()>) {
        if let Err(error) = done {
            self.outcome.failures.push(Failure { path, message: os_reason(&error) });
        }
    }
}

fn hard_link((original_dir, original): &Entry, (dir, name): &Entry, node: &Node) -> io::Result<()> {
    let stat = rustix::fs::statat(original_dir, original, AtFlags::SYMLINK_NOFOLLOW)?;
    // A file system may round times to two seconds.
    let is_the_copy = FileType::from_raw_mode(stat.st_mode) == FileType::RegularFile
        && stat.st_size as u64 == node.size
        && stat.st_mtime.abs_diff(node.mtime) <= 2;
    if !is_the_copy {
        return Err(io::Error::other("it is a hard link of a file that was not copied"));
    }
    replace_with(dir, name, |temporary| {
        Ok(rustix::fs::linkat(original_dir, original, dir, temporary, AtFlags::empty())?)
    })
}

/// Has `make` make something under a temporary name, and moves that to `name`.
pub(super) fn replace_with(
    dir: &Dir,
    name: &OsStr,
    make: impl FnOnce(&OsStr) -> io::Result<()>,
) -> io::Result<()> {
    let temporary = unique_name()?;
    let replaced =
        make(&temporary).and_then(|()| Ok(rustix::fs::renameat(dir, &temporary, dir, name)?));
    // A rename between two names of one file succeeds, and leaves both.
    _ = rustix::fs::unlinkat(dir, &temporary, AtFlags::empty());
    replaced
}

/// For a large batch on the Linux of this release.
fn syncing_for(release: &str) -> Syncing {
    let mut numbers = release.split(|it: char| !it.is_ascii_digit()).map(|it| it.parse().ok());
    match (numbers.next().flatten(), numbers.next().flatten()) {
        (Some(major), Some(minor)) if (major, minor) >= (5u32, 8u32) => Syncing::Together,
        _ => Syncing::TogetherThenEach,
    }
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

/// On macOS `fsync` alone would leave the data in the drive's cache.
fn sync(fd: impl AsFd) -> io::Result<()> {
    File::from(fd.as_fd().try_clone_to_owned()?).sync_all()
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn before_linux_5_8_a_file_that_cannot_be_synced_does_not_get_its_name() {
        for release in ["4.19.0-27-amd64", "5.7.19", "5.4", "odd"] {
            let scratch = tempfile::tempdir().unwrap();
            let dir = Dir::new(File::open(scratch.path()).unwrap().into());
            let mut part = Part::create(dir.clone(), "file".into()).unwrap();
            // It stands for a file whose write-back has failed: only its own fsync says so.
            part.file = File::open("/dev/null").unwrap();
            let mut batch = Batch::default();
            batch.touch(&dir);
            batch.add(Node { path: "file".into(), ..Node::default() }, Waiting::Rename(part));

            let outcome =
                batch.commit_by(syncing_for(release), CopyState::Live, &Switch::default());

            assert_eq!(outcome.failures[0].path, "file", "{release}");
            assert!(!scratch.path().join("file").exists());
        }
        for release in ["5.8.0", "5.10.0-8-cloud", "6.1.0"] {
            assert_eq!(syncing_for(release), Syncing::Together);
        }
    }
}

//! Writing a tree. Whole files wait under temporary names, and go to disk in batches before they
//! take their real ones: so each is old or whole after any crash, without an `fsync` of its own.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use rustix::fs::{AtFlags, Mode, OFlags, Timespec, Timestamps};
use rustix::io::Errno;
use sandwire_fs_proto::{Failure, Node, NodeKind, Reply, name};
use sandwire_transport::os_reason;

use super::dirs::{Dir, Dirs, names, open_at, open_dir};
use super::part::{Part, unique_name};
use super::{MAX_PIECE_BYTES, is_partial, sync};
use crate::error::invalid;

/// A batch is committed at either size. Its files stay open, which bounds it too.
const BATCH_FILES: usize = 8192;
const BATCH_BYTES: u64 = 256 << 20;

/// Up to this many are synced one by one, which leaves other programs' unwritten data alone.
const FEW: usize = 16;

/// The disk is set to work on a large file in steps of this size, so little is left for the commit.
#[cfg(target_os = "linux")]
const WRITE_BACK_BYTES: u64 = 8 << 20;

const MAX_FAILURES: usize = 1000;

/// How long a commit lets an earlier copy of the same files finish, so that the later one lands last.
const RIVAL_WAIT: Duration = Duration::from_secs(2);
const RIVAL_POLL: Duration = Duration::from_millis(2);

/// Files are dated by a clock that lags by up to this.
const CLOCK_TICK: Duration = Duration::from_millis(10);

enum Waiting {
    Rename(Part),
    /// Its mode and time.
    Seal(Dir, OsString),
}

pub(super) struct Sink {
    dirs: Dirs,
    /// The file that is being written, and how far.
    current: Option<(String, Part, u64)>,
    /// Those that have been hashed for a resume.
    found: HashMap<String, Part>,
    batch: Vec<(Node, Waiting)>,
    batch_bytes: u64,
    /// The directories that have changed since the last commit.
    changed: Vec<Dir>,
    room: usize,
    began: SystemTime,
    is_abandoned: bool,
    failures: Vec<Failure>,
}

impl Sink {
    pub(super) fn new(dirs: Dirs) -> Self {
        let descriptors = rustix::process::getrlimit(rustix::process::Resource::Nofile)
            .current
            .unwrap_or(u64::MAX);
        let room = BATCH_FILES.min((descriptors / 2) as usize);
        Self {
            dirs,
            current: None,
            found: HashMap::new(),
            batch: Vec::new(),
            batch_bytes: 0,
            changed: Vec::new(),
            room,
            began: SystemTime::now() - CLOCK_TICK,
            is_abandoned: false,
            failures: Vec::new(),
        }
    }

    pub(super) fn hash_partial(&mut self, path: String, len: u64) -> io::Result<Reply> {
        let (dir, name) = self.dirs.locate(&path)?;
        let is_writable = |part: &Part| {
            rustix::fs::fcntl_getfl(&part.file).is_ok_and(|flags| flags.contains(OFlags::RDWR))
        };
        let part = Part::find(dir, name).filter(is_writable).ok_or(io::ErrorKind::NotFound)?;
        let digest = super::source::digest(&part.file, len)?;
        self.found.insert(path, part);
        Ok(digest)
    }

    /// After a failure the file is dropped, and its later pieces fail too.
    pub(super) fn store(
        &mut self,
        node: Node,
        offset: u64,
        len: u32,
        data: &[u8],
    ) -> io::Result<()> {
        let end = offset.saturating_add(len.into());
        let part = match (self.current.take(), self.found.remove(&node.path)) {
            _ if end > node.size || len > MAX_PIECE_BYTES => {
                return Err(invalid("a piece lies outside its file"));
            }
            (Some((path, part, written)), _) if path == node.path && written == offset => part,
            (_, Some(part)) if part.file.metadata()?.len() >= offset => {
                part.file.set_len(offset)?;
                part
            }
            _ if offset == 0 => {
                let (dir, name) = self.dirs.locate(&node.path)?;
                Part::create(dir, name)?
            }
            _ => return Err(invalid("an earlier piece is missing")),
        };
        if data.len() == len as usize {
            part.file.write_all_at(data, offset)?;
        } else {
            let unpacked = lz4_flex::block::decompress(data, len as usize)
                .ok()
                .filter(|raw| raw.len() == len as usize);
            part.file.write_all_at(
                &unpacked.ok_or_else(|| invalid("a piece does not decompress"))?,
                offset,
            )?;
        }
        #[cfg(target_os = "linux")]
        if end / WRITE_BACK_BYTES > offset / WRITE_BACK_BYTES {
            // It starts the write-back, and evicts only pages that are clean already.
            let from = offset / WRITE_BACK_BYTES * WRITE_BACK_BYTES;
            _ = rustix::fs::fadvise(
                &part.file,
                from,
                WRITE_BACK_BYTES.try_into().ok(),
                rustix::fs::Advice::DontNeed,
            );
        }
        if end < node.size {
            self.current = Some((node.path, part, end));
            return Ok(());
        }
        set_metadata(&part.file, &node)?;
        self.touch(&part.dir);
        self.batch_bytes += node.size;
        self.wait(node, Waiting::Rename(part));
        Ok(())
    }

    pub(super) fn place(&mut self, node: &Node) -> io::Result<()> {
        let (dir, name) = self.dirs.locate(&node.path)?;
        self.touch(&dir);
        if node.kind == NodeKind::Link {
            let target = OsString::from_vec(
                name::unescape(&node.text).ok_or_else(|| invalid("a malformed link"))?,
            );
            let temporary = unique_name()?;
            rustix::fs::symlinkat(target, &dir, &temporary)?;
            let renamed =
                rustix::fs::utimensat(&dir, &temporary, &times(node), AtFlags::SYMLINK_NOFOLLOW)
                    .and_then(|()| rustix::fs::renameat(&dir, &temporary, &dir, &name));
            return Ok(renamed
                .inspect_err(|_| _ = rustix::fs::unlinkat(&dir, &temporary, AtFlags::empty()))?);
        }
        // Private and writable until it is sealed.
        match rustix::fs::mkdirat(&dir, &name, Mode::RWXU) {
            Err(Errno::EXIST) => {
                let existing = open_dir(&dir, &name)?;
                let mode = Mode::from_raw_mode(rustix::fs::fstat(&existing)?.st_mode);
                if !mode.contains(Mode::RWXU) {
                    _ = rustix::fs::fchmod(existing, mode | Mode::RWXU);
                }
                Ok(())
            }
            made => Ok(made?),
        }
    }

    pub(super) fn seal(&mut self, node: Node) -> io::Result<()> {
        let (dir, name) = self.dirs.locate(&node.path)?;
        self.touch(&dir);
        self.wait(node, Waiting::Seal(dir, name));
        Ok(())
    }

    pub(super) fn remove(&mut self, path: &str) -> io::Result<()> {
        let (dir, name) = self.dirs.locate(path)?;
        self.touch(&dir);
        let Ok(inside) = open_dir(&dir, &name) else {
            return Ok(rustix::fs::unlinkat(&dir, &name, AtFlags::empty())?);
        };
        self.dirs.forget();
        for leftover in names(&inside)?.iter().filter(|name| is_partial(name.as_bytes())) {
            rustix::fs::unlinkat(&inside, leftover, AtFlags::empty())?;
        }
        Ok(rustix::fs::unlinkat(&dir, &name, AtFlags::REMOVEDIR)?)
    }

    pub(super) fn finish(&mut self) -> Reply {
        self.current = None;
        self.found.clear();
        self.commit();
        Reply::Committed { failures: std::mem::take(&mut self.failures) }
    }

    fn touch(&mut self, dir: &Dir) {
        if self.batch.len() + self.changed.len() >= self.room {
            self.commit();
        }
        if !self.changed.iter().rev().take(FEW).any(|known| Arc::ptr_eq(known, dir)) {
            self.changed.push(dir.clone());
        }
    }

    fn wait(&mut self, node: Node, what: Waiting) {
        self.batch.push((node, what));
        if self.batch_bytes >= BATCH_BYTES {
            self.commit();
        }
    }

    fn commit(&mut self) {
        let (batch, changed) = (std::mem::take(&mut self.batch), std::mem::take(&mut self.changed));
        self.batch_bytes = 0;
        let wholesale = cfg!(target_os = "linux") && batch.len() + changed.len() > FEW;
        let has_data = batch.iter().any(|(_, waiting)| matches!(waiting, Waiting::Rename(_)));
        // If that fails, each file's own sync says whose fault it is.
        let synced = wholesale && (!has_data || sync_file_systems(&changed).is_ok());
        let patience = Instant::now() + RIVAL_WAIT;
        for (node, waiting) in batch {
            let done = match waiting {
                Waiting::Rename(part) if synced => self.land(part, patience),
                Waiting::Rename(part) => sync(&part.file).and_then(|()| self.land(part, patience)),
                Waiting::Seal(dir, name) => open_at(dir, &name, OFlags::RDONLY).and_then(|it| {
                    restore_metadata(&it, &node)?;
                    if wholesale { Ok(()) } else { sync(it) }
                }),
            };
            self.note(&node.path, done);
        }
        let done =
            if wholesale { sync_file_systems(&changed) } else { changed.iter().try_for_each(sync) };
        self.note("", done);
    }

    fn land(&self, mut part: Part, patience: Instant) -> io::Result<()> {
        while Instant::now() < patience && part.has_rival() {
            std::thread::sleep(RIVAL_POLL);
        }
        // A dead link can be noticed long after its user has tried again, with newer files.
        if self.is_abandoned && part.is_superseded(self.began) {
            return Ok(());
        }
        if !self.is_abandoned && part.has_rival() {
            part.oust_rival();
        }
        part.rename()
    }

    fn note(&mut self, path: &str, outcome: io::Result<()>) {
        if let Err(error) = outcome
            && self.failures.len() < MAX_FAILURES
        {
            self.failures.push(Failure { path: path.into(), message: os_reason(&error) });
        }
    }
}

/// A copy that breaks off keeps what it has achieved.
impl Drop for Sink {
    fn drop(&mut self) {
        let unfinished = self.current.take().map(|(_, part, _)| part);
        unfinished.into_iter().chain(self.found.drain().map(|(_, part)| part)).for_each(Part::keep);
        self.is_abandoned = true;
        self.commit();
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

fn times(node: &Node) -> Timestamps {
    let last_modification =
        Timespec { tv_sec: node.mtime, tv_nsec: node.mtime_nanos.min(999_999_999).into() };
    Timestamps {
        last_access: Timespec { tv_sec: 0, tv_nsec: rustix::fs::UTIME_OMIT },
        last_modification,
    }
}

fn set_metadata(fd: impl AsFd, node: &Node) -> io::Result<()> {
    rustix::fs::futimens(&fd, &times(node))?;
    Ok(rustix::fs::fchmod(fd, Mode::from_raw_mode(node.mode as _))?)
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

//! Writing a tree. One [`Batch`] goes to disk, on a thread of its own, while the next is written.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::FileExt;
use std::thread::JoinHandle;
use std::time::{Duration, SystemTime};

use rustix::fs::{AtFlags, Mode, OFlags, Timespec, Timestamps};
use rustix::io::Errno;
use sandwire_fs_proto::{Failure, Node, NodeKind, Reply, name};

use super::batch::{Batch, Standing, Waiting};
use super::dirs::{Dir, Dirs, names, open_dir};
use super::part::{Part, unique_name};
use super::{MAX_PIECE_BYTES, is_partial};
use crate::error::invalid;

/// A batch goes at the first size if the disk is free, and at the second in any case.
const BATCH_FILES: std::ops::Range<usize> = 512..4096;
const BATCH_BYTES: u64 = 256 << 20;

/// The disk is set to work on a large file in steps of this size, so little is left for the commit.
#[cfg(target_os = "linux")]
const WRITE_BACK_BYTES: u64 = 8 << 20;

const MAX_FAILURES: usize = 1000;

/// Files are dated by a clock that lags by up to this.
const CLOCK_TICK: Duration = Duration::from_millis(10);

pub(super) struct Sink {
    dirs: Dirs,
    /// The file that is being written, and how far.
    current: Option<(String, Part, u64)>,
    /// Those that have been hashed for a resume.
    found: HashMap<String, Part>,
    batch: Batch,
    committing: Option<JoinHandle<Vec<Failure>>>,
    /// The most files of a batch, which stay open.
    room: usize,
    began: SystemTime,
    failures: Vec<Failure>,
}

impl Sink {
    pub(super) fn new(dirs: Dirs) -> Self {
        let descriptors = rustix::process::getrlimit(rustix::process::Resource::Nofile)
            .current
            .unwrap_or(u64::MAX);
        Self {
            dirs,
            current: None,
            found: HashMap::new(),
            batch: Batch::default(),
            committing: None,
            room: BATCH_FILES.end.min((descriptors / 4) as usize),
            began: SystemTime::now() - CLOCK_TICK,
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
        self.batch.add(node, Waiting::Rename(part));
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
        self.batch.add(node, Waiting::Seal(dir, name));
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
        self.commit(Standing::Live);
        Reply::Committed { failures: std::mem::take(&mut self.failures) }
    }

    fn touch(&mut self, dir: &Dir) {
        let is_free = self.committing.as_ref().is_none_or(JoinHandle::is_finished);
        let enough = if is_free { BATCH_FILES.start.min(self.room) } else { self.room };
        if self.batch.len() >= enough || self.batch.bytes >= BATCH_BYTES {
            self.join();
            let batch = std::mem::take(&mut self.batch);
            self.committing = Some(std::thread::spawn(|| batch.commit(Standing::Live)));
        }
        self.batch.touch(dir);
    }

    fn join(&mut self) {
        if let Some(committing) = self.committing.take() {
            self.note(committing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
    }

    fn commit(&mut self, standing: Standing) {
        self.join();
        let failures = std::mem::take(&mut self.batch).commit(standing);
        self.note(failures);
    }

    fn note(&mut self, failures: Vec<Failure>) {
        self.failures.extend(failures);
        self.failures.truncate(MAX_FAILURES);
    }
}

/// A copy that breaks off keeps what it has achieved.
impl Drop for Sink {
    fn drop(&mut self) {
        let unfinished = self.current.take().map(|(_, part, _)| part);
        unfinished.into_iter().chain(self.found.drain().map(|(_, part)| part)).for_each(Part::keep);
        self.commit(Standing::Abandoned(self.began));
    }
}

fn times(node: &Node) -> Timestamps {
    let last_modification =
        Timespec { tv_sec: node.mtime, tv_nsec: node.mtime_nanos.min(999_999_999).into() };
    Timestamps {
        last_access: Timespec { tv_sec: 0, tv_nsec: rustix::fs::UTIME_OMIT },
        last_modification,
    }
}

pub(super) fn set_metadata(fd: impl AsFd, node: &Node) -> io::Result<()> {
    rustix::fs::futimens(&fd, &times(node))?;
    Ok(rustix::fs::fchmod(fd, Mode::from_raw_mode(node.mode as _))?)
}

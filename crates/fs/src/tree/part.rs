//! A file under its temporary name.
//!
//! That name follows from the real one, so the next attempt finds what a broken copy left. A lock
//! keeps two copies of one file apart.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::time::Duration;

use rustix::fs::{AtFlags, FileType, OFlags};

use super::dirs::{Dir, names, open_at};
use super::metadata::{changed_at, file_clock};

/// A smaller file is not worth resuming.
const RESUMABLE_BYTES: u64 = 1 << 20;

/// The disk is set to work on a large file in steps of this size, so little is left for the commit.
#[cfg(target_os = "linux")]
const WRITE_BACK_BYTES: u64 = 8 << 20;

/// This much of a large file's start and of its end stays in the page cache. The pages between are
/// given back once they are on disk. Reusing them takes a third of the CPU time of fresh ones in a
/// virtual machine, and keeps its host from having to back them all.
#[cfg(target_os = "linux")]
const CACHED_BYTES: u64 = 32 << 20;

/// After this long, nobody is expected back for a partial file.
pub(super) const STALE_AFTER: Duration = Duration::from_secs(24 * 60 * 60);

const PREFIX: &str = ".sandwire-";
const SUFFIX: &str = ".part";
const HASH_DIGITS: usize = 32;

pub(crate) fn partial_name(name: &[u8]) -> String {
    format!("{PREFIX}{}{SUFFIX}", &blake3::hash(name).to_hex()[..HASH_DIGITS])
}

pub(crate) fn is_partial(name: &[u8]) -> bool {
    let hash =
        name.strip_prefix(PREFIX.as_bytes()).and_then(|rest| rest.strip_suffix(SUFFIX.as_bytes()));
    hash.is_some_and(|hash| hash.len() == HASH_DIGITS && hash.iter().all(u8::is_ascii_hexdigit))
}

/// A temporary name that nobody else will think of.
pub(crate) fn unique_name() -> io::Result<OsString> {
    Ok(partial_name(&getrandom::u64()?.to_le_bytes()).into())
}

/// Removes the partial files of `dir` that no copy holds, and that have been left alone for `age`.
pub(super) fn sweep(dir: &Dir, age: Duration) -> io::Result<()> {
    for name in names(dir)?.into_iter().filter(|name| is_partial(name.as_bytes())) {
        let Ok(stat) = rustix::fs::statat(dir, &name, AtFlags::SYMLINK_NOFOLLOW) else { continue };
        let idle = file_clock().saturating_sub(changed_at(&stat));
        let is_file = FileType::from_raw_mode(stat.st_mode) == FileType::RegularFile;
        if is_file && stat.st_nlink == 1 && idle >= age {
            drop(Part::find_named(dir.clone(), name.into(), OsString::new()));
        } else if idle >= STALE_AFTER {
            // A link has no lock, and has its temporary name only for a moment.
            _ = rustix::fs::unlinkat(dir, &name, AtFlags::empty());
        }
    }
    Ok(())
}

/// Removes all partial files of a directory that is about to go.
pub(super) fn remove_all(dir: &Dir) -> io::Result<()> {
    for name in names(dir)?.into_iter().filter(|name| is_partial(name.as_bytes())) {
        rustix::fs::unlinkat(dir, name, AtFlags::empty())?;
    }
    Ok(())
}

/// Removed when dropped, unless it has its real name or is kept.
pub(super) struct Part {
    pub(super) file: File,
    pub(super) dir: Dir,
    temporary: Option<OsString>,
    name: OsString,
    /// Whether a later attempt would find it.
    findable: bool,
}

impl Part {
    /// An empty one.
    pub(super) fn create(dir: Dir, name: OsString) -> io::Result<Self> {
        let create = |temporary: OsString, findable| {
            let file = File::from(open_at(
                &dir,
                &temporary,
                OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL,
            )?);
            // Another copy has taken it for an old one. A file system without locks is no obstacle.
            if matches!(file.try_lock(), Err(std::fs::TryLockError::WouldBlock)) {
                return Err(io::ErrorKind::AlreadyExists.into());
            }
            Ok::<_, io::Error>(Self {
                file,
                dir: dir.clone(),
                temporary: Some(temporary),
                name: name.clone(),
                findable,
            })
        };
        let usual = || create(partial_name(name.as_bytes()).into(), true);
        match usual() {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                drop(Self::find(dir.clone(), name.clone()));
                usual().or_else(|_| create(unique_name()?, false))
            }
            created => created,
        }
    }

    /// What an earlier attempt of this user's has left, unless somebody still writes it.
    pub(super) fn find(dir: Dir, name: OsString) -> Option<Self> {
        Self::find_named(dir, partial_name(name.as_bytes()).into(), name)
    }

    fn find_named(dir: Dir, temporary: OsString, name: OsString) -> Option<Self> {
        let open = |access| open_at(&dir, &temporary, access);
        // One that was whole may be read-only already.
        let file = File::from(open(OFlags::RDWR).or_else(|_| open(OFlags::RDONLY)).ok()?);
        file.try_lock().ok()?;
        let found = file.metadata().ok()?;
        let named = rustix::fs::statat(&dir, &temporary, AtFlags::SYMLINK_NOFOLLOW).ok()?;
        let is_ours = found.is_file()
            && found.nlink() == 1
            && found.uid() == rustix::process::geteuid().as_raw();
        (is_ours && found.ino() == named.st_ino).then(|| Self {
            file,
            dir,
            temporary: Some(temporary),
            name,
            findable: true,
        })
    }

    /// Opens the partial file for `name` and removes it, although its writer may still hold it.
    pub(super) fn take_away(dir: &Dir, name: &OsStr) -> Option<File> {
        let temporary = OsString::from(partial_name(name.as_bytes()));
        let file = open_at(dir, &temporary, OFlags::RDONLY).ok()?;
        rustix::fs::unlinkat(dir, &temporary, AtFlags::empty()).ok()?;
        Some(file.into())
    }

    pub(super) fn is_writable(&self) -> bool {
        rustix::fs::fcntl_getfl(&self.file).is_ok_and(|flags| flags.contains(OFlags::RDWR))
    }

    pub(super) fn write(&self, offset: u64, data: &[u8]) -> io::Result<()> {
        self.file.write_all_at(data, offset)?;
        #[cfg(target_os = "linux")]
        if (offset + data.len() as u64) / WRITE_BACK_BYTES > offset / WRITE_BACK_BYTES {
            // This advice starts the write-back of dirty pages, and evicts clean ones.
            let advise = |from| {
                let len = WRITE_BACK_BYTES.try_into().ok();
                _ = rustix::fs::fadvise(&self.file, from, len, rustix::fs::Advice::DontNeed);
            };
            let step = offset / WRITE_BACK_BYTES * WRITE_BACK_BYTES;
            advise(step);
            if step >= 2 * CACHED_BYTES {
                advise(step - CACHED_BYTES);
            }
        }
        Ok(())
    }

    /// Whether an earlier copy of the same file is still under way.
    pub(super) fn has_rival(&self) -> bool {
        let rival =
            || open_at(&self.dir, OsStr::new(&partial_name(self.name.as_bytes())), OFlags::RDONLY);
        !self.findable
            && rival().is_ok_and(|rival| {
                matches!(
                    File::from(rival).try_lock_shared(),
                    Err(std::fs::TryLockError::WouldBlock)
                )
            })
    }

    /// Takes that copy's file away, so that it cannot land after this one.
    pub(super) fn oust_rival(&self) {
        _ = rustix::fs::unlinkat(&self.dir, partial_name(self.name.as_bytes()), AtFlags::empty());
    }

    /// Its temporary name, unless it was ousted: the name may then be another copy's.
    fn temporary(&self) -> Option<&OsStr> {
        let is_linked = |_: &&OsStr| self.file.metadata().is_ok_and(|file| file.nlink() > 0);
        self.temporary.as_deref().filter(is_linked)
    }

    /// Whether the file that it would replace has changed since `time` on the file clock.
    pub(super) fn is_superseded(&self, time: Duration) -> bool {
        let found = rustix::fs::statat(&self.dir, &self.name, AtFlags::SYMLINK_NOFOLLOW);
        found.is_ok_and(|found| changed_at(&found) >= time)
    }

    pub(super) fn rename(&mut self) -> io::Result<()> {
        let temporary =
            self.temporary().ok_or_else(|| io::Error::other("a later copy has overtaken it"))?;
        rustix::fs::renameat(&self.dir, temporary, &self.dir, &self.name)?;
        self.temporary = None;
        Ok(())
    }

    /// Leaves it for the next attempt, if that is worth it.
    pub(super) fn keep(mut self) {
        if self.findable && self.file.metadata().is_ok_and(|file| file.len() >= RESUMABLE_BYTES) {
            self.temporary = None;
        }
    }
}

impl Drop for Part {
    fn drop(&mut self) {
        if let Some(temporary) = self.temporary() {
            _ = rustix::fs::unlinkat(&self.dir, temporary, AtFlags::empty());
        }
    }
}

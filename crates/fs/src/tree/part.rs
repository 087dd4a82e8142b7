//! A file under its temporary name.
//!
//! That name follows from the real one, so the next attempt finds what a broken copy left. A lock
//! keeps two copies of one file apart.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rustix::fs::{AtFlags, OFlags};

use super::dirs::{Dir, open_at};

/// A smaller file is not worth resuming.
pub(crate) const RESUMABLE_BYTES: u64 = 1 << 20;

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
pub(super) fn unique_name() -> io::Result<OsString> {
    Ok(partial_name(&getrandom::u64()?.to_le_bytes()).into())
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
        let temporary = OsString::from(partial_name(name.as_bytes()));
        let open = |access| open_at(&dir, &temporary, access);
        // One that was whole may be read-only already.
        let file = File::from(open(OFlags::RDWR).or_else(|_| open(OFlags::RDONLY)).ok()?);
        file.try_lock().ok()?;
        let (found, named) = (
            file.metadata().ok()?,
            rustix::fs::statat(&dir, &temporary, AtFlags::SYMLINK_NOFOLLOW).ok()?,
        );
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

    /// Whether the file that it would replace has changed since `time`.
    pub(super) fn is_superseded(&self, time: SystemTime) -> bool {
        let found = rustix::fs::statat(&self.dir, &self.name, AtFlags::SYMLINK_NOFOLLOW);
        found.is_ok_and(|found| {
            UNIX_EPOCH + Duration::new(found.st_ctime.max(0) as _, found.st_ctime_nsec as _) >= time
        })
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

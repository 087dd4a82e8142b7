//! A file's new content, which takes the file's name in one step.

use std::fs::{File, Metadata, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::fs::{Access, AtFlags, CWD, OFlags, XattrFlags};
use rustix::io::Errno;
use sandwire_fs_proto::Version;
use tempfile::NamedTempFile;

use super::paths::{Paths, Place};
use crate::error::invalid;
use crate::tree::{Namespace, unique_name, version_of};

pub(super) const NOT_REGULAR: &str = "not a regular file";

/// Servers hold a directory's lock for one `stat` and one `rename`, so a longer holder is another
/// program.
const LOCK_PATIENCE: Duration = Duration::from_secs(2);
const LOCK_INTERVAL: Duration = Duration::from_micros(200);

/// The most that Linux allows for a list of attribute names, and for one value.
const MAX_ATTRIBUTE_BYTES: usize = 64 << 10;

/// The name that a write replaces: a link's target, and else the path itself.
pub(super) struct Target(Place);

impl Target {
    pub(super) fn of(paths: &Paths, path: &str) -> io::Result<Self> {
        let mut path = paths.expand(path)?;
        // As a shell does, it makes the file that a broken link names. Version 3 fails there.
        while paths.extended
            && paths.resolved(&path).is_err_and(|error| error.kind() == ErrorKind::NotFound)
            && let Ok(link) = paths.entry(&path)?.read_link()
        {
            path = path.with_file_name(link);
        }
        paths.entry(&paths.written(&path)?).map(Self)
    }

    pub(super) fn directory(&self) -> &Path {
        self.0.parent().unwrap_or(&self.0)
    }

    /// `None` if there is no such file. Anything but a regular file is an error.
    pub(super) fn describe(&self) -> io::Result<Option<Metadata>> {
        match self.0.symlink_metadata() {
            Ok(found) if found.is_file() => Ok(Some(found)),
            Ok(found) if found.is_dir() => Err(Errno::ISDIR.into()),
            Ok(_) => Err(invalid(NOT_REGULAR)),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub(super) fn open(&self) -> io::Result<Original> {
        self.describe()?.ok_or(Errno::NOENT)?;
        let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK;
        let file = File::options().read(true).custom_flags(flags.bits() as i32).open(&*self.0)?;
        Ok(Original { version: version_of(&rustix::fs::fstat(&file)?), file })
    }

    pub(super) fn check_writable(&self) -> io::Result<()> {
        match rustix::fs::accessat(CWD, &*self.0, Access::WRITE_OK, AtFlags::EACCESS) {
            Err(Errno::NOENT) => Ok(()),
            Err(Errno::ACCESS) => Err(denied("it is not writable")),
            checked => Ok(checked?),
        }
    }

    fn version(&self) -> Option<Version> {
        rustix::fs::lstat(&*self.0).ok().map(|stat| version_of(&stat))
    }
}

/// A file as it was when it was opened. While it is open, no other file can get its inode number.
pub(super) struct Original {
    pub(super) file: File,
    version: Version,
}

/// Whether a draft has taken its target's name.
#[derive(PartialEq)]
pub(super) enum Outcome {
    Replaced,
    TargetChanged,
}

/// It is removed if it is dropped before it has the target's name.
pub(super) struct Draft(NamedTempFile);

impl Draft {
    pub(super) fn begin(target: &Target) -> io::Result<Self> {
        // Nobody else may read a private file's new content before it has that file's mode.
        let mode = target.describe()?.map_or(0o666, |old| old.mode() & 0o600);
        let create =
            |path: &Path| File::options().write(true).create_new(true).mode(mode).open(path);
        // Named and locked as a copy's partial file is, so that it is swept only if this server dies.
        let name = unique_name()?;
        let mut builder = tempfile::Builder::new();
        let file = match builder.prefix(&name).rand_bytes(0).make_in(target.directory(), create) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                return Err(denied("its directory is not writable"));
            }
            made => made?,
        };
        _ = file.as_file().try_lock();
        Ok(Self(file))
    }

    pub(super) fn write(&mut self, data: &[u8]) -> io::Result<()> {
        self.0.as_file_mut().write_all(data)
    }

    /// Takes the target's mode and attributes, and its owner and group as far as this user may.
    /// Returns whether those are all the same now.
    pub(super) fn inherit(&self, target: &Target) -> io::Result<bool> {
        let Some(old) = target.describe()? else { return Ok(true) };
        let file = self.0.as_file();
        let chown = |uid| std::os::unix::fs::fchown(file, uid, Some(old.gid()));
        _ = chown(Some(old.uid())).or_else(|_| chown(None));
        copy_attributes(&target.0, file);
        file.set_permissions(old.permissions())?;
        let new = file.metadata()?;
        Ok((new.uid(), new.gid()) == (old.uid(), old.gid()))
    }

    pub(super) fn replace(self, target: &Target) -> io::Result<()> {
        self.0.as_file().sync_all()?;
        // This write depends on nothing, so it goes on without the lock if it must.
        let _lock = lock_directory(target.directory());
        self.0.persist(&*target.0)?;
        Ok(())
    }

    pub(super) fn create(self, target: &Target) -> io::Result<()> {
        self.0.as_file().sync_all()?;
        self.0.persist_noclobber(&*target.0)?;
        Ok(())
    }

    /// Of two servers that try this with one original, only the first succeeds.
    pub(super) fn replace_unchanged(
        self,
        target: &Target,
        original: &Original,
    ) -> io::Result<Outcome> {
        self.0.as_file().sync_all()?;
        let _lock = lock_directory(target.directory())?;
        if target.version().as_ref() != Some(&original.version) {
            return Ok(Outcome::TargetChanged);
        }
        self.0.persist(&*target.0)?;
        Ok(Outcome::Replaced)
    }
}

fn denied(reason: &str) -> io::Error {
    io::Error::new(ErrorKind::PermissionDenied, format!("permission denied, because {reason}"))
}

/// An access control list is among them. One that this user may not set is left out.
fn copy_attributes(from: &Path, to: &File) {
    // The directory's default list would give more people access than the old file did.
    _ = rustix::fs::fremovexattr(to, "system.posix_acl_access");
    let mut names = vec![0; MAX_ATTRIBUTE_BYTES];
    let names_len = rustix::fs::llistxattr(from, &mut names[..]).unwrap_or(0);
    for name in names[..names_len].split(|&byte| byte == 0).filter(|name| !name.is_empty()) {
        let mut value = vec![0; MAX_ATTRIBUTE_BYTES];
        // The kernel, too, takes a file's capabilities away when its content changes.
        if name != b"security.capability"
            && let Ok(len) = rustix::fs::lgetxattr(from, name, &mut value[..])
        {
            _ = rustix::fs::fsetxattr(to, name, &value[..len], XattrFlags::empty());
        }
    }
}

/// The lock is on the directory, since programs hold locks on their own files for a long time.
fn lock_directory(path: &Path) -> io::Result<File> {
    let directory = File::open(path)?;
    let began = Instant::now();
    loop {
        match directory.try_lock() {
            Ok(()) => return Ok(directory),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) if began.elapsed() > LOCK_PATIENCE => {
                return Err(io::Error::other("another program holds a lock on its directory"));
            }
            Err(TryLockError::WouldBlock) => std::thread::sleep(LOCK_INTERVAL),
        }
    }
}

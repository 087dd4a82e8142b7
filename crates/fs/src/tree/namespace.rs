//! How paths outside a tree are found. A server may be confined to a root, and a client is not.

use std::ffi::OsString;
use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::OFlags;

use crate::git::{FileKind, Files};
use crate::path::from_wire;

pub(crate) trait Namespace: Send + Sync {
    fn home(&self) -> Option<PathBuf>;

    /// The absolute path for one from the wire.
    fn expand(&self, path: &str) -> io::Result<PathBuf>;

    /// `path` with every link resolved.
    fn resolved(&self, path: &Path) -> io::Result<PathBuf>;

    /// Describes `path` itself, which may be a link.
    fn describe(&self, path: &Path) -> io::Result<Metadata>;

    /// Opens for reading what `path` leads to.
    fn open(&self, path: &Path) -> io::Result<File>;

    /// What a write to `path` replaces: a link's target, and else the name itself.
    fn written(&self, path: &Path) -> io::Result<PathBuf> {
        if self.describe(path).is_ok_and(|found| found.is_symlink()) {
            self.resolved(path)
        } else {
            Ok(path.into())
        }
    }
}

/// All of this machine, with relative paths from the working directory.
pub(crate) struct Host;

impl Namespace for Host {
    fn home(&self) -> Option<PathBuf> {
        std::env::home_dir()
    }

    fn expand(&self, path: &str) -> io::Result<PathBuf> {
        Ok(std::path::absolute(from_wire(path)?)?.components().collect())
    }

    fn resolved(&self, path: &Path) -> io::Result<PathBuf> {
        path.canonicalize()
    }

    fn describe(&self, path: &Path) -> io::Result<Metadata> {
        path.symlink_metadata()
    }

    fn open(&self, path: &Path) -> io::Result<File> {
        // A pipe must not block it.
        let flags = OFlags::NONBLOCK | OFlags::NOCTTY;
        File::options().read(true).custom_flags(flags.bits() as i32).open(path)
    }
}

impl Files for Arc<dyn Namespace> {
    fn kind(&self, path: &Path) -> io::Result<Option<FileKind>> {
        let kind = |found: Metadata| match found.file_type() {
            kind if kind.is_file() => FileKind::File,
            kind if kind.is_dir() => FileKind::Dir,
            kind if kind.is_symlink() => FileKind::Link,
            _ => FileKind::Other,
        };
        Ok(self.describe(path).ok().map(kind))
    }

    fn read(&self, path: &Path, limit: usize) -> io::Result<Option<Vec<u8>>> {
        // Opening a device can have effects.
        let found = self.resolved(path).and_then(|path| self.describe(&path));
        if !found.is_ok_and(|found| found.is_file()) {
            return Ok(None);
        }
        let file = self.open(path)?;
        let too_long = || io::Error::from(io::ErrorKind::FileTooLarge);
        let size = file.metadata()?.len();
        if size > limit as u64 {
            return Err(too_long());
        }
        let mut bytes = Vec::with_capacity(size as usize);
        file.take(limit as u64 + 1).read_to_end(&mut bytes)?;
        if bytes.len() > limit { Err(too_long()) } else { Ok(Some(bytes)) }
    }

    fn variable(&self, name: &str) -> Option<OsString> {
        if name == "HOME" { self.home().map(OsString::from) } else { std::env::var_os(name) }
    }
}

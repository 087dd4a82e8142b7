//! From a path on the wire to one that the system may be given.
//!
//! Under a root, the kernel resolves each path (`openat2` with `RESOLVE_BENEATH`), and the result is
//! used through its descriptor in `/proc`. So no later rename or link can lead it outside.

use std::ffi::OsString;
use std::fs::{File, Metadata};
use std::io;
use std::ops::Deref;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::{Mode, OFlags, ResolveFlags};
use rustix::io::Errno;
use sandwire_fs_proto::name;

use crate::error::invalid;
use crate::tree::{Host, Namespace};

#[derive(Debug)]
pub(super) struct Root {
    dir: OwnedFd,
    path: PathBuf,
}

impl Root {
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        let path = path.canonicalize()?;
        let root = Self {
            dir: rustix::fs::open(
                &path,
                OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC,
                Mode::empty(),
            )?,
            path,
        };
        // Fails now if the kernel or /proc cannot do it.
        root.resolve(&root.path)?.metadata()?;
        Ok(root)
    }

    fn resolve(&self, path: &Path) -> io::Result<Place> {
        let outside =
            || io::Error::new(io::ErrorKind::PermissionDenied, "it is outside the server's root");
        let relative = Path::new(".").join(path.strip_prefix(&self.path).map_err(|_| outside())?);
        let rules = ResolveFlags::BENEATH | ResolveFlags::NO_MAGICLINKS;
        loop {
            match rustix::fs::openat2(
                &self.dir,
                &relative,
                OFlags::PATH | OFlags::CLOEXEC,
                Mode::empty(),
                rules,
            ) {
                // A rename elsewhere has made the kernel unsure.
                Err(Errno::AGAIN) => {}
                Err(Errno::XDEV) => return Err(outside()),
                opened => return Ok(Place::of(opened?)),
            }
        }
    }
}

/// A path that is good while this lives.
pub(super) struct Place {
    path: PathBuf,
    _held: Option<OwnedFd>,
}

impl Place {
    pub(super) fn of(fd: OwnedFd) -> Self {
        Self { path: format!("/proc/self/fd/{}", fd.as_raw_fd()).into(), _held: Some(fd) }
    }
}

impl Deref for Place {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.path
    }
}

#[derive(Clone)]
pub(super) struct Paths {
    home: PathBuf,
    root: Option<Arc<Root>>,
    /// Whether the client has asked for the extension, and with it for exact names.
    pub(super) extended: bool,
}

impl Paths {
    pub(super) fn new(root: Option<Arc<Root>>) -> Self {
        let users = || {
            std::env::var_os("HOME").filter(|home| !home.is_empty()).unwrap_or("/".into()).into()
        };
        Self {
            home: root.as_ref().map_or_else(users, |root| root.path.clone()),
            root,
            extended: false,
        }
    }

    pub(super) fn home(&self) -> &Path {
        &self.home
    }

    /// The directory to which the server is confined.
    pub(super) fn root(&self) -> Option<&OwnedFd> {
        self.root.as_ref().map(|root| &root.dir)
    }

    pub(super) fn show(&self, name: impl AsRef<std::ffi::OsStr>) -> String {
        if self.extended {
            name::escape(name.as_ref().as_bytes())
        } else {
            name.as_ref().to_string_lossy().into()
        }
    }

    /// What `path` leads to.
    pub(super) fn target(&self, path: &Path) -> io::Result<Place> {
        self.root
            .as_ref()
            .map_or_else(|| Ok(Place { path: path.into(), _held: None }), |root| root.resolve(path))
    }

    /// `path` itself, which may be a link or missing. Only calls that follow no link may use it.
    pub(super) fn entry(&self, path: &Path) -> io::Result<Place> {
        let (parent, name) = match (&self.root, path.parent(), path.file_name()) {
            (None, ..) => return self.target(path),
            (Some(root), Some(parent), Some(name)) if path != root.path => (parent, name),
            _ => (path, ".".as_ref()),
        };
        let parent = self.target(parent)?;
        Ok(Place { path: parent.join(name), ..parent })
    }
}

impl Namespace for Paths {
    fn home(&self) -> Option<PathBuf> {
        Some(self.home.clone())
    }

    /// The absolute path, without `.` or needless slashes.
    fn expand(&self, text: &str) -> io::Result<PathBuf> {
        let text = text
            .strip_prefix("~/")
            .map_or(if text == "~" { "" } else { text }, |rest| rest.trim_start_matches('/'));
        let bytes = name::unescape(text).filter(|_| self.extended || !text.contains('\0'));
        let path = OsString::from_vec(bytes.ok_or_else(|| invalid("the path holds a NUL"))?);
        Ok(self.home.join(path).components().collect())
    }

    fn resolved(&self, path: &Path) -> io::Result<PathBuf> {
        self.target(path)?.canonicalize()
    }

    fn describe(&self, path: &Path) -> io::Result<Metadata> {
        self.entry(path)?.symlink_metadata()
    }

    fn open(&self, path: &Path) -> io::Result<File> {
        Host.open(&self.target(path)?)
    }
}

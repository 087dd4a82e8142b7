//! Looks at a tree that may be changing meanwhile.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use rustix::io::Errno;

/// The entries of `dir` that are within reach, and whether each is a directory.
pub(super) fn list(dir: &Path) -> io::Result<Vec<(PathBuf, bool)>> {
    let entries = match dir.read_dir() {
        Ok(entries) => entries,
        Err(error) if is_out_of_reach(&error) => return Ok(Vec::new()),
        Err(error) => return Err(error),
    };
    let mut listing = Vec::new();
    for entry in entries {
        match entry.and_then(|entry| Ok((entry.path(), entry.file_type()?))) {
            Ok((path, file_type)) => listing.push((path, file_type.is_dir())),
            Err(error) if is_out_of_reach(&error) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(listing)
}

pub(super) fn is_real_dir(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir())
}

pub(super) fn is_gone(error: &io::Error) -> bool {
    // A parent may have been replaced by a file, or by a link to itself.
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
        || Errno::from_io_error(error) == Some(Errno::LOOP)
}

/// Such a path can be passed over, because an event follows when it comes within reach.
pub(super) fn is_out_of_reach(error: &io::Error) -> bool {
    is_gone(error) || error.kind() == ErrorKind::PermissionDenied
}

//! What has to be known about the machine that holds a tree.

use std::ffi::OsString;
use std::io;
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FileKind {
    File,
    Dir,
    Link,
    Other,
}

/// A machine's files. Calls block, and each may cost a round trip. Paths are absolute.
pub(crate) trait Files: Send {
    /// Does not follow a link in the last part. `None` if absent or out of reach.
    fn kind(&self, path: &Path) -> io::Result<Option<FileKind>>;

    /// A regular file's bytes, following links. `None` if absent, not regular or out of reach.
    /// An error of the kind `FileTooLarge` if longer than `limit`.
    fn read(&self, path: &Path, limit: usize) -> io::Result<Option<Vec<u8>>>;

    /// An environment variable on that machine.
    fn variable(&self, name: &str) -> Option<OsString>;
}

/// Where rules may come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reach {
    /// Wherever git would look.
    Everywhere,
    /// Only from below the root: no parents, no user's configuration, nothing through a link.
    InsideTree,
}

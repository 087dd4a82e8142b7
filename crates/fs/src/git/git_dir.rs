//! Finds where a working tree's repository keeps its files. See gitrepository-layout(5).

use std::io;
use std::path::{Path, PathBuf};

use super::reader::{MAX_TEXT_BYTES, Reader};
use super::{FileKind, in_file};

/// A `HEAD` without a branch has at least a SHA-1 hash.
const MIN_HASH_DIGITS: usize = 40;

pub(super) struct GitDir {
    /// It has the index.
    pub(super) path: PathBuf,
    /// It has the configuration and `info/exclude`, which linked worktrees share.
    pub(super) common: PathBuf,
    pub(super) branch: Option<Vec<u8>>,
}

/// What a directory has under the name `.git`.
pub(super) enum DotGit {
    Repository(GitDir),
    /// Nothing, or nothing that leads to a repository within reach.
    NoRepository,
    /// A file that does not name a directory.
    Malformed,
}

impl DotGit {
    pub(super) fn inspect(reader: &mut Reader, dir: &Path) -> io::Result<Self> {
        let dot_git = dir.join(".git");
        let file = match reader.kind(&dot_git)? {
            None | Some(FileKind::Other) => return Ok(Self::NoRepository),
            Some(FileKind::Dir) => None,
            Some(FileKind::File | FileKind::Link) => reader.consult(&dot_git, MAX_TEXT_BYTES)?,
        };
        let Some(file) = file else { return Self::open(reader, dot_git) };
        let Some(target) = without_line_end(&file.bytes).strip_prefix(b"gitdir: ") else {
            return Ok(Self::Malformed);
        };
        let path = reader.join(dir, target).map_err(|error| in_file(&dot_git, error))?;
        Self::open(reader, path)
    }

    fn open(reader: &mut Reader, path: PathBuf) -> io::Result<Self> {
        let head_path = path.join("HEAD");
        let head = reader.read(&head_path, MAX_TEXT_BYTES)?;
        let Some(head) = head.filter(|head| is_valid_head(&head.bytes)) else {
            // It may be a repository that is still being made.
            reader.add_rule_file(&head_path)?;
            return Ok(Self::NoRepository);
        };
        let reference = head.bytes.strip_prefix(b"ref:").map(<[u8]>::trim_ascii);
        let branch = reference.and_then(|name| name.strip_prefix(b"refs/heads/"));

        let pointer = path.join("commondir");
        let common = match reader.consult(&pointer, MAX_TEXT_BYTES)? {
            Some(file) => reader
                .join(&path, without_line_end(&file.bytes))
                .map_err(|error| in_file(&pointer, error))?,
            None => path.clone(),
        };
        Ok(Self::Repository(GitDir { path, common, branch: branch.map(<[u8]>::to_vec) }))
    }
}

fn is_valid_head(head: &[u8]) -> bool {
    match head.strip_prefix(b"ref:") {
        Some(reference) => reference.trim_ascii().starts_with(b"refs/"),
        None => head.iter().take_while(|byte| byte.is_ascii_hexdigit()).count() >= MIN_HASH_DIGITS,
    }
}

fn without_line_end(mut text: &[u8]) -> &[u8] {
    while let [rest @ .., b'\r' | b'\n'] = text {
        text = rest;
    }
    text
}

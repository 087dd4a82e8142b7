//! Writes of any size, which may depend on what the file is.

use std::io::{self, ErrorKind};

use rustix::io::Errno;
use sandwire_fs_proto::{Conditions, ContentHash, Reply};

use super::draft::{Draft, Outcome, Target};
use super::modify::{make_dirs, sync_if_extended};
use super::paths::Paths;
use crate::tree::Namespace;

pub(super) struct Upload {
    /// Before `target`, whose descriptor its path may need while it is dropped.
    draft: Draft,
    target: Target,
    conditions: Conditions,
    hasher: blake3::Hasher,
}

impl Upload {
    pub(super) fn begin(
        paths: &Paths,
        path: &str,
        parents: bool,
        conditions: Conditions,
    ) -> io::Result<Self> {
        if path.ends_with('/') || path.ends_with("/.") {
            return Err(io::Error::new(ErrorKind::IsADirectory, "the path names a directory"));
        }
        // A file that has a hash has its directories.
        if parents
            && conditions.if_hash.is_none()
            && let Some(parent) = paths.expand(path)?.parent()
            && let Err(error) = paths.target(parent).and_then(|found| found.metadata())
            && error.kind() == ErrorKind::NotFound
        {
            make_dirs(paths, parent, true)?;
        }
        let target = Target::of(paths, path)?;
        if conditions.create_new && target.describe()?.is_some() {
            return Err(Errno::EXIST.into());
        }
        if conditions.require_writable {
            target.check_writable()?;
        }
        let draft = Draft::begin(&target)?;
        Ok(Self { draft, target, conditions, hasher: blake3::Hasher::new() })
    }

    pub(super) fn extend(&mut self, data: &[u8]) -> io::Result<()> {
        self.hasher.update(data);
        self.draft.write(data)
    }

    pub(super) fn save(self, paths: &Paths) -> io::Result<Reply> {
        let Self { target, draft, conditions, hasher } = self;
        draft.inherit(&target)?;
        match conditions.if_hash {
            Some(expected) => {
                if replace_if_hash(draft, &target, expected)? == Outcome::TargetChanged {
                    return Ok(Reply::Stale { hash: current_hash(&target)? });
                }
            }
            None if conditions.create_new => draft.create(&target)?,
            None => draft.replace(&target)?,
        }
        sync_if_extended(paths, target.directory())?;
        Ok(Reply::Saved { hash: ContentHash(hasher.finalize().into()), replaced: Vec::new() })
    }
}

fn replace_if_hash(draft: Draft, target: &Target, expected: ContentHash) -> io::Result<Outcome> {
    match target.open() {
        Ok(original) if hash(&original.file)? == expected => {
            draft.replace_unchanged(target, &original)
        }
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
        _ => Ok(Outcome::TargetChanged),
    }
}

fn current_hash(target: &Target) -> io::Result<Option<ContentHash>> {
    match target.open() {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        opened => hash(&opened?.file).map(Some),
    }
}

fn hash(reader: impl io::Read) -> io::Result<ContentHash> {
    Ok(ContentHash(blake3::Hasher::new().update_reader(reader)?.finalize().into()))
}

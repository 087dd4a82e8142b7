//! Remembering which files are equal at both ends, so that the next copy need not read them.
//!
//! The cache is a set of [receipts](crate::tree::receipt). One matches only while neither file has
//! changed, so a cache that is stale, damaged or gone costs time and nothing else.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use sandwire_fs_proto::{Flag, Node};

use crate::tree::receipt;

const HEADER: &[u8; 8] = b"swcopy1\n";

/// Of one cache; 16 MiB.
const MAX_RECEIPTS: usize = 2 << 20;

/// A cache that no copy has used for this long is removed.
const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 60 * 60);

#[derive(Default)]
pub(super) struct Cache {
    file: Option<PathBuf>,
    /// Sorted.
    known: Vec<u64>,
    /// Those that have been found to hold in this pass.
    confirmed: Mutex<Vec<u64>>,
    is_saved: bool,
}

impl Cache {
    /// `key` names the two trees.
    pub(super) fn load(key: &[&str]) -> Self {
        let name = blake3::hash(key.join("\0\0").as_bytes()).to_hex();
        let file = directory().map(|dir| dir.join(&name[..32]));
        let bytes = file.as_ref().and_then(|file| fs::read(file).ok()).unwrap_or_default();
        let (receipts, _) = bytes.strip_prefix(HEADER).unwrap_or_default().as_chunks();
        let known = receipts.iter().map(|bytes| u64::from_be_bytes(*bytes)).collect();
        Self { file, known, confirmed: Mutex::default(), is_saved: true }
    }

    /// Whether these two are known to be equal.
    pub(super) fn vouches_for(&self, new: &Node, old: &Node) -> bool {
        let receipt = receipt(&new.path, new.stamp, old.stamp);
        let is_known = self.known.binary_search(&receipt).is_ok();
        if is_known {
            self.add([receipt]);
        }
        is_known
    }

    /// These two have just been found equal.
    pub(super) fn note_equal(&self, new: &Node, old: &Node) {
        if !new.has(Flag::Unsettled) && !old.has(Flag::Unsettled) {
            self.add([receipt(&new.path, new.stamp, old.stamp)]);
        }
    }

    pub(super) fn add(&self, receipts: impl IntoIterator<Item = u64>) {
        let mut confirmed = self.confirmed();
        let room = MAX_RECEIPTS - confirmed.len();
        confirmed.extend(receipts.into_iter().take(room));
    }

    fn confirmed(&self) -> MutexGuard<'_, Vec<u64>> {
        self.confirmed.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// After a pass over the whole tree: what it has not confirmed is out of date.
    pub(super) fn replace_with_confirmed(&mut self) {
        let mut confirmed = std::mem::take(&mut *self.confirmed());
        confirmed.sort_unstable();
        self.is_saved &= confirmed == self.known;
        self.known = confirmed;
    }

    /// After a pass over some of the tree.
    pub(super) fn keep_confirmed(&mut self) {
        let mut confirmed = std::mem::take(&mut *self.confirmed());
        confirmed.retain(|receipt| self.known.binary_search(receipt).is_err());
        confirmed.truncate(MAX_RECEIPTS.saturating_sub(self.known.len()));
        if !confirmed.is_empty() {
            self.is_saved = false;
            self.known.append(&mut confirmed);
            self.known.sort();
        }
    }

    /// A cache that cannot be written is no failure of the copy.
    pub(super) fn save(&mut self) {
        if let Some(file) = self.file.as_ref().filter(|_| !self.is_saved) {
            self.is_saved = write(file, &self.known).is_ok();
        }
    }
}

fn directory() -> Option<PathBuf> {
    let set = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|it| it.is_absolute());
    Some(set.or_else(|| Some(std::env::home_dir()?.join(".cache")))?.join("sandwire/copies"))
}

fn write(file: &Path, receipts: &[u64]) -> io::Result<()> {
    let dir = file.parent().unwrap_or(file);
    if !file.exists() {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
        remove_unused(dir)?;
    }
    let mut bytes = HEADER.to_vec();
    bytes.extend(receipts.iter().flat_map(|receipt| receipt.to_be_bytes()));
    let mut new = tempfile::NamedTempFile::new_in(dir)?;
    new.write_all(&bytes)?;
    // ext4 would write the file out at once if it replaced another.
    _ = fs::remove_file(file);
    new.persist(file)?;
    Ok(())
}

fn remove_unused(dir: &Path) -> io::Result<()> {
    for entry in fs::read_dir(dir)?.flatten() {
        let Ok(found) = entry.metadata() else { continue };
        let last_used = found.accessed()?.max(found.modified()?);
        if last_used.elapsed().is_ok_and(|unused| unused > KEPT_FOR) {
            _ = fs::remove_file(entry.path());
        }
    }
    Ok(())
}

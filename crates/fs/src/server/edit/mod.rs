//! Replacing exact text in a file.

mod text;

use std::io::{self, ErrorKind, Read};

use sandwire_fs_proto::{ContentHash, Edit, Occurrences, Reply};

use self::text::Refusal;
use super::draft::{Draft, Original, Outcome, Target};
use super::modify::sync_if_extended;
use super::paths::Paths;
use crate::client::hash_of;
use crate::error::invalid;

/// A file is edited in memory, before and after.
const MAX_FILE_BYTES: usize = 128 << 20;

/// Each edit is a pass over the file.
const MAX_EDITS: usize = 1000;

/// An attempt is lost only when another writer has won, so this allows as many at once.
const ATTEMPTS: usize = 200;

pub(super) fn edit(
    paths: &Paths,
    path: &str,
    if_hash: Option<ContentHash>,
    edits: &[Edit],
) -> io::Result<Reply> {
    if edits.is_empty() || edits.len() > MAX_EDITS {
        return Err(invalid(&format!("it takes from 1 to {MAX_EDITS} edits at once")));
    }
    if edits.iter().any(|edit| edit.old.is_empty()) {
        return Err(invalid("the text to replace is empty"));
    }
    let target = Target::of(paths, path)?;
    for _ in 0..ATTEMPTS {
        let original = target.open()?;
        target.check_writable()?;
        let content = read(&original)?;
        if let Some(expected) = if_hash
            && let hash = hash_of(&content)
            && hash != expected
        {
            return Ok(Reply::Stale { hash: Some(hash) });
        }
        let (content, replaced) = match apply_all(content, edits) {
            Ok(edited) => edited,
            Err((_, Refusal::TooLarge)) => return Err(too_large()),
            Err((index, Refusal::Mismatch { found, similar_line })) => {
                return Ok(Reply::Mismatch { index, found, similar_line });
            }
        };
        if save(&target, &original, &content)? == Outcome::Replaced {
            sync_if_extended(paths, target.directory())?;
            return Ok(Reply::Saved { hash: hash_of(&content), replaced });
        }
    }
    Err(io::Error::other("another program keeps changing it"))
}

fn read(original: &Original) -> io::Result<Vec<u8>> {
    let size = original.file.metadata()?.len();
    if size > MAX_FILE_BYTES as u64 {
        return Err(too_large());
    }
    let mut content = Vec::with_capacity(size as usize);
    (&original.file).take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut content)?;
    if content.len() > MAX_FILE_BYTES { Err(too_large()) } else { Ok(content) }
}

/// A refusal comes with the index of its edit.
fn apply_all(
    mut content: Vec<u8>,
    edits: &[Edit],
) -> Result<(Vec<u8>, Vec<Occurrences>), (u32, Refusal)> {
    let mut replaced = Vec::new();
    for (index, edit) in (0..).zip(edits) {
        let (edited, found) =
            text::apply(&content, edit, MAX_FILE_BYTES).map_err(|refusal| (index, refusal))?;
        content = edited;
        replaced.push(found);
    }
    Ok((content, replaced))
}

fn save(target: &Target, original: &Original, content: &[u8]) -> io::Result<Outcome> {
    let mut draft = Draft::begin(target)?;
    draft.write(content)?;
    if !draft.inherit(target)? {
        let message =
            "an edit would change its owner or group; edit it as its owner, or write it whole";
        return Err(io::Error::new(ErrorKind::PermissionDenied, message));
    }
    draft.replace_unchanged(target, original)
}

fn too_large() -> io::Error {
    let message = format!("an edited file may have up to {} MiB", MAX_FILE_BYTES >> 20);
    io::Error::new(ErrorKind::FileTooLarge, message)
}

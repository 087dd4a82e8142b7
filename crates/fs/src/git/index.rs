//! Reads the paths in an index of version 2, 3 or 4. See gitformat-index(5).
//!
//! Like git, this checks an index's structure but not its checksum.

use std::io;
use std::path::Path;

use super::bitmap::Bitmap;
use super::config::Config;
use super::cursor::{Cursor, cut_short, damaged};
use super::reader::Reader;
use super::tracked::{Tracked, TrackedBuilder};
use super::{in_file, invalid};

/// An entry's times, device, inode, mode, owner and size.
const STAT_BYTES: usize = 40;
const FLAG_EXTENDED: u16 = 0x4000;
/// The bits of the flags that give the path's length. All are set for any longer path.
const LENGTH_MASK: u16 = 0x0fff;

/// Of one path. Linux opens none of more than 4 KiB.
const MAX_PATH_BYTES: usize = 64 << 10;
/// Of all paths together. It bounds the time for version 4, where a few bytes repeat a path.
const MAX_TOTAL_PATH_BYTES: usize = 256 << 20;

/// Where a split index has the rest of its entries.
struct SharedIndex {
    file_name: String,
    deleted: Bitmap,
}

pub(super) fn load(reader: &mut Reader, git_dir: &Path, config: &Config) -> io::Result<Tracked> {
    let hash_bytes = config.object_format.hash_bytes();
    let mut tracked = TrackedBuilder::new(config.case, &reader.budget);

    let path = git_dir.join("index");
    let shared = match reader.consult(&path, usize::MAX)? {
        Some(index) => parse(&index.bytes, hash_bytes, &Bitmap::default(), &mut tracked)
            .map_err(|error| in_file(&path, error))?,
        None => None,
    };

    if let Some(shared) = shared {
        // It is named after its contents, so it cannot change unless the index does.
        let path = git_dir.join(shared.file_name);
        let Some(index) = reader.read(&path, usize::MAX)? else {
            return Err(in_file(&path, damaged("this part of it is missing")));
        };
        parse(&index.bytes, hash_bytes, &shared.deleted, &mut tracked)
            .map_err(|error| in_file(&path, error))?;
    }
    Ok(tracked.finish())
}

fn parse(
    bytes: &[u8],
    hash_bytes: usize,
    deleted: &Bitmap,
    tracked: &mut TrackedBuilder,
) -> io::Result<Option<SharedIndex>> {
    let checksum_start = bytes.len().checked_sub(hash_bytes).ok_or_else(cut_short)?;
    let mut cursor = Cursor { rest: &bytes[..checksum_start] };
    if cursor.take(4)? != b"DIRC" {
        return Err(damaged("its signature is wrong"));
    }
    let version = cursor.u32()?;
    if !(2..=4).contains(&version) {
        return Err(invalid(format!("index version {version} is not supported")));
    }

    let entry_count = cursor.u32()? as usize;
    let mut path = Vec::new();
    let mut total_path_bytes = 0;
    for position in 0..entry_count {
        read_entry(&mut cursor, version, hash_bytes, &mut path)?;
        total_path_bytes += path.len();
        if total_path_bytes > MAX_TOTAL_PATH_BYTES {
            let mebibytes = MAX_TOTAL_PATH_BYTES >> 20;
            return Err(invalid(format!("the index has more than {mebibytes} MiB of paths")));
        }
        // An entry without a path updates one of the shared index, whose path stays.
        if !path.is_empty() && !deleted.contains(position) {
            tracked.add(&path)?;
        }
    }
    read_extensions(cursor, hash_bytes)
}

/// Replaces `path`, which is that of the entry before, with that of the next entry.
fn read_entry(
    cursor: &mut Cursor,
    version: u32,
    hash_bytes: usize,
    path: &mut Vec<u8>,
) -> io::Result<()> {
    let rest_before = cursor.rest.len();
    cursor.take(STAT_BYTES + hash_bytes)?;
    let flags = cursor.u16()?;
    if flags & FLAG_EXTENDED != 0 {
        let _extended_flags = cursor.u16()?;
    }

    let removed = if version == 4 { cursor.varint()? } else { path.len() };
    let Some(kept) = path.len().checked_sub(removed) else {
        return Err(damaged("a path does not fit the one before it"));
    };
    let suffix = cursor.c_string()?;
    if kept + suffix.len() > MAX_PATH_BYTES {
        return Err(invalid(format!("the index has a path of more than {MAX_PATH_BYTES} bytes")));
    }
    path.truncate(kept);
    path.extend_from_slice(suffix);
    if path.len().min(LENGTH_MASK.into()) != usize::from(flags & LENGTH_MASK) {
        return Err(damaged("a path's length is wrong"));
    }

    if version < 4 {
        let length = rest_before - cursor.rest.len();
        let _padding = cursor.take(length.next_multiple_of(8) - length)?;
    }
    Ok(())
}

fn read_extensions(mut cursor: Cursor, hash_bytes: usize) -> io::Result<Option<SharedIndex>> {
    let mut shared = None;
    while !cursor.rest.is_empty() {
        let signature = cursor.array()?;
        let length = cursor.u32()? as usize;
        let data = Cursor { rest: cursor.take(length)? };
        match &signature {
            b"link" if shared.is_some() => return Err(damaged("it is split twice")),
            b"link" => shared = read_link(data, hash_bytes)?,
            // It only announces entries for whole directories, whose paths end in a slash.
            b"sdir" => {}
            // A capital marks an extension as optional.
            [b'A'..=b'Z', ..] => {}
            _ => {
                let name = signature.escape_ascii();
                return Err(invalid(format!("the index extension \"{name}\" is not supported")));
            }
        }
    }
    Ok(shared)
}

fn read_link(mut data: Cursor, hash_bytes: usize) -> io::Result<Option<SharedIndex>> {
    let hash = data.take(hash_bytes)?;
    if hash.iter().all(|&byte| byte == 0) {
        return Ok(None);
    }
    let hex: String = hash.iter().map(|byte| format!("{byte:02x}")).collect();
    let deleted = if data.rest.is_empty() { Bitmap::default() } else { Bitmap::parse(&mut data)? };
    Ok(Some(SharedIndex { file_name: format!("sharedindex.{hex}"), deleted }))
}

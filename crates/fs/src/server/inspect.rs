//! The requests that only look.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use rustix::fs::{AtFlags, FileType, OFlags, Stat};
use sandwire_fs_proto::{Entry, Kind, MAX_LIST_ENTRIES, MAX_READ_BYTES, Reply};

use super::draft::NOT_REGULAR;
use super::paths::Paths;
use crate::error::invalid;
use crate::tree::{Namespace, version_of};

pub(super) fn stat(paths: &Paths, path: &str) -> io::Result<Reply> {
    let path = paths.expand(path)?;
    let mut entry = describe(paths, &path, rustix::fs::lstat(&*paths.entry(&path)?)?)?;
    entry.name = paths.show(path.file_name().unwrap_or(path.as_os_str()));
    Ok(Reply::Stat { entry })
}

/// `own` describes `path` without following it.
#[allow(clippy::unnecessary_cast, reason = "the fields' types differ between systems")]
fn describe(paths: &Paths, path: &Path, own: Stat) -> io::Result<Entry> {
    let symlink = FileType::from_raw_mode(own.st_mode) == FileType::Symlink;
    let mut stat = own;
    let mut link_target = String::new();
    if symlink {
        link_target = paths.show(paths.entry(path)?.read_link()?);
        stat = paths
            .target(path)
            .ok()
            .and_then(|target| rustix::fs::stat(&*target).ok())
            .unwrap_or(own);
    }
    let kind = match FileType::from_raw_mode(stat.st_mode) {
        FileType::RegularFile => Kind::File,
        FileType::Directory => Kind::Dir,
        _ => Kind::Other,
    };
    let mtime_ms = (stat.st_mtime as i64)
        .saturating_mul(1000)
        .saturating_add(stat.st_mtime_nsec as i64 / 1_000_000)
        .max(0);
    Ok(Entry {
        name: String::new(),
        kind,
        size: stat.st_size as u64,
        mtime_ms,
        mode: stat.st_mode & 0o7777,
        symlink,
        link_target,
    })
}

/// The sorted names of the directory that was listed last, so that its next page need not read it.
pub(super) struct Listing {
    /// Its device, its inode and its time of change; `None` if that might not show the next change.
    version: Option<(u64, u64, i64, i64)>,
    names: Vec<OsString>,
}

pub(super) fn list(
    paths: &Paths,
    last: &mut Option<Listing>,
    path: &str,
    offset: u32,
    limit: u32,
) -> io::Result<Reply> {
    let path = paths.expand(path)?;
    let place = paths.target(&path)?;
    let dir =
        File::options().read(true).custom_flags(OFlags::DIRECTORY.bits() as i32).open(&*place)?;
    let now = dir.metadata()?;
    let version = Some((now.dev(), now.ino(), now.ctime(), now.ctime_nsec()));
    // A first page always reads, since the directories of /proc change without a trace.
    let listing = match last.take().filter(|last| offset > 0 && last.version == version) {
        Some(listing) => listing,
        None => {
            let version = version.filter(|_| has_settled(&now));
            let mut names = fs::read_dir(&*place)?
                .map(|entry| Ok(entry?.file_name()))
                .collect::<io::Result<Vec<_>>>()?;
            names.sort_unstable();
            Listing { version, names }
        }
    };
    let mut entries = Vec::new();
    for name in
        listing.names.iter().skip(offset as usize).take(limit.min(MAX_LIST_ENTRIES) as usize)
    {
        match rustix::fs::statat(&dir, name, AtFlags::SYMLINK_NOFOLLOW) {
            Err(rustix::io::Errno::ACCESS) => return Err(rustix::io::Errno::ACCESS.into()),
            stat => {
                let entry = stat.ok().and_then(|stat| describe(paths, &path.join(name), stat).ok());
                entries.extend(entry.map(|entry| Entry { name: paths.show(name), ..entry }));
            }
        }
    }
    let total = listing.names.len().try_into().unwrap_or(u32::MAX);
    *last = (offset.saturating_add(limit) < total).then_some(listing);
    Ok(Reply::List { total, entries })
}

/// Whether the clock that dates the directory has moved on since its last change.
fn has_settled(dir: &fs::Metadata) -> bool {
    let tick =
        if dir.ctime_nsec() == 0 { Duration::from_secs(2) } else { Duration::from_millis(20) };
    let changed = Duration::new(dir.ctime().max(0) as u64, dir.ctime_nsec() as u32);
    dir.len() > 0 && SystemTime::UNIX_EPOCH.elapsed().is_ok_and(|now| now > changed + tick)
}

/// Opens the regular file that `path` leads to.
pub(super) fn open_file(paths: &Paths, path: &str) -> io::Result<File> {
    let file = paths.open(&paths.expand(path)?)?;
    match file.metadata()? {
        found if found.is_file() => Ok(file),
        found if found.is_dir() => Err(rustix::io::Errno::ISDIR.into()),
        _ => Err(invalid(NOT_REGULAR)),
    }
}

pub(super) fn read(paths: &Paths, path: &str, offset: u64, len: u32) -> io::Result<Reply> {
    let mut file = open_file(paths, path)?;
    let found = file.metadata()?;
    match file.seek(SeekFrom::Start(offset)) {
        // The offset is past the largest file that there can be. Version 3 calls that an error.
        Err(_) if paths.extended && offset > found.len() => {
            return Ok(Reply::Read { eof: true, data: Bytes::new() });
        }
        sought => sought?,
    };
    // One byte more shows the end, whatever size the file claims.
    let len = len.min(MAX_READ_BYTES) as usize;
    let mut data = Vec::with_capacity(
        (found.len().saturating_sub(offset) as usize).clamp(len.min(4096), len) + 1,
    );
    while data.len() <= len {
        data.reserve(1);
        if rustix::io::read(&file, rustix::buffer::spare_capacity(&mut data))? == 0 {
            break;
        }
    }
    let eof = data.len() <= len;
    data.truncate(len);
    Ok(Reply::Read { eof, data: data.into() })
}

pub(super) fn realpath(paths: &Paths, path: &str) -> io::Result<Reply> {
    Ok(Reply::Path { path: paths.show(paths.resolved(&paths.expand(path)?)?) })
}

pub(super) fn version(paths: &Paths, path: &str) -> io::Result<Reply> {
    let stat = rustix::fs::stat(&*paths.target(&paths.expand(path)?)?)?;
    Ok(Reply::Version { version: version_of(&stat) })
}

//! Reading a tree's files.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;

use bytes::Bytes;
use rustix::buffer::spare_capacity;
use rustix::fs::OFlags;
use sandwire_fs_proto::{Node, NodeKind, Version};

use super::MAX_PIECE_BYTES;
use super::chunks::{self, FileMap, MapRequest};
use super::dirs::{Dirs, open_at};
use super::metadata::{describe, file_clock, stamp, version_of};
use crate::error::{changed, invalid};

/// Enough to tell text from what is compressed already.
const SAMPLE_BYTES: usize = 8 << 10;

/// For a piece whose chunks are checked by their hashes instead.
pub(crate) const ANY_STAMP: u64 = 0;

/// A part of a file's map, and how the file stood around the reading.
pub(crate) struct Mapped {
    /// Before.
    pub(crate) file: Node,
    /// After.
    pub(crate) version: Version,
    pub(crate) map: FileMap,
}

/// Which bytes of a file to read.
#[derive(Debug, Clone)]
pub(crate) struct Piece {
    pub(crate) path: String,
    /// The read fails unless the file still has it.
    pub(crate) stamp: u64,
    pub(crate) offset: u64,
    pub(crate) len: u32,
    /// Whether to compress them, if that pays.
    pub(crate) compress: bool,
}

pub(crate) struct Source {
    dirs: Dirs,
    /// The file that was read last.
    current: Option<(String, File)>,
}

impl Source {
    pub(super) fn new(dirs: Dirs) -> Self {
        Self { dirs, current: None }
    }

    fn open(&mut self, path: &str) -> io::Result<File> {
        let (dir, name) = self.dirs.locate(path)?;
        Ok(open_at(dir, &name, OFlags::RDONLY)?.into())
    }

    /// For a file that a scan has seen, so that its absence is a change.
    fn open_scanned(&mut self, path: &str) -> io::Result<File> {
        self.open(path).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => changed(),
            _ => error,
        })
    }

    pub(crate) fn fetch(&mut self, piece: Piece) -> io::Result<Bytes> {
        if piece.len > MAX_PIECE_BYTES {
            return Err(invalid("the piece is too large"));
        }
        let file = match self.current.take() {
            Some((path, file)) if path == piece.path => file,
            _ => self.open_scanned(&piece.path)?,
        };
        let len = piece.len as usize;
        // One byte more shows a file that is longer than it says, as those of /proc are.
        let mut data = Vec::with_capacity(len + 1);
        loop {
            let offset = piece.offset.saturating_add(data.len() as u64);
            if rustix::io::pread(&file, spare_capacity(&mut data), offset)? == 0
                || data.len() >= len
            {
                break;
            }
        }
        // After the read, so that a write during it shows too.
        let stat = rustix::fs::fstat(&file)?;
        let is_last = piece.offset.saturating_add(len as u64) >= stat.st_size as u64;
        let is_as_scanned = stamp(&stat) == piece.stamp && !(is_last && data.len() > len);
        if data.len() < len || !(is_as_scanned || piece.stamp == ANY_STAMP) {
            return Err(changed());
        }
        if !is_last {
            self.current = Some((piece.path, file));
        }
        data.truncate(len);
        if piece.compress
            && let Some(compressed) = compressed(&data)
        {
            return Ok(compressed.into());
        }
        Ok(data.into())
    }

    /// The file's user and group.
    pub(crate) fn owner(&mut self, path: &str) -> io::Result<(u32, u32)> {
        let stat = rustix::fs::fstat(self.open(path)?)?;
        Ok((stat.st_uid, stat.st_gid))
    }

    /// Hashes up to `len` first bytes, and says how many there were.
    pub(crate) fn hash(&mut self, path: &str, len: u64) -> io::Result<(u64, Bytes)> {
        let file = self.open(path)?;
        if !file.metadata()?.is_file() {
            return Err(invalid("not a regular file"));
        }
        let mut hasher = blake3::Hasher::new();
        hasher.update_reader(file.take(len))?;
        Ok((hasher.count(), Bytes::copy_from_slice(hasher.finalize().as_bytes())))
    }

    pub(crate) fn map(&mut self, path: String, request: MapRequest) -> io::Result<Mapped> {
        // Its pieces must come from this file, and not from one that had its name.
        self.current = None;
        let opened = self.open_scanned(&path)?;
        let now = file_clock();
        let file = describe(path, &rustix::fs::fstat(&opened)?, now);
        if file.kind != NodeKind::File {
            return Err(changed());
        }
        let map = match chunks::map(&opened, request.size.unwrap_or(file.size), request) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Err(changed()),
            map => map?,
        };
        let goes_on = opened.read_at(&mut [0], file.size)? > 0;
        let version = version_of(&rustix::fs::fstat(&opened)?);
        // The files of /proc are longer than they say.
        if goes_on && version.size == file.size {
            return Err(changed());
        }
        Ok(Mapped { file, version, map })
    }
}

/// `None` unless it saves a tenth.
pub(crate) fn compressed(data: &[u8]) -> Option<Vec<u8>> {
    let compress = |data: &[u8]| {
        Some(lz4_flex::block::compress(data)).filter(|short| short.len() < data.len() / 10 * 9)
    };
    if data.len() > 4 * SAMPLE_BYTES {
        compress(&data[data.len() / 2..][..SAMPLE_BYTES])?;
    }
    compress(data)
}

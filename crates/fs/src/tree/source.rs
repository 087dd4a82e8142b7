//! Reading a tree's files.

use std::fs::File;
use std::io::{self, Read};

use bytes::Bytes;
use rustix::buffer::spare_capacity;
use rustix::fs::OFlags;

use super::chunks::{self, FileMap, MapRequest};
use super::dirs::{Dirs, open_at};
use super::{MAX_PIECE_BYTES, stamp};
use crate::error::{changed, invalid};

/// Enough to tell text from what is compressed already.
const SAMPLE_BYTES: usize = 8 << 10;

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

    pub(crate) fn fetch(&mut self, piece: Piece) -> io::Result<Bytes> {
        if piece.len > MAX_PIECE_BYTES {
            return Err(invalid("the piece is too large"));
        }
        let file = match self.current.take() {
            Some((path, file)) if path == piece.path => file,
            _ => self.open(&piece.path)?,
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
        if stamp(&stat) != piece.stamp || data.len() < len || (is_last && data.len() > len) {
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

    pub(crate) fn map(
        &mut self,
        path: &str,
        expected: u64,
        request: MapRequest,
    ) -> io::Result<FileMap> {
        let file = self.open(path)?;
        let found = file.metadata()?;
        if !found.is_file() {
            return Err(changed());
        }
        let map = chunks::map(&file, found.len(), request);
        if stamp(&rustix::fs::fstat(&file)?) == expected { map } else { Err(changed()) }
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

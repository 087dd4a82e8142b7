//! Reading a tree's files.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;

use bytes::{Bytes, BytesMut};
use rustix::fs::OFlags;
use sandwire_fs_proto::Reply;

use super::MAX_PIECE_BYTES;
use super::dirs::{Dirs, open_at};
use crate::error::invalid;

/// Enough to tell text from what is compressed already.
const SAMPLE_BYTES: usize = 8 << 10;

pub(super) struct Source {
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

    pub(super) fn fetch(
        &mut self,
        path: &str,
        stamp: u64,
        offset: u64,
        len: u32,
        pack: bool,
    ) -> io::Result<Reply> {
        if len > MAX_PIECE_BYTES {
            return Err(invalid("the piece is too large"));
        }
        let (path, file) = match self.current.take() {
            Some(current) if current.0 == path => current,
            _ => (path.into(), self.open(path)?),
        };
        // One byte more shows a file that is longer than it says, as those of /proc are.
        let (len, mut data) = (len as usize, BytesMut::zeroed(len as usize + 1));
        let mut filled = file.read_at(&mut data, offset)?;
        while filled < len
            && let more @ 1.. = file.read_at(&mut data[filled..], offset + filled as u64)?
        {
            filled += more;
        }
        // After the read, so that a write during it shows too.
        let stat = rustix::fs::fstat(&file)?;
        let is_last = offset.saturating_add(len as u64) >= stat.st_size as u64;
        if super::walk::stamp(&stat) != stamp || filled < len || (is_last && filled > len) {
            return Err(io::Error::other("it changed while it was being copied"));
        }
        self.current = (!is_last).then_some((path, file));
        data.truncate(len);
        Ok(Reply::Data { data: pack.then(|| packed(&data)).flatten().unwrap_or(data.freeze()) })
    }

    pub(super) fn hash(&mut self, path: &str, len: u64) -> io::Result<Reply> {
        digest(&self.open(path)?, len)
    }
}

/// `None` unless it saves a tenth.
fn packed(data: &[u8]) -> Option<Bytes> {
    let pack = |data: &[u8]| {
        Some(lz4_flex::block::compress(data)).filter(|packed| packed.len() < data.len() / 10 * 9)
    };
    if data.len() > 4 * SAMPLE_BYTES {
        pack(&data[data.len() / 2..][..SAMPLE_BYTES])?;
    }
    pack(data).map(Bytes::from)
}

/// Hashes up to `len` bytes of a file that has just been opened.
pub(super) fn digest(file: &File, len: u64) -> io::Result<Reply> {
    if !file.metadata()?.is_file() {
        return Err(invalid("not a regular file"));
    }
    let mut hasher = blake3::Hasher::new();
    hasher.update_reader(file.take(len))?;
    Ok(Reply::Digest { len: hasher.count(), hash: hasher.finalize().as_bytes().to_vec().into() })
}

//! A large file that is put together from what is here already, and from pieces that are sent.
//!
//! Each chunk is checked against the source's hash as it is written, wherever it comes from.

use std::collections::{HashMap, VecDeque};
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use rustix::fs::OFlags;
use sandwire_fs_proto::{Basis, Span};

use super::MAX_PIECE_BYTES;
use super::chunks::{self, MapRequest};
use super::dirs::{Dir, open_at};
use super::part::Part;
use crate::error::{changed, invalid};

/// After two misses in a row the old file is searched this far ahead, and twice as far for each
/// further one. So a small edit costs a short search, and a far move costs a few chunks.
const FIRST_SEARCH_BYTES: u64 = 1 << 20;

/// After this many misses in a row, only the search can find a chunk.
const GUESSES: u32 = 4;

/// Of the old file's chunks whose places are remembered. In a large file they span 12 GiB.
const MAX_INDEXED: usize = 100_000;

pub(super) struct Assembly {
    pub(super) part: Part,
    /// How much of `part` an earlier attempt has written.
    resumed_bytes: u64,
    /// The partial file of an attempt whose server has not yet let go of it.
    taken_over: Option<File>,
    old: Option<OldFile>,
    /// Where the last span ended.
    described: u64,
    /// The chunks that must still be sent, in order.
    missing: VecDeque<Span>,
    buffer: Vec<u8>,
}

impl Assembly {
    pub(super) fn begin(dir: Dir, name: OsString, basis: Basis) -> io::Result<Self> {
        let mut old = None;
        let mut resumed = None;
        let mut taken_over = None;
        if basis != Basis::None {
            old = OldFile::open(&dir, &name);
            resumed = Part::find(dir.clone(), name.clone()).filter(Part::is_writable);
        }
        if basis == Basis::TakeOver && resumed.is_none() {
            taken_over = Part::take_away(&dir, &name);
        }
        let resumed_bytes = match &resumed {
            Some(part) => part.file.metadata()?.len(),
            None => 0,
        };
        Ok(Self {
            part: resumed.map_or_else(|| Part::create(dir, name), Ok)?,
            resumed_bytes,
            taken_over,
            old,
            described: 0,
            missing: VecDeque::new(),
            buffer: Vec::new(),
        })
    }

    /// Writes the chunks that are here, and returns the indexes of the others.
    pub(super) fn fill(&mut self, chunk_bytes: u32, spans: Vec<Span>) -> io::Result<Vec<u32>> {
        let mut indexes = Vec::new();
        for (index, span) in (0..).zip(spans) {
            if span.offset < self.described || span.len > MAX_PIECE_BYTES {
                return Err(invalid("a chunk is out of place"));
            }
            self.keep_hole_until(span.offset)?;
            self.described = span.offset.saturating_add(span.len.into());
            if !self.fill_one(chunk_bytes, &span)? {
                indexes.push(index);
                self.missing.push_back(span);
            }
        }
        Ok(indexes)
    }

    fn fill_one(&mut self, chunk_bytes: u32, span: &Span) -> io::Result<bool> {
        let buffer = &mut self.buffer;
        if span.offset < self.resumed_bytes && holds(&self.part.file, span.offset, span, buffer) {
            return Ok(true);
        }
        let is_found =
            self.taken_over.as_ref().is_some_and(|it| holds(it, span.offset, span, buffer))
                || self.old.as_mut().is_some_and(|old| old.find(chunk_bytes, span, buffer));
        if is_found {
            self.part.write(span.offset, buffer)?;
        }
        Ok(is_found)
    }

    /// An earlier attempt may have had data where there is a hole now.
    fn keep_hole_until(&mut self, end: u64) -> io::Result<()> {
        let hole = self.described..end.min(self.resumed_bytes);
        if chunks::extent(&self.part.file, hole)?.is_some() {
            self.part.file.set_len(self.described)?;
            self.resumed_bytes = self.described;
        }
        Ok(())
    }

    /// After [`fill`](Self::fill), `data` must be the next missing chunks.
    pub(super) fn store(&mut self, offset: u64, data: &[u8]) -> io::Result<()> {
        let mut checked = 0;
        while checked < data.len()
            && let Some(span) = self.missing.pop_front()
        {
            let chunk = data[checked..].get(..span.len as usize);
            if span.offset != offset + checked as u64 || chunk.map(chunks::hash) != Some(span.hash)
            {
                return Err(changed());
            }
            checked += span.len as usize;
        }
        self.part.write(offset, data)
    }

    pub(super) fn finish(mut self, size: u64) -> io::Result<Part> {
        if !self.missing.is_empty() {
            return Err(invalid("a piece of it is missing"));
        }
        self.keep_hole_until(size)?;
        self.part.file.set_len(size)?;
        Ok(self.part)
    }
}

/// The file that is being replaced.
struct OldFile {
    file: File,
    size: u64,
    /// Where its chunks are, by hash, as far as it has been read.
    offsets: HashMap<u128, u64>,
    /// Where that reading goes on.
    searched: u64,
    /// Where the last match ended, in this file and in the new one.
    match_end: u64,
    new_match_end: u64,
    misses: u32,
}

impl OldFile {
    fn open(dir: &Dir, name: &OsString) -> Option<Self> {
        let file = File::from(open_at(dir, name, OFlags::RDONLY).ok()?);
        let size = file.metadata().ok().filter(|found| found.is_file())?.len();
        let offsets = HashMap::new();
        Some(Self { file, size, offsets, searched: 0, match_end: 0, new_match_end: 0, misses: 0 })
    }

    /// Reads the chunk into `buffer`, if this file has it.
    fn find(&mut self, chunk_bytes: u32, span: &Span, buffer: &mut Vec<u8>) -> bool {
        // Mostly it lies as far behind the last match as it does in the new file.
        let guess = self.match_end.saturating_add(span.offset - self.new_match_end);
        let offset = if self.misses < GUESSES && holds(&self.file, guess, span, buffer) {
            Some(guess)
        } else {
            let found = self.search(chunk_bytes, span.hash);
            found.filter(|&offset| holds(&self.file, offset, span, buffer))
        };
        let Some(offset) = offset else {
            self.misses += 1;
            return false;
        };
        self.remember(span.hash, offset);
        self.match_end = offset + u64::from(span.len);
        self.new_match_end = span.offset.saturating_add(span.len.into());
        self.misses = 0;
        true
    }

    fn search(&mut self, chunk_bytes: u32, hash: u128) -> Option<u64> {
        // The first miss is mostly the edit itself.
        let distance = match self.misses {
            0 => 0,
            misses => FIRST_SEARCH_BYTES << (misses - 1).min(u32::BITS),
        };
        let reach = self.match_end.saturating_add(distance).min(self.size);
        self.searched = self.searched.max(self.match_end);
        while self.searched < reach
            && !self.offsets.contains_key(&hash)
            && self.offsets.len() < MAX_INDEXED
        {
            let request = MapRequest {
                offset: self.searched,
                len: FIRST_SEARCH_BYTES,
                size: None,
                chunk_bytes: Some(chunk_bytes),
            };
            let map = chunks::map(&self.file, self.size, request).ok()?;
            self.searched = map.end;
            for span in map.spans {
                self.offsets.entry(span.hash).or_insert(span.offset);
            }
        }
        self.offsets.get(&hash).copied()
    }

    /// For a chunk that the new file has twice. The places ahead matter more, so they keep room.
    fn remember(&mut self, hash: u128, offset: u64) {
        if self.offsets.len() >= MAX_INDEXED {
            self.offsets.clear();
            self.searched = offset;
        } else if self.offsets.len() < MAX_INDEXED / 2 {
            self.offsets.insert(hash, offset);
        }
    }
}

/// Whether `file` has the chunk at `offset`. If so, it is in `buffer`.
fn holds(file: &File, offset: u64, span: &Span, buffer: &mut Vec<u8>) -> bool {
    buffer.resize(span.len as usize, 0);
    file.read_exact_at(buffer, offset).is_ok() && chunks::hash(buffer) == span.hash
}

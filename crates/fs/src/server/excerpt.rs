//! Reading a range of a file's lines or bytes.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};

use sandwire_fs_proto::{ContentHash, MAX_READ_BYTES, Reply, Unit, Version, WholeFile};

use super::inspect::open_file;
use super::paths::Paths;
use crate::client::CHANGED_WHILE_READ;
use crate::tree::version_of;

const BUFFER_BYTES: usize = 64 << 10;

/// How often a read begins anew when the file changes under it.
const ATTEMPTS: usize = 5;

pub(super) struct Wanted {
    pub(super) unit: Unit,
    pub(super) skip: u64,
    pub(super) take: Option<u64>,
    pub(super) max_bytes: u32,
    pub(super) whole: bool,
}

struct Excerpt {
    start: u64,
    end: Option<u64>,
    is_cut: bool,
    data: Vec<u8>,
    whole: Option<WholeFile>,
}

pub(super) fn excerpt(paths: &Paths, path: &str, wanted: &Wanted) -> io::Result<Reply> {
    let file = open_file(paths, path)?;
    let version = || io::Result::<Version>::Ok(version_of(&rustix::fs::fstat(&file)?));
    let mut previous: Option<Excerpt> = None;
    for _ in 0..ATTEMPTS {
        let before = version()?;
        let read = read(&file, wanted)?;
        // A log never stands still, but what it had stays as it was.
        let has_only_grown =
            previous.is_some_and(|old| old.start == read.start && read.data.starts_with(&old.data));
        if has_only_grown || version()? == before {
            let Excerpt { start, end, is_cut, data, whole } = read;
            let data = data.into();
            return Ok(Reply::Excerpt { start, end, is_cut, version: before, whole, data });
        }
        previous = Some(read);
    }
    Err(io::Error::other(CHANGED_WHILE_READ))
}

fn read(file: &File, wanted: &Wanted) -> io::Result<Excerpt> {
    let mut scanner = Scanner::new(file, wanted.whole)?;
    scanner.skip(wanted.unit, wanted.skip)?;
    let start = scanner.offset;

    let max_bytes = wanted.max_bytes.min(MAX_READ_BYTES) as usize;
    let mut data = Vec::new();
    let mut left = wanted.take.unwrap_or(u64::MAX);
    while left > 0 && data.len() < max_bytes && !scanner.is_at_end()? {
        left -= scanner.step(wanted.unit, left, max_bytes - data.len(), Some(&mut data))?;
    }
    let is_cut = left > 0 && !scanner.is_at_end()?;

    let end = if is_cut && wanted.take.is_none() {
        None
    } else {
        scanner.skip(wanted.unit, left)?;
        Some(scanner.offset)
    };
    Ok(Excerpt { start, end, is_cut, data, whole: scanner.finish()? })
}

/// Goes through a file once.
struct Scanner<'a> {
    reader: BufReader<&'a File>,
    offset: u64,
    /// If the whole file is to be described.
    summary: Option<Summary>,
}

#[derive(Default)]
struct Summary {
    hasher: blake3::Hasher,
    line_feeds: u64,
    has_open_line: bool,
}

impl<'a> Scanner<'a> {
    fn new(mut file: &'a File, whole: bool) -> io::Result<Self> {
        file.rewind()?;
        let reader = BufReader::with_capacity(BUFFER_BYTES, file);
        Ok(Self { reader, offset: 0, summary: whole.then(Summary::default) })
    }

    fn is_at_end(&mut self) -> io::Result<bool> {
        Ok(self.reader.fill_buf()?.is_empty())
    }

    /// Passes up to `units` and up to `max_bytes` of what is buffered. Returns how many whole
    /// units that was.
    fn step(
        &mut self,
        unit: Unit,
        units: u64,
        max_bytes: usize,
        keep: Option<&mut Vec<u8>>,
    ) -> io::Result<u64> {
        let buffered = self.reader.fill_buf()?;
        let buffered = &buffered[..buffered.len().min(max_bytes)];
        let line_feeds = || memchr::memchr_iter(b'\n', buffered);
        let available = match unit {
            Unit::Bytes => buffered.len(),
            Unit::Lines => line_feeds().count(),
        };
        let passed = units.min(available as u64);
        let len = match unit {
            Unit::Bytes => passed as usize,
            Unit::Lines if passed < units => buffered.len(),
            Unit::Lines => line_feeds().nth(passed as usize - 1).map_or(0, |at| at + 1),
        };
        let bytes = &buffered[..len];
        if let Some(kept) = keep {
            kept.extend_from_slice(bytes);
        }
        if let Some(summary) = &mut self.summary {
            summary.hasher.update(bytes);
            summary.line_feeds += memchr::memchr_iter(b'\n', bytes).count() as u64;
            summary.has_open_line = !bytes.ends_with(b"\n");
        }
        self.reader.consume(len);
        self.offset += len as u64;
        Ok(passed)
    }

    fn skip(&mut self, unit: Unit, mut units: u64) -> io::Result<()> {
        if unit == Unit::Bytes && self.summary.is_none() {
            // The files of /proc claim to be empty, so what lies past the size is read.
            let size = self.reader.get_ref().metadata()?.len();
            let distance = units.min(size.saturating_sub(self.offset));
            if distance > 0 {
                self.offset = self.reader.seek(SeekFrom::Start(self.offset + distance))?;
                units -= distance;
            }
        }
        while units > 0 && !self.is_at_end()? {
            units -= self.step(unit, units, usize::MAX, None)?;
        }
        Ok(())
    }

    fn finish(mut self) -> io::Result<Option<WholeFile>> {
        if self.summary.is_some() {
            self.skip(Unit::Bytes, u64::MAX)?;
        }
        Ok(self.summary.map(|summary| WholeFile {
            hash: ContentHash(summary.hasher.finalize().into()),
            size: self.offset,
            lines: summary.line_feeds + u64::from(summary.has_open_line),
        }))
    }
}

//! A session's output: one sequence of bytes, cut into segments so that the oldest can go.
//!
//! The terminals of a session write to it in turn. Each segment's index has an entry for every
//! change of writer, which lets a reader pick one job's bytes and count exactly those that are gone.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use sandwire_session_proto::stream::Chunk;
use serde::{Deserialize, Serialize};

use super::{Record, SessionDir, entries, private};

/// At the default quota, the segments that are being written add up to the default total.
const SEGMENT_BYTES: u64 = 4 << 20;

/// Bounds an index when writers alternate byte by byte.
const RUNS_PER_SEGMENT: usize = 2048;

/// The most that one read returns.
const CHUNK_BYTES: u64 = 256 << 10;

/// Whose bytes these are: odd for a background job, even for a job of the main terminal.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Owner(u64);

impl Owner {
    /// The main terminal between commands.
    pub(crate) const IDLE: Self = Self(0);

    pub(crate) fn new(background: bool) -> Self {
        Self((crate::random() | 2) & !1 | u64::from(background))
    }

    pub(crate) fn is_main(self) -> bool {
        self.0 & 1 == 0
    }
}

/// An entry of an index, stored as three little-endian numbers.
#[derive(Debug, Clone, Copy)]
struct Run {
    /// Where it begins in the log.
    start: u64,
    owner: Owner,
    /// Where it begins in its owner's output.
    own_start: u64,
}

struct Writing {
    data: File,
    index: File,
    runs: Vec<Run>,
}

pub(crate) struct Log {
    dir: PathBuf,
    segments: VecDeque<Range<u64>>,
    end: u64,
    /// The last segment, if this process writes it.
    writing: Option<Writing>,
}

/// The segments in `dir`, oldest first.
pub(super) fn segments(dir: &Path) -> io::Result<Vec<Range<u64>>> {
    let segment = |path: PathBuf| {
        let start: u64 = path.file_name()?.to_str()?.strip_suffix(".out")?.parse().ok()?;
        Some(start..start + path.metadata().ok()?.len())
    };
    let mut segments: Vec<_> = entries(dir)?.into_iter().filter_map(segment).collect();
    segments.sort_by_key(|segment| segment.start);
    Ok(segments)
}

pub(super) fn data_path(dir: &Path, start: u64) -> PathBuf {
    dir.join(format!("{start:020}.out"))
}

fn index_path(dir: &Path, start: u64) -> PathBuf {
    data_path(dir, start).with_extension("idx")
}

pub(super) fn remove_segment(dir: &Path, start: u64) {
    _ = fs::remove_file(data_path(dir, start));
    _ = fs::remove_file(index_path(dir, start));
}

impl Log {
    pub(crate) fn open(session: &SessionDir) -> io::Result<Self> {
        let segments = VecDeque::from(segments(&session.log())?);
        let end = segments.back().map_or(0, |last| last.end);
        Ok(Self { dir: session.log(), segments, end, writing: None })
    }

    pub(crate) fn end(&self) -> u64 {
        self.end
    }

    /// Adds `bytes`, which begin at `own_start` of their owner's output, and drops what is over
    /// `limit`. Returns whether a segment was filled. Bytes that cannot be stored become a gap.
    pub(crate) fn append(
        &mut self,
        owner: Owner,
        own_start: u64,
        bytes: &[u8],
        limit: u64,
    ) -> bool {
        if let Err(error) = self.store(Run { start: self.end, owner, own_start }, bytes) {
            if self.writing.take().is_some() {
                tracing::warn!("cannot store output in {}: {error}", self.dir.display());
            }
            // The name of the next segment keeps the gap's size.
            if let Some(empty) = self.segments.pop_back_if(|last| last.is_empty()) {
                remove_segment(&self.dir, empty.start);
            }
        }
        self.end += bytes.len() as u64;
        let full =
            self.writing.as_ref().zip(self.segments.back()).is_some_and(|(writing, last)| {
                last.end - last.start >= SEGMENT_BYTES.min(limit / 8)
                    || writing.runs.len() >= RUNS_PER_SEGMENT
            });
        if full {
            self.writing = None;
        }
        while self.segments.len() > 1
            && let Some(oldest) =
                self.segments.pop_front_if(|oldest| self.end - oldest.start > limit)
        {
            remove_segment(&self.dir, oldest.start);
        }
        full
    }

    fn store(&mut self, run: Run, bytes: &[u8]) -> io::Result<()> {
        let writing = match &mut self.writing {
            Some(writing) => writing,
            None => {
                if self.segments.back().is_none_or(|last| last.start != run.start) {
                    self.segments.push_back(run.start..run.start);
                }
                let data = private().create(true).open(data_path(&self.dir, run.start))?;
                let index = private().create(true).open(index_path(&self.dir, run.start))?;
                index.set_len(0)?;
                self.writing.insert(Writing { data, index, runs: Vec::new() })
            }
        };
        if writing.runs.last().is_none_or(|last| last.owner != run.owner) {
            writing.index.write_all(
                [run.start, run.owner.0, run.own_start].map(u64::to_le_bytes).as_flattened(),
            )?;
            writing.runs.push(run);
        }
        writing.data.write_all(bytes)?;
        self.segments.back_mut().expect("the segment being written").end += bytes.len() as u64;
        Ok(())
    }

    /// The next bytes from `offset` of the log, of all terminals or of the main one alone.
    pub(crate) fn read(&self, offset: u64, main_only: bool) -> io::Result<Chunk> {
        let offset = offset.min(self.end);
        let chunk = Chunk { next_offset: self.end, end_offset: self.end, ..Chunk::default() };
        for segment in
            self.segments.iter().filter(|segment| segment.end > offset.max(segment.start))
        {
            let Some(file) = self.open_segment(segment)? else { continue };
            let from = offset.max(segment.start);
            let wanted = from..segment.end.min(from + CHUNK_BYTES);
            let mut data = Vec::new();
            if main_only {
                for (_, place) in self.runs(segment)?.iter().filter(|(run, _)| run.owner.is_main())
                {
                    copy(
                        &file,
                        segment,
                        place.start.max(wanted.start)..place.end.min(wanted.end),
                        &mut data,
                    )?;
                }
            } else {
                copy(&file, segment, wanted.clone(), &mut data)?;
            }
            return Ok(Chunk {
                gone: from - offset,
                data: data.into(),
                next_offset: wanted.end,
                ..chunk
            });
        }
        Ok(Chunk { gone: self.end - offset, ..chunk })
    }

    /// The next bytes from `offset` of one job's output.
    pub(crate) fn read_job(&self, record: &Record, offset: u64) -> io::Result<Chunk> {
        let (mut end, mut found) = (record.bytes, None);
        // From the newest, where a reader that keeps up finds its place at once.
        for segment in
            self.segments.iter().rev().take_while(|_| record.bytes.is_none_or(|end| offset < end))
        {
            let mut runs = self.runs(segment)?;
            runs.retain(|(run, _)| run.owner == record.owner);
            let own_end =
                |(run, place): &(Run, Range<u64>)| run.own_start + (place.end - place.start);
            end = end.or(runs.last().map(own_end));
            let reaches_back = runs.first().is_some_and(|(run, _)| run.own_start <= offset);
            runs.retain(|run| own_end(run) > offset);
            if !runs.is_empty()
                && let Some(file) = self.open_segment(segment)?
            {
                found = Some((file, segment, runs));
            }
            if reaches_back {
                break;
            }
        }
        let (end, job) = (end.unwrap_or(0), Some(record.job.clone()));
        let chunk = Chunk {
            next_offset: end,
            end_offset: end,
            closed: record.job.end.is_some(),
            job,
            ..Chunk::default()
        };
        let Some((file, segment, runs)) = found else {
            return Ok(Chunk { gone: end.saturating_sub(offset), ..chunk });
        };
        let (from, mut data) = (offset.max(runs[0].0.own_start), Vec::new());
        for (run, place) in runs {
            let start = place.start + from.saturating_sub(run.own_start);
            copy(
                &file,
                segment,
                start..place.end.min(start + CHUNK_BYTES - data.len() as u64),
                &mut data,
            )?;
        }
        Ok(Chunk {
            gone: from - offset,
            next_offset: from + data.len() as u64,
            data: data.into(),
            ..chunk
        })
    }

    /// `None` if a sweep has taken it.
    fn open_segment(&self, segment: &Range<u64>) -> io::Result<Option<File>> {
        match File::open(data_path(&self.dir, segment.start)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            opened => opened.map(Some),
        }
    }

    /// A segment's runs, each with its place in the log.
    fn runs(&self, segment: &Range<u64>) -> io::Result<Vec<(Run, Range<u64>)>> {
        let runs = match &self.writing {
            Some(writing) if self.segments.back() == Some(segment) => writing.runs.clone(),
            _ => match fs::read(index_path(&self.dir, segment.start)) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
                index => {
                    let numbers: Vec<_> =
                        index?.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
                    let run = |&[start, owner, own_start]: &[u64; 3]| Run {
                        start,
                        owner: Owner(owner),
                        own_start,
                    };
                    numbers.as_chunks().0.iter().map(run).collect()
                }
            },
        };
        let ends = runs.iter().skip(1).map(|next| next.start.min(segment.end)).chain([segment.end]);
        let placed = runs.iter().zip(ends).map(|(run, end)| (*run, run.start..end));
        // After a power cut, an index may reach further than its data.
        Ok(placed
            .filter(|(_, place)| segment.contains(&place.start) && !place.is_empty())
            .collect())
    }
}

fn copy(
    file: &File,
    segment: &Range<u64>,
    place: Range<u64>,
    into: &mut Vec<u8>,
) -> io::Result<()> {
    let filled = into.len();
    into.resize(filled + place.end.saturating_sub(place.start) as usize, 0);
    file.read_exact_at(&mut into[filled..], place.start - segment.start)
}

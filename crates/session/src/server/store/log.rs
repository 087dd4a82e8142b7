//! A session's output: one sequence of bytes, cut into segments so that the oldest can go.
//!
//! The jobs of a session write to it in turn. Each segment's index has an entry for every change of
//! writer, which lets a reader pick one job's bytes and count exactly those that are gone.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::path::PathBuf;

use bytes::Bytes;
use rustix::buffer::spare_capacity;

use super::segment::{Run, data_path, index_path, read_index, remove_segment, segments};
use super::{SessionDir, private};

/// Bounds an index when writers alternate byte by byte.
const RUNS_PER_SEGMENT: usize = 4096;

/// What the disk does not take is kept in memory, up to this much, so that a command that looks
/// for the cause of a full disk still has output.
const UNSTORED_BYTES: u64 = 2 << 20;
const UNSTORED_SEGMENT_BYTES: usize = 128 << 10;

/// How large a log and its segments may grow.
#[derive(Debug, Clone, Copy)]
pub(crate) struct LogLimits {
    pub(crate) log_bytes: u64,
    pub(crate) segment_bytes: u64,
}

pub(crate) struct Log {
    dir: PathBuf,
    segments: VecDeque<Segment>,
    end: u64,
    /// The session has ended, and this process adds nothing more.
    pub(crate) closed: bool,
}

struct Segment {
    range: Range<u64>,
    body: Body,
}

enum Body {
    Stored,
    Writing { data: File, index: File, runs: Vec<Run> },
    Unstored { data: Vec<u8>, runs: Vec<Run> },
}

/// What one read has found.
pub(crate) struct Window {
    /// The part of the log that it has looked at. What lies between the offset that was asked for
    /// and its start is gone.
    pub(crate) range: Range<u64>,
    /// The wanted runs, each cut to that part.
    pub(crate) runs: Vec<(Run, Bytes)>,
}

/// Whose output a segment holds.
pub(crate) struct SegmentRuns {
    /// Where the segment begins in the log.
    pub(crate) start: u64,
    /// In order, each with where it ends in the log.
    pub(crate) runs: Vec<(Run, u64)>,
}

impl Log {
    pub(crate) fn open(session: &SessionDir) -> io::Result<Self> {
        let dir = session.log();
        let ranges = segments(&dir)?;
        let end = ranges.last().map_or(0, |last| last.end);
        let filled = ranges.into_iter().filter(|range| !range.is_empty());
        let segments = filled.map(|range| Segment { range, body: Body::Stored }).collect();
        Ok(Self { dir, segments, end, closed: false })
    }

    pub(crate) fn end(&self) -> u64 {
        self.end
    }

    /// How much of what comes next will be kept.
    pub(crate) fn capacity(&self, limits: LogLimits) -> u64 {
        match self.segments.back() {
            Some(Segment { body: Body::Unstored { .. }, .. }) => {
                UNSTORED_BYTES.min(limits.log_bytes)
            }
            _ => limits.log_bytes,
        }
    }

    /// Adds `bytes` as `run`, whose `start` must be the log's end, and drops what is over the limit.
    pub(crate) fn append(&mut self, mut run: Run, mut bytes: &[u8], limits: LogLimits) {
        while !bytes.is_empty() {
            let room = self.room_in_segment(limits.segment_bytes);
            let (piece, rest) = bytes.split_at(bytes.len().min(room));
            if let Err(error) = self.store(run, piece) {
                self.keep_in_memory(run, piece, &error);
            }
            self.end += piece.len() as u64;
            run.start = self.end;
            run.own_start += piece.len() as u64;
            bytes = rest;
        }
        while self.segments.len() > 1
            && let Some(oldest) = self
                .segments
                .pop_front_if(|oldest| self.end - oldest.range.start > limits.log_bytes)
        {
            remove_segment(&self.dir, oldest.range.start);
        }
    }

    /// Closes the segment that is being written if it is full.
    fn room_in_segment(&mut self, segment_bytes: u64) -> usize {
        let most_runs = RUNS_PER_SEGMENT.min(segment_bytes as usize / Run::BYTES);
        if let Some(last) = self.segments.back_mut()
            && let Body::Writing { runs, .. } = &last.body
        {
            let room = segment_bytes.saturating_sub(last.range.end - last.range.start);
            if room > 0 && runs.len() < most_runs {
                return room as usize;
            }
            last.body = Body::Stored;
        }
        segment_bytes as usize
    }

    fn store(&mut self, run: Run, bytes: &[u8]) -> io::Result<()> {
        if let Some(last) = self.segments.back_mut()
            && let Body::Writing { data, index, runs } = &mut last.body
        {
            if !runs.last().is_some_and(|last| continues(last, &run)) {
                index.write_all(&run.encode())?;
                runs.push(run);
            }
            data.write_all(bytes)?;
            last.range.end += bytes.len() as u64;
            return Ok(());
        }
        let mut data = private().create(true).read(true).open(data_path(&self.dir, run.start))?;
        let mut index = private().create(true).open(index_path(&self.dir, run.start))?;
        index.set_len(0)?;
        index.write_all(&run.encode())?;
        data.write_all(bytes)?;
        self.segments.push_back(Segment {
            range: run.start..run.start + bytes.len() as u64,
            body: Body::Writing { data, index, runs: vec![run] },
        });
        Ok(())
    }

    fn keep_in_memory(&mut self, run: Run, bytes: &[u8], cause: &io::Error) {
        let end = run.start + bytes.len() as u64;
        // An empty file needs no room, and its name tells later readers how much is missing.
        remove_segment(&self.dir, run.start);
        _ = private().create(true).open(data_path(&self.dir, end));

        match self.segments.back_mut() {
            Some(Segment { range, body: Body::Unstored { data, runs } })
                if data.len() < UNSTORED_SEGMENT_BYTES && runs.len() < RUNS_PER_SEGMENT =>
            {
                data.extend_from_slice(bytes);
                runs.push(run);
                range.end = end;
                return;
            }
            Some(Segment { body: Body::Unstored { .. }, .. }) => {}
            last => {
                tracing::warn!("cannot store output in {}: {cause}", self.dir.display());
                if let Some(last) = last {
                    last.body = Body::Stored;
                }
            }
        }
        let body = Body::Unstored { data: bytes.into(), runs: vec![run] };
        self.segments.push_back(Segment { range: run.start..end, body });
        self.segments.retain(|segment| {
            let is_old = end - segment.range.end >= UNSTORED_BYTES;
            !(is_old && matches!(segment.body, Body::Unstored { .. }))
        });
    }

    /// Looks at the log from `offset`, within one segment and for up to `most` bytes from the first
    /// that is wanted. `wanted` says from which of its own offsets a run is wanted, if at all.
    pub(crate) fn read(
        &self,
        offset: u64,
        most: usize,
        wanted: impl Fn(&Run) -> Option<u64>,
    ) -> io::Result<Window> {
        for segment in self.segments.iter().filter(|segment| segment.range.end > offset) {
            if let Some(window) = self.read_segment(segment, offset, most, &wanted)? {
                return Ok(window);
            }
        }
        Ok(Window { range: self.end..self.end, runs: Vec::new() })
    }

    /// From this offset on, nothing is missing.
    pub(crate) fn whole_from(&self) -> u64 {
        let mut from = self.end;
        for segment in self.segments.iter().rev() {
            if segment.range.end != from {
                break;
            }
            from = segment.range.start;
        }
        from
    }

    /// The runs before `offset`, of the last segment that begins before it.
    pub(crate) fn runs_before(&self, offset: u64) -> io::Result<Option<SegmentRuns>> {
        let Some(segment) = self.segments.iter().rfind(|segment| segment.range.start < offset)
        else {
            return Ok(None);
        };
        // After a power cut, an index may reach further than its data.
        let mut end = segment.range.end.min(offset);
        let mut runs = Vec::new();
        for run in self.runs(segment)?.iter().rev() {
            if (segment.range.start..end).contains(&run.start) {
                runs.push((*run, end));
                end = run.start;
            }
        }
        runs.reverse();
        Ok(Some(SegmentRuns { start: segment.range.start, runs }))
    }

    /// The bytes at `place`, which lies within one run. `None` if they are gone.
    pub(crate) fn bytes(&self, place: Range<u64>) -> io::Result<Option<Bytes>> {
        let holds = |segment: &&Segment| {
            segment.range.start <= place.start && place.end <= segment.range.end
        };
        match self.segments.iter().rfind(holds) {
            Some(segment) => self.copy(segment, place),
            None => Ok(None),
        }
    }

    /// Empty if a sweep has taken the segment.
    fn runs<'a>(&self, segment: &'a Segment) -> io::Result<Cow<'a, [Run]>> {
        Ok(match &segment.body {
            Body::Stored => Cow::Owned(read_index(&self.dir, segment.range.start)?),
            Body::Writing { runs, .. } | Body::Unstored { runs, .. } => Cow::Borrowed(&runs[..]),
        })
    }

    /// `None` if a sweep has taken it.
    fn read_segment(
        &self,
        segment: &Segment,
        offset: u64,
        most: usize,
        wanted: impl Fn(&Run) -> Option<u64>,
    ) -> io::Result<Option<Window>> {
        let runs = self.runs(segment)?;
        if runs.is_empty() {
            return Ok(None);
        }
        let mut range = offset.max(segment.range.start)..segment.range.end;
        let mut parts: Vec<(Run, u64)> = Vec::new();
        let first = runs.partition_point(|run| run.start <= range.start).saturating_sub(1);
        for (place, run) in runs.iter().enumerate().skip(first) {
            // After a power cut, an index may reach further than its data.
            let end = runs.get(place + 1).map_or(range.end, |next| next.start.min(range.end));
            let Some(own_offset) = wanted(run) else { continue };
            let unwanted = own_offset.saturating_sub(run.own_start);
            let done = parts.last().map_or(range.start, |&(_, end)| end);
            let start = run.start.saturating_add(unwanted).max(done);
            if start >= end {
                continue;
            }
            if parts.is_empty() {
                range.end = range.end.min(start.saturating_add(most as u64));
            }
            let own_start = run.own_start.saturating_add(start - run.start);
            parts.push((Run { start, own_start, ..*run }, end.min(range.end)));
        }

        let (Some((first, _)), Some(&(_, end))) = (parts.first(), parts.last()) else {
            return Ok(Some(Window { range, runs: Vec::new() }));
        };
        let base = first.start;
        let Some(bytes) = self.copy(segment, base..end)? else { return Ok(None) };
        let with_bytes = |(run, end): (Run, u64)| {
            (run, bytes.slice((run.start - base) as usize..(end - base) as usize))
        };
        Ok(Some(Window { range, runs: parts.into_iter().map(with_bytes).collect() }))
    }

    /// `None` if a sweep has taken the segment.
    fn copy(&self, segment: &Segment, place: Range<u64>) -> io::Result<Option<Bytes>> {
        let from = place.start - segment.range.start;
        let len = (place.end - place.start) as usize;
        let opened;
        let file = match &segment.body {
            Body::Unstored { data, .. } => {
                return Ok(Some(Bytes::copy_from_slice(&data[from as usize..][..len])));
            }
            Body::Writing { data, .. } => data,
            Body::Stored => match File::open(data_path(&self.dir, segment.range.start)) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
                file => {
                    opened = file?;
                    &opened
                }
            },
        };
        let mut bytes = Vec::with_capacity(len);
        while bytes.len() < len {
            let offset = from + bytes.len() as u64;
            if rustix::io::pread(file, spare_capacity(&mut bytes), offset)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        Ok(Some(bytes.into()))
    }
}

fn continues(earlier: &Run, later: &Run) -> bool {
    earlier.owner == later.owner && earlier.channel == later.channel
}

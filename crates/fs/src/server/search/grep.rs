//! Searching the files that a walk visits.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;

use bytes::Bytes;
use grep_matcher::{LineTerminator, Matcher};
use grep_regex::RegexMatcher;
use grep_searcher::{
    BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkContextKind, SinkFinish,
    SinkMatch,
};
use ignore::DirEntry;
use sandwire_fs_proto::{Binary, BinaryOutcome, FileStats, Finding, GrepOutput, Position, Query};

use super::outbox::Batch;
use super::walker::{Walker, problem};
use crate::error::invalid;
use crate::server::draft::NOT_REGULAR;
use crate::tree::Namespace;

/// What a thread holds of a file: a line with its context, or all of it in a multiline search.
const MAX_HELD_BYTES: usize = 32 << 20;

/// A file up to this size is looked at as a whole first. Its bytes then stay in the processor's cache.
const HEAD_BYTES: usize = 256 << 10;

/// With these a line still fits into a frame.
const MAX_POSITIONS: usize = 1_000_000;

/// Enough for `\b` and `$` to see what follows a multiline match.
const LOOK_AHEAD_BYTES: usize = 128;

pub(super) fn run(walker: &Walker, matcher: &RegexMatcher, query: &Query) {
    let gives_lines = query.output == GrepOutput::Lines;
    let mut builder = SearcherBuilder::new();
    builder
        .heap_limit(Some(MAX_HELD_BYTES))
        .line_number(gives_lines)
        .invert_match(query.invert)
        .multi_line(query.multiline)
        .max_matches(query.max_per_file);
    if gives_lines {
        builder.before_context(query.before as usize).after_context(query.after as usize);
    }
    if query.crlf {
        builder.line_terminator(LineTerminator::crlf());
    }
    walker.run(|| {
        // Its own copy, so that the threads do not compete for the matcher's caches.
        let mut worker = Worker {
            walker,
            query,
            matcher: matcher.clone(),
            searcher: builder.build(),
            head: Vec::with_capacity(HEAD_BYTES),
        };
        move |entry: &DirEntry, batch: &mut Batch| worker.visit(entry, batch)
    });
}

struct Worker<'a> {
    walker: &'a Walker,
    query: &'a Query,
    matcher: RegexMatcher,
    searcher: Searcher,
    /// The beginning of the current file.
    head: Vec<u8>,
}

impl Worker<'_> {
    fn visit(&mut self, entry: &DirEntry, batch: &mut Batch) {
        let is_named = entry.depth() == 0;
        let searched = match entry.file_type() {
            Some(kind) if kind.is_file() => self.search(entry, batch),
            Some(kind) if is_named && !kind.is_dir() => Err(invalid(NOT_REGULAR)),
            _ => Ok(()),
        };
        if let Err(error) = searched
            && !self.walker.should_stop()
        {
            batch.add(&problem(self.walker.shown(entry), &error));
        }
    }

    /// Whether nothing would be told of a file in which the pattern occurs nowhere. Most files are
    /// such, and need neither their lines counted nor a look for a NUL.
    fn may_skip(&self, entry: &DirEntry) -> bool {
        let Query { invert, crlf, positions, binary, output, .. } = *self.query;
        let is_by_line = self.matcher.line_terminator().is_some() && !crlf;
        // A binary file that is searched has line ends in place of its NULs.
        let keeps_nuls = binary == Binary::Text || (binary == Binary::Skip && entry.depth() > 0);
        is_by_line && keeps_nuls && !invert && !positions && output != GrepOutput::FilesWithoutMatch
    }

    /// Returns whether that was all of the file.
    fn read_head(&mut self, file: &File) -> io::Result<bool> {
        while self.head.len() < self.head.capacity() {
            if rustix::io::read(file, rustix::buffer::spare_capacity(&mut self.head))? == 0 {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn head_may_match(&self) -> io::Result<bool> {
        // The searcher decodes a file that begins with a byte order mark.
        let may_be_marked = matches!(self.head.first(), Some(0xef | 0xfe | 0xff));
        Ok(may_be_marked || self.matcher.find_candidate_line(&self.head)?.is_some())
    }

    fn search(&mut self, entry: &DirEntry, batch: &mut Batch) -> io::Result<()> {
        let file = self.walker.paths.open(entry.path())?;
        self.head.clear();
        if self.may_skip(entry) && self.read_head(&file)? && !self.head_may_match()? {
            self.walker.count_file(self.head.len() as u64);
            return Ok(());
        }
        self.searcher.set_binary_detection(match self.query.binary {
            Binary::Text => BinaryDetection::none(),
            Binary::Skip if entry.depth() > 0 => BinaryDetection::quit(0),
            Binary::Skip | Binary::Report => BinaryDetection::convert(0),
        });
        let mut reader = Stoppable { file, walker: self.walker, has_failed: false };
        let mut sink = FileSink {
            walker: self.walker,
            query: self.query,
            matcher: &self.matcher,
            entry,
            batch,
            has_begun: false,
            stats: FileStats::default(),
        };
        let searched =
            self.searcher.search_reader(&self.matcher, self.head.chain(&mut reader), &mut sink);
        sink.end(searched.is_ok());
        match searched {
            // The searcher's one error of its own is its limit on memory.
            Err(error) if !reader.has_failed && error.kind() == io::ErrorKind::Other => {
                let what = if self.query.multiline { "a file" } else { "a line with its context" };
                let message = format!("{what} may have up to {} MiB", MAX_HELD_BYTES >> 20);
                Err(io::Error::new(io::ErrorKind::FileTooLarge, message))
            }
            searched => searched,
        }
    }
}

/// Ends the search of a long file as soon as nobody wants it.
struct Stoppable<'a> {
    file: File,
    walker: &'a Walker,
    has_failed: bool,
}

impl Read for Stoppable<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = if self.walker.should_stop() {
            Err(io::ErrorKind::ConnectionAborted.into())
        } else {
            self.file.read(buffer)
        };
        self.has_failed |= read.is_err();
        read
    }
}

/// Turns one file's matches into findings.
struct FileSink<'a, 'b> {
    walker: &'a Walker,
    query: &'a Query,
    matcher: &'a RegexMatcher,
    entry: &'a DirEntry,
    batch: &'a mut Batch<'b>,
    has_begun: bool,
    stats: FileStats,
}

/// A line that the searcher has found, or several that one match spans.
struct Line<'a> {
    is_match: bool,
    number: Option<u64>,
    offset: u64,
    text: &'a [u8],
    positions: Vec<Position>,
}

impl FileSink<'_, '_> {
    fn begin(&mut self) {
        if !std::mem::replace(&mut self.has_begun, true) {
            self.batch.add(&Finding::FileBegin { path: self.walker.shown(self.entry) });
        }
    }

    fn end(mut self, is_complete: bool) {
        self.walker.count_file(self.stats.bytes);
        let has_matched = self.stats.matched_lines > 0;
        let is_whole = is_complete && self.stats.binary != BinaryOutcome::Stopped;
        let is_listed = match self.query.output {
            GrepOutput::Lines => has_matched,
            GrepOutput::Counts | GrepOutput::FilesWithMatches => {
                has_matched && is_whole && self.walker.admit_result()
            }
            GrepOutput::FilesWithoutMatch => !has_matched && is_whole && self.walker.admit_result(),
        };
        if is_listed || self.has_begun {
            self.begin();
            self.batch.add(&Finding::FileEnd { stats: self.stats });
        }
    }

    /// The matches that begin within `range` of `buffer`, counted from the range's start.
    fn positions(
        &self,
        searcher: &Searcher,
        buffer: &[u8],
        range: Range<usize>,
        max_count: usize,
    ) -> io::Result<Vec<Position>> {
        // A multiline match may depend on the line after it. Any other must not see its line's end.
        let (text, start) = if searcher.multi_line_with_matcher(self.matcher) {
            (&buffer[..buffer.len().min(range.end + LOOK_AHEAD_BYTES)], range.start)
        } else {
            (without_line_end(&buffer[range.clone()], self.query.crlf), 0)
        };
        let mut positions = Vec::new();
        let found = self.matcher.find_iter_at(text, start, |found| {
            let position = Position {
                start: (found.start() - start) as u32,
                end: (found.end() - start).min(range.len()) as u32,
            };
            let is_inside = (position.start as usize) < range.len();
            if is_inside {
                positions.push(position);
            }
            is_inside && positions.len() < max_count
        });
        found?;
        if positions.len() > MAX_POSITIONS {
            return Err(invalid(&format!("a line has more than {MAX_POSITIONS} matches")));
        }
        Ok(positions)
    }

    fn is_too_long(&self, text: &[u8]) -> bool {
        self.query.max_line_bytes.is_some_and(|max| text.len() > max as usize)
    }

    fn add(&mut self, mut line: Line) {
        let kept = match self.query.max_line_bytes {
            Some(max) if self.is_too_long(line.text) => window(&mut line, max),
            _ => 0..line.text.len(),
        };
        let finding = Finding::Line {
            is_match: line.is_match,
            number: line.number.unwrap_or(0),
            offset: line.offset,
            cut_before: kept.start as u32,
            cut_after: (line.text.len() - kept.end) as u32,
            positions: if self.query.positions { line.positions } else { Vec::new() },
            text: Bytes::copy_from_slice(&line.text[kept]),
        };
        self.begin();
        self.batch.add(&finding);
    }
}

impl Sink for FileSink<'_, '_> {
    type Error = io::Error;

    fn matched(&mut self, searcher: &Searcher, found: &SinkMatch) -> io::Result<bool> {
        let gives_lines = self.query.output == GrepOutput::Lines;
        if gives_lines && !self.walker.admit_result() {
            return Ok(false);
        }
        let text = found.bytes();
        let max_count = match (self.query.positions, self.is_too_long(text)) {
            (true, _) => Some(MAX_POSITIONS + 1),
            (false, true) => Some(1),
            (false, false) => None,
        };
        let positions = match max_count {
            Some(max) => {
                self.positions(searcher, found.buffer(), found.bytes_range_in_buffer(), max)?
            }
            None => Vec::new(),
        };
        self.stats.matched_lines +=
            match (searcher.multi_line_with_matcher(self.matcher), gives_lines) {
                (true, true) => found.lines().count(),
                // Matches that touch come as one, and ripgrep counts each.
                (true, false) => positions.len().max(1),
                (false, _) => 1,
            } as u64;
        if self.query.positions {
            self.stats.matches += positions.len() as u64;
        }
        if !gives_lines {
            return Ok(self.query.output == GrepOutput::Counts);
        }
        if self.stats.binary == BinaryOutcome::LinesWithheld {
            return Ok(false);
        }
        let offset = found.absolute_byte_offset();
        self.add(Line { is_match: true, number: found.line_number(), offset, text, positions });
        Ok(true)
    }

    fn context(&mut self, searcher: &Searcher, context: &SinkContext) -> io::Result<bool> {
        let leads_past_cap =
            *context.kind() == SinkContextKind::Before && !self.walker.has_room_for_result();
        if self.stats.binary == BinaryOutcome::LinesWithheld || leads_past_cap {
            return Ok(true);
        }
        let text = context.bytes();
        // In an inverted search it is the context that has matches.
        let positions = if self.query.invert && self.query.positions {
            self.positions(searcher, text, 0..text.len(), MAX_POSITIONS + 1)?
        } else {
            Vec::new()
        };
        let offset = context.absolute_byte_offset();
        self.add(Line { is_match: false, number: context.line_number(), offset, text, positions });
        Ok(true)
    }

    fn binary_data(&mut self, searcher: &Searcher, offset: u64) -> io::Result<bool> {
        self.stats.binary_offset.get_or_insert(offset);
        self.stats.binary = match searcher.binary_detection().quit_byte() {
            Some(_) => BinaryOutcome::Stopped,
            None => BinaryOutcome::LinesWithheld,
        };
        Ok(true)
    }

    fn finish(&mut self, _: &Searcher, finish: &SinkFinish) -> io::Result<()> {
        self.stats.bytes = finish.byte_count();
        Ok(())
    }
}

fn without_line_end(line: &[u8], crlf: bool) -> &[u8] {
    match line.strip_suffix(b"\n") {
        Some(text) if crlf => text.strip_suffix(b"\r").unwrap_or(text),
        Some(text) => text,
        None => line,
    }
}

/// The `max_bytes` of a long line that begin a little before its first match, without splitting a
/// character. The line's positions are made relative to them.
fn window(line: &mut Line, max_bytes: u32) -> Range<usize> {
    let text = line.text;
    let is_boundary = |at: &usize| text.get(*at).is_none_or(|byte| byte & 0xc0 != 0x80);
    let first_match = line.positions.first().map_or(0, |position| position.start);
    let start =
        first_match.saturating_sub(max_bytes / 4).min(text.len() as u32 - max_bytes) as usize;
    let end = start + max_bytes as usize;
    let start = (start..end).take(4).find(is_boundary).unwrap_or(start);
    let end = (start..=end).rev().take(4).find(is_boundary).unwrap_or(end);
    line.positions.retain(|position| (start..end).contains(&(position.start as usize)));
    for position in &mut line.positions {
        position.start -= start as u32;
        position.end = position.end.min(end as u32) - start as u32;
    }
    start..end
}

//! The lines that ripgrep prints into a pipe.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sandwire_fs::proto::{BinaryOutcome, GrepOutput};
use sandwire_fs::{FileMatches, Finding, Line};

use super::flags::{MatchFlags, PrintFlags};
use super::output::{Output, Printer};

pub(super) struct TextFiles {
    pub(super) null: bool,
}

impl Printer for TextFiles {
    async fn print(&mut self, finding: &Finding, output: &mut Output) -> io::Result<()> {
        let Finding::File(file) = finding else { return Ok(()) };
        output.add(&output.shown(&file.path, self.null));
        output.end_line(if self.null { b"\0" } else { b"\n" }).await
    }
}

pub(super) struct TextMatches<'a> {
    flags: &'a PrintFlags,
    matching: &'a MatchFlags,
    /// If one path was named. A file of that name is printed without its path.
    only_path: Option<&'a Path>,
    file: Option<CurrentFile>,
    has_printed: bool,
}

struct CurrentFile {
    /// Unless paths are left out.
    shown_path: Option<Vec<u8>>,
    /// The number of the line that would follow the last one without a gap.
    next_number: Option<u64>,
}

impl<'a> TextMatches<'a> {
    pub(super) fn new(
        flags: &'a PrintFlags,
        matching: &'a MatchFlags,
        paths: &'a [PathBuf],
    ) -> Self {
        let only_path = if let [path] = paths { Some(path.as_path()) } else { None };
        Self { flags, matching, only_path, file: None, has_printed: false }
    }

    fn line_end(&self) -> &'static [u8] {
        if self.matching.crlf { b"\r\n" } else { b"\n" }
    }

    fn take_file(&mut self, path: &Arc<Path>, output: &Output) -> CurrentFile {
        self.file.take().unwrap_or_else(|| {
            let is_named = self.only_path == Some(path);
            let has_path = self.flags.with_filename || !(self.flags.no_filename || is_named);
            let shown_path = has_path.then(|| output.shown(path, self.flags.null));
            CurrentFile { shown_path, next_number: None }
        })
    }

    /// With context, `--` stands wherever lines have been left out.
    async fn separate(&mut self, output: &mut Output) -> io::Result<()> {
        if std::mem::replace(&mut self.has_printed, true) && self.flags.context() != (0, 0) {
            output.add(b"--");
            output.end_line(self.line_end()).await?;
        }
        Ok(())
    }

    fn add_path(&self, file: &CurrentFile, separator: &[u8], output: &mut Output) {
        if let Some(path) = &file.shown_path {
            output.add(path);
            output.add(if self.flags.null { b"\0" } else { separator });
        }
    }

    async fn print_line(&mut self, line: &Line, output: &mut Output) -> io::Result<()> {
        let mut file = self.take_file(&line.path, output);
        if file.next_number != Some(line.number) {
            self.separate(output).await?;
        }
        let mut number = line.number;
        let mut start = 0;
        let mut positions = &line.positions[..];
        // A multiline match brings several lines.
        for text in line.text.split_inclusive(|&byte| byte == b'\n') {
            let end = start + text.len();
            let mut row = Row { number, is_match: line.is_match, column: None, text };
            if self.flags.only_matching && !line.positions.is_empty() {
                for position in positions.iter().take_while(|it| it.start < end) {
                    row.column = Some(position.start);
                    row.text = &line.text[position.start.max(start)..position.end.min(end)];
                    self.print_row(&file, &row, output).await?;
                }
                positions =
                    &positions[positions.partition_point(|it| it.end <= end && it.start < end)..];
            } else {
                row.column = line.positions.first().map(|position| position.start);
                self.print_row(&file, &row, output).await?;
            }
            start = end;
            number = number.saturating_add(1);
        }
        file.next_number = Some(number);
        self.file = Some(file);
        Ok(())
    }

    async fn print_row(
        &self,
        file: &CurrentFile,
        row: &Row<'_>,
        output: &mut Output,
    ) -> io::Result<()> {
        let separator = if row.is_match { b":" } else { b"-" };
        self.add_path(file, separator, output);
        let column = row.column.filter(|_| self.flags.column).map(|offset| offset as u64 + 1);
        for number in
            [(!self.flags.no_line_number).then_some(row.number), column].into_iter().flatten()
        {
            output.add_number(number);
            output.add(separator);
        }
        if self.flags.max_columns.is_some_and(|max| max > 0 && row.text.len() > max) {
            let kind = if row.is_match { "matching" } else { "context" };
            output.add(format!("[Omitted long {kind} line]").as_bytes());
            return output.end_line(self.line_end()).await;
        }
        let ended = row.text.strip_suffix(b"\n");
        output.add_text(ended.unwrap_or(row.text));
        output.end_line(if ended.is_some() { b"\n" } else { self.line_end() }).await
    }

    async fn print_file(&mut self, found: &FileMatches, output: &mut Output) -> io::Result<()> {
        let file = self.take_file(&found.path, output);
        match self.flags.output() {
            GrepOutput::Lines => self.print_binary_note(&file, found, output).await,
            GrepOutput::Counts => {
                let counts_matches = self.flags.count_matches || self.flags.only_matching;
                let count = if counts_matches && !self.matching.invert_match {
                    found.stats.matches
                } else {
                    found.stats.matched_lines
                };
                self.add_path(&file, b":", output);
                output.add_number(count);
                output.end_line(self.line_end()).await
            }
            GrepOutput::FilesWithMatches | GrepOutput::FilesWithoutMatch => {
                output.add(&output.shown(&found.path, self.flags.null));
                output.end_line(if self.flags.null { b"\0" } else { self.line_end() }).await
            }
        }
    }

    async fn print_binary_note(
        &mut self,
        file: &CurrentFile,
        found: &FileMatches,
        output: &mut Output,
    ) -> io::Result<()> {
        let note = match found.stats.binary {
            BinaryOutcome::None => return Ok(()),
            BinaryOutcome::Stopped => "WARNING: stopped searching binary file after match",
            BinaryOutcome::LinesWithheld => "binary file matches",
        };
        self.has_printed = true;
        if let Some(path) = &file.shown_path {
            output.add(path);
            output.add(b": ");
        }
        let offset = found.stats.binary_offset.unwrap_or(0);
        output.add(format!(r#"{note} (found "\0" byte around offset {offset})"#).as_bytes());
        output.end_line(b"\n").await
    }
}

/// One line of output.
struct Row<'a> {
    number: u64,
    is_match: bool,
    /// Of the first match, from 0.
    column: Option<usize>,
    text: &'a [u8],
}

impl Printer for TextMatches<'_> {
    async fn print(&mut self, finding: &Finding, output: &mut Output) -> io::Result<()> {
        match finding {
            Finding::Line(line) => self.print_line(line, output).await,
            Finding::FileMatches(found) => self.print_file(found, output).await,
            _ => Ok(()),
        }
    }
}

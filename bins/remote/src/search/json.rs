//! Findings as lines of JSON. Those of `grep` have ripgrep's shapes.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sandwire_cli::to_json;
use sandwire_fs::proto::name;
use sandwire_fs::{Finding, Line};
use serde::Serialize;

use super::output::{Output, Printer};

/// Returns how many bytes that was.
async fn print(value: &impl Serialize, output: &mut Output) -> io::Result<u64> {
    let line = to_json(value)?;
    output.add(line.as_bytes());
    output.end_line(b"\n").await?;
    Ok(line.len() as u64 + 1)
}

pub(super) struct JsonFiles;

#[derive(Serialize)]
struct File {
    path: String,
    kind: &'static str,
    size: u64,
    mtime_ms: i64,
}

impl Printer for JsonFiles {
    async fn print(&mut self, finding: &Finding, output: &mut Output) -> io::Result<()> {
        if let Finding::File(file) = finding {
            let path = name::escape(file.path.as_os_str().as_bytes());
            let kind = if file.is_dir { "Dir" } else { "File" };
            print(&File { path, kind, size: file.size, mtime_ms: file.mtime_ms }, output).await?;
        }
        Ok(())
    }
}

#[derive(Serialize)]
#[serde(tag = "type", content = "data", rename_all = "lowercase")]
enum Message<'a> {
    Begin { path: Data<'a> },
    Match(Lines<'a>),
    Context(Lines<'a>),
    End { path: Data<'a>, binary_offset: Option<u64>, stats: &'a Stats },
    Summary { elapsed_total: Elapsed, stats: &'a Stats, capped: bool },
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Data<'a> {
    Text(&'a str),
    /// In base64, for what is not UTF-8.
    Bytes(String),
}

impl<'a> Data<'a> {
    fn of(bytes: &'a [u8]) -> Self {
        str::from_utf8(bytes)
            .map_or_else(|_| Self::Bytes(BASE64_STANDARD.encode(bytes)), Self::Text)
    }

    fn path(path: &'a Path) -> Self {
        Self::of(path.as_os_str().as_bytes())
    }
}

#[derive(Serialize)]
struct Lines<'a> {
    path: Data<'a>,
    lines: Data<'a>,
    line_number: u64,
    absolute_offset: u64,
    submatches: Vec<Submatch<'a>>,
}

#[derive(Serialize)]
struct Submatch<'a> {
    r#match: Data<'a>,
    start: usize,
    end: usize,
}

impl<'a> Message<'a> {
    fn line(line: &'a Line) -> Self {
        let submatches = line.positions.iter().map(|position| Submatch {
            r#match: Data::of(&line.text[position.clone()]),
            start: position.start,
            end: position.end,
        });
        let lines = Lines {
            path: Data::path(&line.path),
            lines: Data::of(&line.text),
            line_number: line.number,
            absolute_offset: line.offset,
            submatches: submatches.collect(),
        };
        if line.is_match { Self::Match(lines) } else { Self::Context(lines) }
    }
}

#[derive(Default, Serialize)]
struct Stats {
    elapsed: Elapsed,
    searches: u64,
    searches_with_match: u64,
    bytes_searched: u64,
    bytes_printed: u64,
    matched_lines: u64,
    matches: u64,
}

#[derive(Default, Serialize)]
struct Elapsed {
    secs: u64,
    nanos: u32,
    human: String,
}

impl From<Duration> for Elapsed {
    fn from(time: Duration) -> Self {
        let human = format!("{:.6}s", time.as_secs_f64());
        Self { secs: time.as_secs(), nanos: time.subsec_nanos(), human }
    }
}

/// Its times are those of this side: since the search began, or since a file's first line came.
pub(super) struct JsonMatches {
    began: Instant,
    total: Stats,
    file: Option<CurrentFile>,
}

struct CurrentFile {
    began: Instant,
    bytes_printed: u64,
}

impl JsonMatches {
    pub(super) fn new() -> Self {
        Self { began: Instant::now(), total: Stats::default(), file: None }
    }

    async fn take_file(&mut self, path: &Path, output: &mut Output) -> io::Result<CurrentFile> {
        if let Some(file) = self.file.take() {
            return Ok(file);
        }
        let bytes_printed = print(&Message::Begin { path: Data::path(path) }, output).await?;
        Ok(CurrentFile { began: Instant::now(), bytes_printed })
    }
}

impl Printer for JsonMatches {
    async fn print(&mut self, finding: &Finding, output: &mut Output) -> io::Result<()> {
        match finding {
            Finding::Line(line) => {
                let mut file = self.take_file(&line.path, output).await?;
                file.bytes_printed += print(&Message::line(line), output).await?;
                self.file = Some(file);
            }
            Finding::FileMatches(found) => {
                let file = self.take_file(&found.path, output).await?;
                let stats = Stats {
                    elapsed: file.began.elapsed().into(),
                    searches: 1,
                    searches_with_match: 1,
                    bytes_searched: found.stats.bytes,
                    bytes_printed: file.bytes_printed,
                    matched_lines: found.stats.matched_lines,
                    matches: found.stats.matches,
                };
                let total = &mut self.total;
                total.searches_with_match += 1;
                total.bytes_printed += stats.bytes_printed;
                total.matched_lines = total.matched_lines.saturating_add(stats.matched_lines);
                total.matches = total.matches.saturating_add(stats.matches);
                let path = Data::path(&found.path);
                let binary_offset = found.stats.binary_offset;
                print(&Message::End { path, binary_offset, stats: &stats }, output).await?;
            }
            Finding::End(totals) => {
                let elapsed = self.began.elapsed();
                self.total.elapsed = elapsed.into();
                self.total.searches = totals.files;
                self.total.bytes_searched = totals.bytes;
                let capped = totals.is_capped;
                let summary =
                    Message::Summary { elapsed_total: elapsed.into(), stats: &self.total, capped };
                print(&summary, output).await?;
            }
            _ => {}
        }
        Ok(())
    }
}

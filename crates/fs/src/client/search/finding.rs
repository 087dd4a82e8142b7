//! What a search gives.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use sandwire_fs_proto::{self as proto, ErrorKind, FileStats, NodeKind, Position, Totals};

use crate::Error;
use crate::path::from_wire;

/// Far more than a path that the kernel takes, with each byte escaped.
const MAX_TEXT_BYTES: usize = 64 << 10;

/// An item of [`Findings`](crate::Findings).
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Finding {
    /// From `find`.
    File(FoundFile),
    /// From `grep`. A file's lines come together, in order.
    Line(Line),
    /// From `grep`, after a file's lines. It comes alone if only counts or paths were asked for.
    FileMatches(FileMatches),
    /// A path could not be searched, or not to its end. The search goes on.
    Problem(Error),
    /// A line of an ignore file is no valid glob, and was passed over.
    Warning(Error),
    /// The last item.
    End(Totals),
}

/// A file that `find` has found.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct FoundFile {
    /// It begins with the path that was searched.
    pub path: PathBuf,
    /// Whether it is a directory, which is listed only on request.
    pub is_dir: bool,
    /// In bytes; 0 unless details were asked for.
    pub size: u64,
    /// Its modification time in Unix milliseconds; 0 unless details were asked for.
    pub mtime_ms: i64,
}

/// A line that matches or is context, or several lines that one match spans.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Line {
    /// It begins with the path that was searched.
    pub path: Arc<Path>,
    /// From 1.
    pub number: u64,
    /// Where the line begins in the file.
    pub offset: u64,
    /// False for context.
    pub is_match: bool,
    /// With its line end, unless that was cut.
    pub text: Bytes,
    /// The matches within `text`, if positions were asked for.
    pub positions: Vec<Range<usize>>,
    /// How many bytes of a long line are missing before `text`.
    pub cut_before: u32,
    /// How many are missing after it.
    pub cut_after: u32,
}

/// What `grep` has found in one file.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct FileMatches {
    /// It begins with the path that was searched.
    pub path: Arc<Path>,
    /// Its counts, and whether it is binary.
    pub stats: FileStats,
}

/// Checks the server's findings, and gives each line its path.
#[derive(Default)]
pub(super) struct Decoder {
    current_file: Option<Arc<Path>>,
}

impl Decoder {
    pub(super) fn decode(&mut self, finding: proto::Finding) -> Result<Option<Finding>, Error> {
        let outside = || Error::protocol("a finding outside any file");
        Ok(Some(match finding {
            proto::Finding::Entry { path, kind, size, mtime_ms } => {
                let is_dir = kind == NodeKind::Dir;
                Finding::File(FoundFile { path: path_of(&path)?, is_dir, size, mtime_ms })
            }
            proto::Finding::FileBegin { path } => {
                let unended = self.current_file.replace(path_of(&path)?.into());
                return match unended {
                    Some(_) => Err(Error::protocol("a file within a file")),
                    None => Ok(None),
                };
            }
            proto::Finding::Line {
                is_match,
                number,
                offset,
                cut_before,
                cut_after,
                positions,
                text,
            } => {
                let path = self.current_file.clone().ok_or_else(outside)?;
                let positions = ranges(&positions, text.len())?;
                Finding::Line(Line {
                    path,
                    number,
                    offset,
                    is_match,
                    text,
                    positions,
                    cut_before,
                    cut_after,
                })
            }
            proto::Finding::FileEnd { stats } => {
                let path = self.current_file.take().ok_or_else(outside)?;
                Finding::FileMatches(FileMatches { path, stats })
            }
            proto::Finding::Problem { path, kind, message } => {
                Finding::Problem(error(path, kind, message)?)
            }
            proto::Finding::Warning { path, message } => {
                Finding::Warning(error(path, ErrorKind::Invalid, message)?)
            }
            proto::Finding::End { totals } => Finding::End(totals),
            _ => return Err(Error::protocol("a finding of an unknown kind")),
        }))
    }
}

fn path_of(text: &str) -> Result<PathBuf, Error> {
    let path = from_wire(text).ok().filter(|_| text.len() <= MAX_TEXT_BYTES);
    Ok(path.ok_or_else(|| Error::protocol("a finding whose path is none"))?.into_owned().into())
}

fn error(path: String, kind: ErrorKind, message: String) -> Result<Error, Error> {
    if path.len().max(message.len()) > MAX_TEXT_BYTES {
        return Err(Error::protocol("an overlong message"));
    }
    Ok(Error::File { path, kind, message })
}

/// The positions must lie in order inside the text, so that callers can slice it.
fn ranges(positions: &[Position], len: usize) -> Result<Vec<Range<usize>>, Error> {
    let bounds = positions.iter().flat_map(|it| [it.start as usize, it.end as usize]);
    if !bounds.chain([len]).is_sorted() {
        return Err(Error::protocol("a match outside its line"));
    }
    Ok(positions.iter().map(|it| it.start as usize..it.end as usize).collect())
}

//! The records of `find` and `grep`, and the stream in which their findings come.

use bytes::Bytes;

use crate::field::{Field, Input, Output};
use crate::{DecodeError, ErrorKind, NodeKind};

/// The most bytes of findings in one [`Reply::Found`](crate::Reply::Found), before compression.
pub const MAX_FOUND_BYTES: u32 = 256 << 10;

codes! {
    /// Whether upper and lower case differ.
    Case {
        /// They do.
        #[default]
        Sensitive = 1,
        /// They do not.
        Insensitive = 2,
        /// They do if the pattern has an upper-case letter.
        Smart = 3,
    }

    /// What must lie on both sides of a match.
    Boundary {
        /// Anything.
        #[default]
        None = 1,
        /// No part of a word.
        Word = 2,
        /// The ends of the line.
        Line = 3,
    }

    /// What is done with a file that holds a NUL.
    Binary {
        /// Its search stops there, unless the file was named.
        #[default]
        Skip = 1,
        /// It is searched, but its lines are not given from there on.
        Report = 2,
        /// It is searched like any other.
        Text = 3,
    }

    /// What a search tells of each file.
    GrepOutput {
        /// Its matching lines.
        #[default]
        Lines = 1,
        /// How many lines match, if any do.
        Counts = 2,
        /// That it matches. The search of a file stops at its first match.
        FilesWithMatches = 3,
        /// That it does not match.
        FilesWithoutMatch = 4,
    }

    /// How a NUL has affected the search of a file.
    BinaryOutcome {
        /// Not at all.
        #[default]
        None = 1,
        /// The search stopped there.
        Stopped = 2,
        /// The search went on, without giving lines.
        LinesWithheld = 3,
    }
}

records! {
    /// Which files a search visits. The defaults are ripgrep's.
    Walk {
        /// Where `paths` and `globs` begin.
        directory: String,
        /// Files and trees. With none, `directory` is searched.
        paths: Vec<String>,
        /// Lines of a `.gitignore` that select files, or with `!` leave them out. The last wins.
        globs: Vec<String>,
        /// The same without regard to case. They come after `globs`.
        caseless_globs: Vec<String>,
        /// ripgrep's file types to select.
        types: Vec<String>,
        /// ripgrep's file types to leave out.
        excluded_types: Vec<String>,
        /// Whether to visit names that begin with a dot.
        hidden: bool,
        /// Whether to disregard `.gitignore`, `.ignore` and their like.
        no_ignore: bool,
        /// Whether to follow symbolic links.
        follow_links: bool,
        /// Whether to visit files in the order of their paths, on one core.
        sorted: bool,
        /// How many levels to descend.
        max_depth: Option<u32>,
        /// Larger files are passed over.
        max_file_bytes: Option<u64>,
        /// The search ends when it would give more matching lines or files than this.
        max_results: Option<u64>,
    }

    /// What `grep` looks for, and what it tells.
    Query {
        /// A line matches if any of these does.
        patterns: Vec<String>,
        /// Whether they are plain text, and no regular expressions.
        fixed_strings: bool,
        /// Whether case matters.
        case: Case,
        /// What must surround a match.
        boundary: Boundary,
        /// Whether the lines that do not match are wanted.
        invert: bool,
        /// Whether a match may span lines.
        multiline: bool,
        /// Whether `.` then matches a line end too.
        dot_matches_newline: bool,
        /// Whether `$` matches before CRLF.
        crlf: bool,
        /// What is done with binary files.
        binary: Binary,
        /// What is told of each file.
        output: GrepOutput,
        /// Whether to find each match within a matching line.
        positions: bool,
        /// Lines of context before a match.
        before: u32,
        /// Lines of context after it.
        after: u32,
        /// The search of a file stops after so many matching lines.
        max_per_file: Option<u64>,
        /// A longer line is cut to the stretch around its first match.
        max_line_bytes: Option<u32>,
    }

    /// Where a match lies in the text of its line.
    Position {
        /// Its first byte.
        start: u32,
        /// The byte after its last.
        end: u32,
    }

    /// The counts for one file.
    FileStats {
        /// Lines that match.
        matched_lines: u64,
        /// Matches within them, if positions were asked for.
        matches: u64,
        /// Bytes that were searched.
        bytes: u64,
        /// How a NUL has affected the search.
        binary: BinaryOutcome,
        /// Where that NUL is.
        binary_offset: Option<u64>,
    }

    /// The counts for a whole search.
    Totals {
        /// Files that were searched or found.
        files: u64,
        /// Bytes that were searched.
        bytes: u64,
        /// Whether there were more results than `max_results`.
        is_capped: bool,
    }
}

messages! {
    /// One thing that a search has found. Each is a frame with the id 0, and the `data` of a
    /// search's [`Reply::Found`](crate::Reply::Found)s is a stream of such frames.
    Finding,
    /// The code of a [`Finding`].
    FindingKind {
        /// A file that Find has found. `size` and `mtime_ms` are 0 unless it asked for details.
        Entry = 1 { path: String, kind: NodeKind, size: u64, mtime_ms: i64 }
        /// Begins what Grep tells of a file. No other file comes before its FileEnd.
        FileBegin = 2 { path: String }
        /// A line with its line end, or several if a match spans them. It begins at `offset` in the
        /// file. So many bytes have been cut from before and after `text`.
        Line = 3 {
            is_match: bool,
            number: u64,
            offset: u64,
            cut_before: u32,
            cut_after: u32,
            positions: Vec<Position>,
            text: Bytes
        }
        /// Ends a file.
        FileEnd = 4 { stats: FileStats }
        /// A path could not be searched, or not to its end.
        Problem = 5 { path: String, kind: ErrorKind, message: String }
        /// A line of an ignore file is no valid glob, and was passed over.
        Warning = 6 { path: String, message: String }
        /// The last finding.
        End = 7 { totals: Totals }
    }
}

//! ripgrep's flags, and what they ask of the library.

use std::path::PathBuf;

use sandwire_fs::proto::{Binary, Boundary, Case, GrepOutput};
use sandwire_fs::{Grep, Search};

#[derive(clap::Args)]
#[command(next_help_heading = "Which files")]
pub(super) struct FileFlags {
    /// Select the files that match this line of a .gitignore, or with ! leave them out
    #[arg(long, short = 'g', value_name = "GLOB")]
    glob: Vec<String>,

    /// The same without regard to case
    #[arg(long, value_name = "GLOB")]
    iglob: Vec<String>,

    /// Select one of ripgrep's file types, such as rust or py
    #[arg(long = "type", short = 't', value_name = "TYPE")]
    types: Vec<String>,

    /// Leave out a file type
    #[arg(long, short = 'T', value_name = "TYPE")]
    type_not: Vec<String>,

    /// Visit names that begin with a dot
    #[arg(long, short = '.')]
    hidden: bool,

    /// Disregard .gitignore, .ignore and .rgignore
    #[arg(long)]
    no_ignore: bool,

    /// Once: --no-ignore. Twice: --hidden too. Three times: --binary too
    #[arg(long, short = 'u', action = clap::ArgAction::Count)]
    pub(super) unrestricted: u8,

    /// Follow symbolic links
    #[arg(long, short = 'L')]
    follow: bool,

    /// Descend only so many levels
    #[arg(long, short = 'd', value_name = "NUM")]
    max_depth: Option<u32>,

    /// Pass over larger files, as in 500K or 2M
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_filesize: Option<u64>,

    /// Stop after so many matching lines or listed files, and say if there were more
    #[arg(long, value_name = "NUM")]
    max_results: Option<u64>,

    /// With `path`, give files in order, at the price of using one core
    #[arg(long, default_value = "none")]
    sort: Order,

    /// Where paths and globs begin, in place of the home
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Order {
    None,
    Path,
}

impl FileFlags {
    pub(super) fn search(&self, paths: &[PathBuf]) -> Search {
        let mut search = Search::new();
        search
            .directory(self.cwd.clone().unwrap_or_default())
            .no_ignore(self.no_ignore || self.unrestricted >= 1)
            .hidden(self.hidden || self.unrestricted >= 2)
            .follow_links(self.follow)
            .max_depth(self.max_depth)
            .max_file_bytes(self.max_filesize)
            .max_results(self.max_results)
            .sorted(self.sort == Order::Path);
        for path in paths {
            search.path(path);
        }
        for glob in &self.glob {
            search.glob(glob);
        }
        for glob in &self.iglob {
            search.caseless_glob(glob);
        }
        for name in &self.types {
            search.file_type(name);
        }
        for name in &self.type_not {
            search.exclude_type(name);
        }
        search
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "What matches")]
pub(super) struct MatchFlags {
    /// Take the patterns as plain text
    #[arg(long, short = 'F')]
    fixed_strings: bool,

    /// Disregard case
    #[arg(long, short = 'i', overrides_with_all = ["smart_case", "case_sensitive"])]
    ignore_case: bool,

    /// Disregard case unless the pattern has an upper-case letter
    #[arg(long, short = 'S', overrides_with_all = ["case_sensitive"])]
    smart_case: bool,

    /// Regard case; the default
    #[arg(long, short = 's')]
    case_sensitive: bool,

    /// Match only whole words
    #[arg(long, short = 'w', overrides_with_all = ["line_regexp"])]
    word_regexp: bool,

    /// Match only whole lines
    #[arg(long, short = 'x')]
    line_regexp: bool,

    /// Select the lines that do not match
    #[arg(long, short = 'v')]
    pub(super) invert_match: bool,

    /// Let a match span lines
    #[arg(long, short = 'U')]
    pub(super) multiline: bool,

    /// With -U, let . match a line end
    #[arg(long)]
    multiline_dotall: bool,

    /// Let $ match before CRLF
    #[arg(long)]
    pub(super) crlf: bool,

    /// Search binary files as text
    #[arg(long, short = 'a', overrides_with_all = ["binary"])]
    text: bool,

    /// Search binary files, and say which match
    #[arg(long)]
    binary: bool,

    /// Stop in each file after so many matching lines
    #[arg(long, short = 'm', value_name = "NUM")]
    pub(super) max_count: Option<u64>,
}

impl MatchFlags {
    pub(super) fn configure(&self, grep: &mut Grep, unrestricted: u8) {
        let case = match self {
            Self { ignore_case: true, .. } => Case::Insensitive,
            Self { smart_case: true, .. } => Case::Smart,
            _ => Case::Sensitive,
        };
        let boundary = match self {
            Self { word_regexp: true, .. } => Boundary::Word,
            Self { line_regexp: true, .. } => Boundary::Line,
            _ => Boundary::None,
        };
        let binary = match self {
            Self { text: true, .. } => Binary::Text,
            _ if self.binary || unrestricted >= 3 => Binary::Report,
            _ => Binary::Skip,
        };
        grep.fixed_strings(self.fixed_strings)
            .case(case)
            .boundary(boundary)
            .invert(self.invert_match)
            .multiline(self.multiline)
            .dot_matches_newline(self.multiline_dotall)
            .crlf(self.crlf)
            .binary(binary)
            .max_per_file(self.max_count);
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "What is printed")]
pub(super) struct PrintFlags {
    /// Lines after each match
    #[arg(long, short = 'A', value_name = "NUM")]
    after_context: Option<u32>,

    /// Lines before each match
    #[arg(long, short = 'B', value_name = "NUM")]
    before_context: Option<u32>,

    /// Lines before and after each match
    #[arg(long, short = 'C', value_name = "NUM")]
    context: Option<u32>,

    /// Only the paths of the files that match
    #[arg(long, short = 'l', overrides_with_all = ["count", "count_matches", "files_without_match"])]
    files_with_matches: bool,

    /// Only the paths of the files that do not
    #[arg(long, overrides_with_all = ["count", "count_matches"])]
    files_without_match: bool,

    /// How many lines match in each file
    #[arg(long, short = 'c', overrides_with_all = ["count_matches"])]
    count: bool,

    /// How many matches each file has
    #[arg(long)]
    pub(super) count_matches: bool,

    /// Each match alone, on a line of its own
    #[arg(long, short = 'o')]
    pub(super) only_matching: bool,

    /// Line numbers; the default
    #[arg(long, short = 'n', overrides_with_all = ["no_line_number"])]
    line_number: bool,

    /// No line numbers
    #[arg(long, short = 'N')]
    pub(super) no_line_number: bool,

    /// The column of the first match, in bytes from 1
    #[arg(long)]
    pub(super) column: bool,

    /// The path, also when one file is searched
    #[arg(long, short = 'H', overrides_with_all = ["no_filename"])]
    pub(super) with_filename: bool,

    /// No paths
    #[arg(long, short = 'I')]
    pub(super) no_filename: bool,

    /// The path on each line; the default
    #[arg(long)]
    no_heading: bool,

    /// No colours; the default
    #[arg(long, value_name = "WHEN", value_parser = ["never"])]
    color: Option<String>,

    /// Read no configuration file; the default
    #[arg(long)]
    no_config: bool,

    /// Leave out longer lines
    #[arg(long, short = 'M', value_name = "BYTES")]
    pub(super) max_columns: Option<usize>,

    /// End each path with a NUL, and escape nothing in it
    #[arg(long, short = '0')]
    pub(super) null: bool,

    /// Nothing; only the exit code tells
    #[arg(long, short = 'q')]
    pub(super) quiet: bool,

    /// ripgrep's JSON lines
    #[arg(long, conflicts_with_all = ["count", "count_matches", "files_with_matches", "files_without_match"])]
    pub(super) json: bool,
}

impl PrintFlags {
    pub(super) fn output(&self) -> GrepOutput {
        match self {
            Self { files_without_match: true, .. } => GrepOutput::FilesWithoutMatch,
            _ if self.files_with_matches || self.quiet => GrepOutput::FilesWithMatches,
            _ if self.count || self.count_matches => GrepOutput::Counts,
            _ => GrepOutput::Lines,
        }
    }

    /// The lines before a match, and after it.
    pub(super) fn context(&self) -> (u32, u32) {
        let lines = |own: Option<u32>| own.or(self.context).unwrap_or(0);
        (lines(self.before_context), lines(self.after_context))
    }

    pub(super) fn configure(&self, grep: &mut Grep, is_multiline: bool) {
        let needs_positions = self.json
            || self.only_matching
            || self.column
            || self.count_matches
            || (self.count && is_multiline);
        let (before, after) = self.context();
        grep.output(self.output()).context(before, after).positions(needs_positions);
    }
}

/// ripgrep's K, M and G are powers of 1024.
fn size(text: &str) -> Result<u64, String> {
    let binary = if text.ends_with(['K', 'M', 'G']) { format!("{text}iB") } else { text.into() };
    binary.parse().map(|size: bytesize::ByteSize| size.as_u64())
}

//! What a search visits, and what it looks for.

use std::path::Path;

use sandwire_fs_proto::{Binary, Boundary, Case, GrepOutput, Query, Walk};

use crate::path::to_wire;

/// Which files [`find`](crate::Client::find) lists and [`grep`](crate::Client::grep) searches.
///
/// The defaults are ripgrep's. Hidden files, symbolic links, and what `.gitignore`, `.ignore` or
/// `.rgignore` name are passed over, unless they are given as a [`path`](Self::path).
#[derive(Debug, Clone, Default)]
pub struct Search {
    pub(super) walk: Walk,
    pub(super) details: bool,
    pub(super) directories: bool,
}

impl Search {
    /// All of the far user's home.
    pub fn new() -> Self {
        Self::default()
    }

    /// Where paths and globs begin, in place of the home. It is searched if no path is given.
    pub fn directory(&mut self, path: impl AsRef<Path>) -> &mut Self {
        self.walk.directory = to_wire(path);
        self
    }

    /// Adds a file or a tree. The paths that are found begin with it.
    pub fn path(&mut self, path: impl AsRef<Path>) -> &mut Self {
        self.walk.paths.push(to_wire(path));
        self
    }

    /// Selects the files that match `glob`, a line of a `.gitignore`, or with `!` leaves them out.
    /// The last glob that matches wins, also over ignore files.
    pub fn glob(&mut self, glob: impl Into<String>) -> &mut Self {
        self.walk.globs.push(glob.into());
        self
    }

    /// Like [`glob`](Self::glob), without regard to case.
    pub fn caseless_glob(&mut self, glob: impl Into<String>) -> &mut Self {
        self.walk.caseless_globs.push(glob.into());
        self
    }

    /// Selects one of ripgrep's file types, such as `rust` or `py`.
    pub fn file_type(&mut self, name: impl Into<String>) -> &mut Self {
        self.walk.types.push(name.into());
        self
    }

    /// Leaves out one of ripgrep's file types.
    pub fn exclude_type(&mut self, name: impl Into<String>) -> &mut Self {
        self.walk.excluded_types.push(name.into());
        self
    }

    /// Visits names that begin with a dot.
    pub fn hidden(&mut self, yes: bool) -> &mut Self {
        self.walk.hidden = yes;
        self
    }

    /// Disregards ignore files.
    pub fn no_ignore(&mut self, yes: bool) -> &mut Self {
        self.walk.no_ignore = yes;
        self
    }

    /// Follows symbolic links.
    pub fn follow_links(&mut self, yes: bool) -> &mut Self {
        self.walk.follow_links = yes;
        self
    }

    /// Gives files in the order of their paths, at the price of using one core.
    pub fn sorted(&mut self, yes: bool) -> &mut Self {
        self.walk.sorted = yes;
        self
    }

    /// Descends only so many levels. At 1 it visits a directory's own entries.
    pub fn max_depth(&mut self, depth: impl Into<Option<u32>>) -> &mut Self {
        self.walk.max_depth = depth.into();
        self
    }

    /// Passes over larger files.
    pub fn max_file_bytes(&mut self, bytes: impl Into<Option<u64>>) -> &mut Self {
        self.walk.max_file_bytes = bytes.into();
        self
    }

    /// Ends the search after so many matching lines, or files if no lines are given. Its
    /// [`Totals`](sandwire_fs_proto::Totals) say whether there were more.
    pub fn max_results(&mut self, count: impl Into<Option<u64>>) -> &mut Self {
        self.walk.max_results = count.into();
        self
    }

    /// Has `find` give sizes and times.
    pub fn details(&mut self, yes: bool) -> &mut Self {
        self.details = yes;
        self
    }

    /// Has `find` list directories too. Globs that select do not apply to them.
    pub fn directories(&mut self, yes: bool) -> &mut Self {
        self.directories = yes;
        self
    }
}

/// What [`grep`](crate::Client::grep) looks for, and what it tells of each file.
#[derive(Debug, Clone)]
pub struct Grep(pub(super) Query);

impl Grep {
    /// The lines that match `pattern`, a regular expression in the syntax of the `regex` crate.
    pub fn new(pattern: impl Into<String>) -> Self {
        Self::any([pattern])
    }

    /// The lines that match any of `patterns`. Together those may have up to 32 KiB, or 256 KiB as
    /// fixed strings.
    pub fn any(patterns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self(Query { patterns: patterns.into_iter().map(Into::into).collect(), ..Query::default() })
    }

    /// Takes the patterns as plain text.
    pub fn fixed_strings(&mut self, yes: bool) -> &mut Self {
        self.0.fixed_strings = yes;
        self
    }

    /// Whether upper and lower case differ.
    pub fn case(&mut self, case: Case) -> &mut Self {
        self.0.case = case;
        self
    }

    /// What must lie on both sides of a match.
    pub fn boundary(&mut self, boundary: Boundary) -> &mut Self {
        self.0.boundary = boundary;
        self
    }

    /// Gives the lines that do not match.
    pub fn invert(&mut self, yes: bool) -> &mut Self {
        self.0.invert = yes;
        self
    }

    /// Lets a match span lines. Such a search holds each file in memory.
    pub fn multiline(&mut self, yes: bool) -> &mut Self {
        self.0.multiline = yes;
        self
    }

    /// Lets `.` match a line end in a multiline search.
    pub fn dot_matches_newline(&mut self, yes: bool) -> &mut Self {
        self.0.dot_matches_newline = yes;
        self
    }

    /// Lets `$` match before CRLF.
    pub fn crlf(&mut self, yes: bool) -> &mut Self {
        self.0.crlf = yes;
        self
    }

    /// What is done with a file that holds a NUL.
    pub fn binary(&mut self, binary: Binary) -> &mut Self {
        self.0.binary = binary;
        self
    }

    /// Whether to give lines, counts or only paths.
    pub fn output(&mut self, output: GrepOutput) -> &mut Self {
        self.0.output = output;
        self
    }

    /// Finds and counts each match within a matching line.
    pub fn positions(&mut self, yes: bool) -> &mut Self {
        self.0.positions = yes;
        self
    }

    /// Gives so many lines before and after each match.
    pub fn context(&mut self, before: u32, after: u32) -> &mut Self {
        self.0.before = before;
        self.0.after = after;
        self
    }

    /// Stops the search of a file after so many matching lines.
    pub fn max_per_file(&mut self, count: impl Into<Option<u64>>) -> &mut Self {
        self.0.max_per_file = count.into();
        self
    }

    /// Cuts a longer line to the stretch around its first match.
    pub fn max_line_bytes(&mut self, bytes: impl Into<Option<u32>>) -> &mut Self {
        self.0.max_line_bytes = bytes.into();
        self
    }
}

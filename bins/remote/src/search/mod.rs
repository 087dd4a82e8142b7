//! `grep` and `find`, with ripgrep's flags, output and exit codes.

mod flags;
mod json;
mod output;
mod text;

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Context;
use futures::{FutureExt, TryStreamExt};
use sandwire_cli::{read_text, warn};
use sandwire_fs::{Finding, Findings, Grep};

use self::flags::{FileFlags, MatchFlags, PrintFlags};
use self::json::{JsonFiles, JsonMatches};
use self::output::{Output, Printer};
use self::text::{TextFiles, TextMatches};
use crate::NAME;
use crate::target::Target;

const NOTHING_FOUND: u8 = 1;
const SEARCH_FAILED: u8 = 2;

#[derive(clap::Args)]
#[command(args_override_self = true)]
pub(crate) struct GrepArgs {
    /// A regular expression. With -e or -f, it is a path like the others
    #[arg(required_unless_present_any = ["regexp", "file"])]
    pattern: Option<OsString>,

    /// Files and trees; by default the home, or --cwd
    paths: Vec<PathBuf>,

    /// A pattern; a line matches if any does
    #[arg(long, short = 'e', value_name = "PATTERN", allow_hyphen_values = true)]
    regexp: Vec<String>,

    /// A file on this machine, with a pattern on each line
    #[arg(long, short, value_name = "FILE")]
    file: Vec<PathBuf>,

    #[command(flatten)]
    matching: MatchFlags,

    #[command(flatten)]
    printing: PrintFlags,

    #[command(flatten)]
    files: FileFlags,

    #[command(flatten, next_help_heading = "Connection")]
    target: Target,
}

impl GrepArgs {
    pub(crate) async fn run(mut self) -> anyhow::Result<u8> {
        if self.matching.max_count == Some(0) {
            return Ok(NOTHING_FOUND);
        }
        let mut grep = Grep::any(self.take_patterns()?);
        self.matching.configure(&mut grep, self.files.unrestricted);
        self.printing.configure(&mut grep, self.matching.multiline);
        let mut search = self.files.search(&self.paths);
        if self.printing.quiet {
            search.max_results(1);
        }
        let findings = self.target.client().await?.grep(&grep, &search);
        let outcome = if self.printing.quiet {
            print_all(findings, &mut output::Quiet).await?
        } else if self.printing.json {
            print_all(findings, &mut JsonMatches::new()).await?
        } else {
            let mut printer = TextMatches::new(&self.printing, &self.matching, &self.paths);
            print_all(findings, &mut printer).await?
        };
        if self.printing.quiet && outcome.has_results {
            return Ok(0);
        }
        if self.paths.is_empty() && outcome.has_visited_nothing && !outcome.has_problems {
            warn(
                NAME,
                "no file was searched: globs, types or ignore files have left out all of them",
            );
            return Ok(SEARCH_FAILED);
        }
        Ok(outcome.conclude())
    }

    fn take_patterns(&mut self) -> anyhow::Result<Vec<String>> {
        let first_word = self.pattern.take();
        if self.regexp.is_empty() && self.file.is_empty() {
            let pattern = first_word.and_then(|word| word.into_string().ok());
            return Ok(vec![
                pattern.context(r"the pattern is not UTF-8; write a byte as (?-u:\xff)")?,
            ]);
        }
        self.paths.splice(..0, first_word.map(PathBuf::from));
        let mut patterns = std::mem::take(&mut self.regexp);
        for file in &self.file {
            // A blank line would match everything.
            let text = read_text(file)?;
            patterns.extend(text.lines().filter(|line| !line.is_empty()).map(String::from));
        }
        Ok(patterns)
    }
}

#[derive(clap::Args)]
#[command(args_override_self = true)]
pub(crate) struct FindArgs {
    /// Files and trees; by default the home, or --cwd
    paths: Vec<PathBuf>,

    /// List directories too
    #[arg(long)]
    dirs: bool,

    /// End each path with a NUL, and escape nothing in it
    #[arg(long, short = '0')]
    null: bool,

    /// Print a JSON object for each file, with its size and time
    #[arg(long, conflicts_with = "null")]
    json: bool,

    #[command(flatten)]
    files: FileFlags,

    #[command(flatten, next_help_heading = "Connection")]
    target: Target,
}

impl FindArgs {
    pub(crate) async fn run(self) -> anyhow::Result<u8> {
        let mut search = self.files.search(&self.paths);
        search.details(self.json).directories(self.dirs);
        let findings = self.target.client().await?.find(&search);
        let outcome = if self.json {
            print_all(findings, &mut JsonFiles).await?
        } else {
            print_all(findings, &mut TextFiles { null: self.null }).await?
        };
        Ok(outcome.conclude())
    }
}

#[derive(Default)]
struct Outcome {
    has_results: bool,
    has_problems: bool,
    has_visited_nothing: bool,
    is_capped: bool,
}

impl Outcome {
    /// Tells of a cap, and gives the exit code.
    fn conclude(&self) -> u8 {
        if self.is_capped {
            warn(NAME, "stopped at --max-results; there are more");
        }
        match self {
            Self { has_problems: true, .. } => SEARCH_FAILED,
            Self { has_results: false, is_capped: false, .. } => NOTHING_FOUND,
            _ => 0,
        }
    }
}

async fn print_all(mut findings: Findings, printer: &mut impl Printer) -> anyhow::Result<Outcome> {
    let mut output = Output::new()?;
    let mut outcome = Outcome::default();
    loop {
        // What is printed gathers only while more findings are at hand.
        let next = match findings.try_next().now_or_never() {
            Some(next) => next,
            None => {
                output.flush().await?;
                findings.try_next().await
            }
        };
        let finding = match next {
            Ok(Some(finding)) => finding,
            Ok(None) => break,
            Err(error) if error.kind().is_some() => Finding::Problem(error),
            Err(error) => {
                output.flush().await?;
                return Err(error.into());
            }
        };
        match &finding {
            Finding::File(_) | Finding::FileMatches(_) => outcome.has_results = true,
            Finding::Warning(error) => warn(NAME, error),
            Finding::Problem(error) => {
                warn(NAME, error);
                outcome.has_problems = true;
            }
            Finding::End(totals) => {
                outcome.has_visited_nothing = totals.files == 0;
                outcome.is_capped = totals.is_capped;
            }
            _ => {}
        }
        printer.print(&finding, &mut output).await?;
    }
    output.flush().await?;
    Ok(outcome)
}

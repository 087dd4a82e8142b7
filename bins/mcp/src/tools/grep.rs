//! `grep`.

use std::collections::HashMap;
use std::path::Path;

use sandwire::fs::proto::{Case, GrepOutput};
use sandwire::fs::{self, Found, Line};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::search::{self, Scope, Shown, fit, shown_path};
use super::{Answer, Call, Effect, Tool, with_notes};
use crate::error::Error;
use crate::place::Place;

const DEFAULT_RESULTS: u64 = 100;
const MAX_CONTEXT_LINES: u32 = 50;

/// A longer line is cut to the stretch around its match.
const MAX_LINE_BYTES: u32 = 400;
const MAX_MULTILINE_BYTES: u32 = 4000;

/// What an item takes in JSON, besides its path and its text.
const ITEM_BYTES: usize = 32;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Grep {
    /// A regular expression, in ripgrep's syntax. For text such as `add(`, escape it or set `literal`.
    pattern: String,
    /// The file or directory to search. Default the shell's directory.
    #[serde(default)]
    path: String,
    /// Only these files, as in `*.py` at any depth, or `src/**/*.{ts,tsx}` from `path` on.
    #[serde(skip_serializing_if = "Option::is_none")]
    glob: Option<String>,
    /// Take the pattern as plain text.
    #[serde(default)]
    literal: bool,
    #[serde(default)]
    ignore_case: bool,
    /// Let a match span lines.
    #[serde(default)]
    multiline: bool,
    /// How many lines to show before and after each match.
    #[serde(default)]
    context: u32,
    /// Show only which files match, and on how many lines.
    #[serde(default)]
    files_only: bool,
    /// Include names that begin with a dot.
    #[serde(default)]
    hidden: bool,
    /// Include what .gitignore names.
    #[serde(default)]
    no_ignore: bool,
    /// The most matching lines or files. Default 100.
    #[serde(skip_serializing_if = "Option::is_none")]
    max_results: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Matches {
    /// In order. Paths beneath the shell's directory are relative to it.
    matches: Vec<Match>,
    /// Whether some may be left out.
    truncated: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
}

#[derive(Default, Serialize, JsonSchema)]
struct Match {
    path: String,
    /// The line's number.
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
    /// It is a line near a match.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    context: bool,
    /// How many lines match, with `files_only` or in a binary file.
    #[serde(skip_serializing_if = "Option::is_none")]
    count: Option<u64>,
}

impl Tool for Grep {
    const NAME: &str = "grep";
    const TITLE: &str = "Search in files";
    const DESCRIPTION: &str = "Searches the contents of files in the sandbox, and shows matches as \
        path:line:text. Like ripgrep, it passes over hidden, ignored and binary files. Files that \
        the user's policy protects are left out.";
    const EFFECT: Effect = Effect::None;
    type Answer = Matches;

    fn normalize(&mut self, place: &Place) {
        search::normalize(&mut self.path, &mut self.glob, place);
    }

    async fn call(self, call: Call) -> Result<Matches, Error> {
        let scope = Scope {
            root: &self.path,
            glob: self.glob.as_deref(),
            hidden: self.hidden,
            no_ignore: self.no_ignore,
            max_results: self.max_results.filter(|most| *most > 0).unwrap_or(DEFAULT_RESULTS),
        };
        let query = self.query();
        let found = scope.search(&call, |files, search| files.grep(&query, search)).await?;
        let bytes =
            |it: &Match| ITEM_BYTES + it.path.len() + it.text.as_ref().map_or(0, String::len);
        let (matches, shown) = fit(permitted_matches(&call, &scope, &found).into_iter(), bytes);
        let truncated = found.totals.is_capped || matches!(shown, Shown::Part);
        Ok(Matches { matches, truncated, notes: scope.notes(&found, shown) })
    }
}

impl Grep {
    fn query(&self) -> fs::Grep {
        let context = self.context.min(MAX_CONTEXT_LINES);
        let mut query = fs::Grep::new(&self.pattern);
        query
            .fixed_strings(self.literal)
            .case(if self.ignore_case { Case::Insensitive } else { Case::Sensitive })
            .multiline(self.multiline)
            .crlf(true)
            .context(context, context)
            .output(if self.files_only { GrepOutput::Counts } else { GrepOutput::Lines })
            .max_line_bytes(if self.multiline { MAX_MULTILINE_BYTES } else { MAX_LINE_BYTES });
        query
    }
}

/// No note tells of the files that are left out, since that would tell whether they match.
fn permitted_matches(call: &Call, scope: &Scope, found: &Found) -> Vec<Match> {
    let mut lines: HashMap<&Path, Vec<&Line>> = HashMap::new();
    for line in &found.lines {
        lines.entry(&line.path).or_default().push(line);
    }
    let mut matches = Vec::new();
    for file in &found.file_matches {
        let absolute = scope.absolute(&file.path);
        if !call.clearance.may_show(scope.root, &absolute) {
            continue;
        }
        let path = shown_path(&call.place, &absolute);
        match lines.remove(&*file.path) {
            Some(lines) => matches.extend(lines.into_iter().map(|line| Match::of(&path, line))),
            None if file.stats.matched_lines > 0 => {
                matches.push(Match {
                    path,
                    count: Some(file.stats.matched_lines),
                    ..Match::default()
                });
            }
            None => {}
        }
    }
    matches
}

impl Match {
    fn of(path: &str, line: &Line) -> Self {
        let mark = |cut_bytes: u32| if cut_bytes > 0 { "[…]" } else { "" };
        let text = String::from_utf8_lossy(&line.text);
        let text = text.trim_end_matches(['\r', '\n']);
        Self {
            path: path.into(),
            line: Some(line.number),
            text: Some([mark(line.cut_before), text, mark(line.cut_after)].concat()),
            context: !line.is_match,
            count: None,
        }
    }
}

impl Answer for Matches {
    fn text(&self) -> String {
        let mut body = String::new();
        for Match { path, line, text, context, count } in &self.matches {
            let separator = if *context { '-' } else { ':' };
            body += &match (line, text) {
                (Some(line), Some(text)) => format!("{path}{separator}{line}{separator}{text}\n"),
                _ => format!("{path}:{}\n", count.unwrap_or(0)),
            };
        }
        with_notes(&body, &self.notes)
    }
}

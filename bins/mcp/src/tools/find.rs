//! `find`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::search::{self, Scope, fit, shown_path};
use super::{Answer, Call, Effect, Tool, with_notes};
use crate::error::Error;
use crate::place::Place;

const DEFAULT_RESULTS: u64 = 200;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Find {
    /// Which files, as in `*.py` at any depth, or `src/**/*.{ts,tsx}` from `path` on. Default all.
    #[serde(skip_serializing_if = "Option::is_none")]
    glob: Option<String>,
    /// The directory to search. Default the shell's.
    #[serde(default)]
    path: String,
    /// How many levels to descend.
    #[serde(skip_serializing_if = "Option::is_none")]
    max_depth: Option<u32>,
    /// Include names that begin with a dot.
    #[serde(default)]
    hidden: bool,
    /// Include what .gitignore names.
    #[serde(default)]
    no_ignore: bool,
    /// Default 200.
    #[serde(skip_serializing_if = "Option::is_none")]
    max_results: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Files {
    /// In order. Those beneath the shell's directory are relative to it.
    files: Vec<String>,
    /// Whether some may be left out.
    truncated: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
}

impl Tool for Find {
    const NAME: &str = "find";
    const TITLE: &str = "Find files";
    const DESCRIPTION: &str = "Lists the files of a tree in the sandbox, or those whose names match \
        a glob. Like ripgrep, it passes over hidden and ignored files.";
    const EFFECT: Effect = Effect::None;
    type Answer = Files;

    fn normalize(&mut self, place: &Place) {
        search::normalize(&mut self.path, &mut self.glob, place);
    }

    async fn call(self, call: Call) -> Result<Files, Error> {
        let scope = Scope {
            root: &self.path,
            glob: self.glob.as_deref(),
            hidden: self.hidden,
            no_ignore: self.no_ignore,
            max_results: self.max_results.filter(|most| *most > 0).unwrap_or(DEFAULT_RESULTS),
        };
        let max_depth = self.max_depth.filter(|depth| *depth > 0);
        let found = scope
            .search(&call, |files, search| files.find(search.sorted(true).max_depth(max_depth)));
        let found = found.await?;
        let paths = found.files.iter().map(|file| scope.absolute(&file.path));
        let (files, shown) = fit(paths.map(|path| shown_path(&call.place, &path)), String::len);
        let truncated = found.totals.is_capped || files.len() < found.files.len();
        Ok(Files { files, truncated, notes: scope.notes(&found, shown) })
    }
}

impl Answer for Files {
    fn text(&self) -> String {
        with_notes(&self.files.join("\n"), &self.notes)
    }
}

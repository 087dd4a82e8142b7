//! What `grep` and `find` have in common.

use std::path::Path;

use sandwire::fs::proto::ErrorKind;
use sandwire::fs::{self, Findings, Found, Search};
use sandwire::transport::Printable;

use super::Call;
use crate::error::Error;
use crate::place::Place;

/// No more fit an answer.
const MAX_RESULTS: u64 = 2000;

const MAX_PROBLEMS: usize = 3;
const MAX_PROBLEM_BYTES: usize = 300;

/// Which files a search visits.
pub(super) struct Scope<'a> {
    /// Absolute.
    pub(super) root: &'a str,
    pub(super) glob: Option<&'a str>,
    pub(super) hidden: bool,
    pub(super) no_ignore: bool,
    pub(super) max_results: u64,
}

/// Makes `path` absolute, and `glob` relative to it.
pub(super) fn normalize(path: &mut String, glob: &mut Option<String>, place: &Place) {
    *path = place.resolve(path);
    if let Some(text) = glob {
        let inside = text.strip_prefix(&format!("{path}/"));
        *text = inside.unwrap_or(text).trim_start_matches("./").into();
    }
    // These would also select `.git` and all that is ignored, which nobody means by them.
    glob.take_if(|glob| ["", "*", "**", "**/*"].contains(&glob.as_str()));
}

impl Scope<'_> {
    /// Gives `start` the search to add its own options to. The paths that are found are absolute
    /// or begin at the root.
    pub(super) async fn search(
        &self,
        call: &Call,
        start: impl Fn(&fs::Client, &mut Search) -> Findings + Sync,
    ) -> Result<Found, Error> {
        let run = async |search: Search| {
            call.workspace.with_files(|files| start(files, &mut search.clone()).collect_all()).await
        };
        if let Some(glob) = self.glob {
            let mut search = self.options();
            search.directory(self.root).glob(glob);
            match run(search).await {
                // A file that is named is searched whatever the glob says.
                Err(Error::Files(error)) if error.kind() == Some(ErrorKind::NotADirectory) => {}
                found => return found,
            }
        }
        let mut search = self.options();
        search.directory("/").path(self.root);
        let found = run(search).await?;
        match &found.problems[..] {
            [error @ fs::Error::File { path, .. }] if path == self.root => {
                Err(error.clone().into())
            }
            _ => Ok(found),
        }
    }

    fn options(&self) -> Search {
        let mut search = Search::new();
        search.hidden(self.hidden).no_ignore(self.no_ignore);
        search.max_results(self.max_results.clamp(1, MAX_RESULTS));
        if self.hidden {
            search.glob("!.git");
        }
        search
    }

    pub(super) fn absolute(&self, found: &Path) -> String {
        Path::new(self.root).join(found).to_string_lossy().into_owned()
    }

    pub(super) fn notes(&self, found: &Found, shown: Shown) -> Vec<String> {
        let mut notes = Vec::new();
        match shown {
            Shown::Part => notes.push("there is more than fits; narrow the search".into()),
            _ if found.totals.is_capped => {
                notes.push("there may be more; narrow the search, or raise max_results".into());
            }
            Shown::Nothing if self.hidden && self.no_ignore => notes.push("nothing found".into()),
            Shown::Nothing => notes.push(
                "nothing found; `hidden` and `no_ignore` also search dotfiles and ignored files"
                    .into(),
            ),
            Shown::All => {}
        }
        for problem in found.problems.iter().take(MAX_PROBLEMS) {
            notes.push(format!("not searched: {:.MAX_PROBLEM_BYTES$}", problem.to_string()));
        }
        if found.problems.len() > MAX_PROBLEMS {
            notes.push(format!("{} more were not searched", found.problems.len() - MAX_PROBLEMS));
        }
        notes
    }
}

/// How much of what was found is in the answer.
#[derive(Clone, Copy)]
pub(super) enum Shown {
    Nothing,
    Part,
    All,
}

/// As many of `items` as fit an answer.
pub(super) fn fit<T>(
    items: impl Iterator<Item = T>,
    bytes: impl Fn(&T) -> usize,
) -> (Vec<T>, Shown) {
    let mut kept = Vec::new();
    let mut total = 0;
    for item in items {
        total += bytes(&item);
        if total > super::ANSWER_BYTES {
            return (kept, Shown::Part);
        }
        kept.push(item);
    }
    let shown = if kept.is_empty() { Shown::Nothing } else { Shown::All };
    (kept, shown)
}

pub(super) fn shown_path(place: &Place, absolute: &str) -> String {
    Printable(place.shorten(absolute)).to_string()
}

//! `find` and `grep`.

use std::path::PathBuf;

use futures::{StreamExt, TryFutureExt, TryStreamExt};
use pyo3::prelude::*;
use sandwire::fs::proto::{Boundary, Case};
use sandwire::fs::{Client, Finding, Findings, Grep, Search};

use crate::failure::Failure;
use crate::feed::Feed;
use crate::sandbox::Sandbox;
use crate::values::{Data, Value};

/// Python takes findings in batches, since each taking has a cost of its own.
const BATCH_LEN: usize = 1000;

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Selection {
    directory: PathBuf,
    paths: Vec<PathBuf>,
    globs: Vec<String>,
    types: Vec<String>,
    hidden: bool,
    no_ignore: bool,
    follow_links: bool,
    sort: bool,
    max_depth: Option<u32>,
    max_results: Option<u64>,
}

impl Selection {
    fn search(self) -> Search {
        let mut search = Search::new();
        search
            .directory(self.directory)
            .hidden(self.hidden)
            .no_ignore(self.no_ignore)
            .follow_links(self.follow_links)
            .sorted(self.sort)
            .max_depth(self.max_depth)
            .max_results(self.max_results);
        for path in self.paths {
            search.path(path);
        }
        for glob in self.globs {
            search.glob(glob);
        }
        for name in self.types {
            search.file_type(name);
        }
        search
    }
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Query {
    pattern: String,
    literal: bool,
    ignore_case: bool,
    word: bool,
    invert: bool,
    multiline: bool,
    context: u32,
    max_per_file: Option<u64>,
    max_line_bytes: Option<u32>,
}

impl Query {
    fn grep(self) -> Grep {
        let mut grep = Grep::new(self.pattern);
        grep.fixed_strings(self.literal)
            .case(if self.ignore_case { Case::Insensitive } else { Case::Sensitive })
            .boundary(if self.word { Boundary::Word } else { Boundary::None })
            .invert(self.invert)
            .multiline(self.multiline)
            .context(self.context, self.context)
            .max_per_file(self.max_per_file)
            .max_line_bytes(self.max_line_bytes);
        grep
    }
}

/// Each item is a batch of results, the errors among them, and whether the cap was reached.
fn feed<T: Value>(
    sandbox: &Sandbox,
    search: impl FnOnce(&Client) -> Findings + Send + 'static,
    result: fn(Finding) -> Option<T>,
) -> PyResult<Feed> {
    let place = sandbox.place()?;
    let begun =
        async move { Ok::<_, Failure>(search(place.files().await?).map_err(Failure::from)) };
    let batches = begun.try_flatten_stream().try_ready_chunks(BATCH_LEN).flat_map(|batch| {
        // What came before an error is handed out first.
        let items = match batch {
            Ok(findings) => vec![Ok(findings)],
            Err(failed) => vec![Ok(failed.0), Err(failed.1)],
        };
        futures::stream::iter(items)
    });
    Feed::of(
        &sandbox.scope()?,
        batches.map_ok(move |findings| {
            let mut results = Vec::new();
            let mut problems = Vec::new();
            let mut is_capped = false;
            for finding in findings {
                match finding {
                    Finding::Problem(error) => problems.push(Failure::from(error)),
                    Finding::End(totals) => is_capped = totals.is_capped,
                    finding => results.extend(result(finding)),
                }
            }
            (results, problems, is_capped)
        }),
    )
}

#[pyclass(frozen)]
pub(crate) struct Searches;

#[pymethods]
impl Searches {
    #[staticmethod]
    fn find(sandbox: &Sandbox, selection: Selection, dirs: bool) -> PyResult<Feed> {
        let mut search = selection.search();
        search.details(true).directories(dirs);
        feed(
            sandbox,
            move |files| files.find(&search),
            |finding| {
                let Finding::File(file) = finding else { return None };
                Some((
                    file.path.into_os_string(),
                    file.is_dir,
                    file.size,
                    file.mtime_ms as f64 / 1e3,
                ))
            },
        )
    }

    #[staticmethod]
    fn grep(sandbox: &Sandbox, selection: Selection, query: Query) -> PyResult<Feed> {
        let search = selection.search();
        let grep = query.grep();
        feed(
            sandbox,
            move |files| files.grep(&grep, &search),
            |finding| {
                let Finding::Line(line) = finding else { return None };
                let path = line.path.as_os_str().to_owned();
                Some((path, line.number, Data(line.text), !line.is_match))
            },
        )
    }
}

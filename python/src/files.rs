//! Calls on one path.

use std::ops::Bound::{Excluded, Included, Unbounded};
use std::path::PathBuf;

use futures::TryStreamExt;
use pyo3::prelude::*;
use sandwire::fs::proto::{ChangeKind, Entry, Kind};
use sandwire::fs::{self, Edit, ExcerptOptions, Range, WatchEvent, WatchOptions, WriteOptions};

use crate::failure::Failure;
use crate::feed::Streaming;
use crate::operation::Operation;
use crate::sandbox::Sandbox;
use crate::values::{Data, Value, parsed, real_name};

/// Starts `work` with the sandbox's client for files.
fn with_files<T: Value, F>(
    sandbox: &Sandbox,
    work: impl FnOnce(fs::Client) -> F + Send + 'static,
) -> PyResult<Operation>
where
    F: Future<Output = Result<T, fs::Error>> + Send,
{
    let place = sandbox.place()?;
    Operation::start(
        &sandbox.scope()?,
        async move { Ok(work(place.files().await?.clone()).await?) },
    )
}

fn described(entry: Entry) -> impl Value {
    let kind = match entry.kind {
        Kind::File => "file",
        Kind::Dir => "dir",
        Kind::Other => "other",
    };
    let link_target = entry.symlink.then(|| real_name(&entry.link_target));
    (real_name(&entry.name), kind, entry.size, entry.mtime_ms as f64 / 1e3, entry.mode, link_target)
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Conditions {
    if_hash: Option<String>,
    exist_ok: bool,
    parents: bool,
    force: bool,
}

#[pyclass(frozen)]
pub(crate) struct Files;

#[pymethods]
impl Files {
    #[staticmethod]
    fn read(sandbox: &Sandbox, path: PathBuf, limit: usize) -> PyResult<Operation> {
        with_files(sandbox, async move |files| files.read_to_end(path, limit).await.map(Data))
    }

    #[staticmethod]
    fn stream(
        sandbox: &Sandbox,
        path: PathBuf,
        start: u64,
        end: Option<u64>,
    ) -> PyResult<Operation> {
        let range = Range::bytes((Included(start), end.map_or(Unbounded, Excluded)));
        let scope = sandbox.scope()?;
        with_files(sandbox, async move |files| {
            Ok(Streaming(scope, files.read_range(path, range).map_ok(Data).map_err(Failure::from)))
        })
    }

    #[staticmethod]
    fn excerpt(
        sandbox: &Sandbox,
        path: PathBuf,
        first: u64,
        last: Option<u64>,
        max_bytes: u32,
    ) -> PyResult<Operation> {
        let lines = Range::lines((Included(first), last.map_or(Unbounded, Included)));
        let mut options = ExcerptOptions::new(lines);
        options.max_bytes(max_bytes);
        with_files(sandbox, async move |files| {
            let excerpt = files.excerpt(path, &options).await?;
            let file = excerpt.file.unwrap_or_default();
            let hash = file.hash.to_string();
            Ok((Data(excerpt.data), excerpt.offset, excerpt.is_cut, hash, file.size, file.lines))
        })
    }

    #[staticmethod]
    fn write(
        sandbox: &Sandbox,
        path: PathBuf,
        data: Data,
        conditions: Conditions,
    ) -> PyResult<Operation> {
        let mut options = WriteOptions::new();
        options
            .if_hash(conditions.if_hash.as_deref().map(parsed).transpose()?)
            .create_new(!conditions.exist_ok)
            .create_parents(conditions.parents)
            .require_writable(!conditions.force);
        with_files(sandbox, async move |files| {
            Ok(files.write_with(path, data.0, &options).await?.to_string())
        })
    }

    #[staticmethod]
    fn append(sandbox: &Sandbox, path: PathBuf, data: Data) -> PyResult<Operation> {
        with_files(sandbox, async move |files| files.append(path, data.0).await)
    }

    /// Gives the new hash, and how often each edit has replaced its text.
    #[staticmethod]
    fn edit(
        sandbox: &Sandbox,
        path: PathBuf,
        edits: Vec<(Data, Data, bool)>,
        if_hash: Option<&str>,
    ) -> PyResult<Operation> {
        let if_hash = if_hash.map(parsed).transpose()?;
        let edits = edits.into_iter().map(|(old, new, all)| Edit {
            old: old.0.into(),
            new: new.0.into(),
            all,
        });
        let edits: Vec<_> = edits.collect();
        with_files(sandbox, async move |files| {
            let edited = files.edit(path, &edits, if_hash).await?;
            let counts: Vec<_> = edited.replaced.iter().map(|found| found.count).collect();
            Ok((edited.hash.to_string(), counts))
        })
    }

    #[staticmethod]
    fn stat(sandbox: &Sandbox, path: PathBuf) -> PyResult<Operation> {
        with_files(sandbox, async move |files| files.stat(path).await.map(described))
    }

    #[staticmethod]
    fn list(sandbox: &Sandbox, path: PathBuf) -> PyResult<Operation> {
        with_files(sandbox, async move |files| {
            Ok(files.list(path).await?.into_iter().map(described).collect::<Vec<_>>())
        })
    }

    #[staticmethod]
    fn realpath(sandbox: &Sandbox, path: PathBuf) -> PyResult<Operation> {
        with_files(sandbox, async move |files| Ok(real_name(&files.realpath(path).await?)))
    }

    #[staticmethod]
    fn mkdir(sandbox: &Sandbox, path: PathBuf, parents: bool) -> PyResult<Operation> {
        with_files(sandbox, async move |files| {
            if parents { files.mkdir_all(path).await } else { files.mkdir(path).await }
        })
    }

    #[staticmethod]
    fn remove(sandbox: &Sandbox, path: PathBuf, recursive: bool) -> PyResult<Operation> {
        with_files(sandbox, async move |files| {
            if recursive { files.delete_all(path).await } else { files.delete(path).await }
        })
    }

    #[staticmethod]
    fn rename(
        sandbox: &Sandbox,
        source: PathBuf,
        target: PathBuf,
        replace: bool,
    ) -> PyResult<Operation> {
        with_files(sandbox, async move |files| {
            if replace {
                files.rename_over(source, target).await
            } else {
                files.rename(source, target).await
            }
        })
    }

    #[staticmethod]
    fn chmod(sandbox: &Sandbox, path: PathBuf, mode: u32) -> PyResult<Operation> {
        // A bit that is no permission keeps a mode of 0 from meaning "unchanged".
        const REGULAR_FILE: u32 = 0o100_000;
        with_files(sandbox, async move |files| files.set_meta(path, mode | REGULAR_FILE, 0).await)
    }

    #[staticmethod]
    fn watch(
        sandbox: &Sandbox,
        path: PathBuf,
        exclude: Vec<String>,
        gitignore: bool,
    ) -> PyResult<Operation> {
        let mut options = WatchOptions::new();
        for pattern in exclude {
            options.exclude(pattern);
        }
        if gitignore {
            options.gitignore();
        }
        let scope = sandbox.scope()?;
        with_files(sandbox, async move |files| {
            let changes = files.watch(&path, &options).await?.map_ok(move |event| match event {
                WatchEvent::Changed { kind, path } => (change_name(kind), real_name(&path)),
                _ => ("missed", path.clone().into()),
            });
            Ok(Streaming(scope, changes.map_err(Failure::from)))
        })
    }
}

fn change_name(kind: ChangeKind) -> &'static str {
    match kind {
        ChangeKind::Created => "created",
        ChangeKind::Modified => "modified",
        ChangeKind::Removed => "removed",
    }
}

//! Copies of files and trees. Each has a connection of its own, so that it holds up no other call.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use futures::{FutureExt, StreamExt};
use pyo3::prelude::*;
use sandwire::fs::{CopyOptions, Event, Report};

use crate::failure::Failure;
use crate::feed::Feed;
use crate::operation::Operation;
use crate::sandbox::{Place, Sandbox};
use crate::values::{Value, real_name};

/// So many rounds of a mirror wait for their reader, and so many failures are kept for each.
const MAX_KEPT: usize = 1000;

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Copy {
    is_put: bool,
    source: PathBuf,
    target: PathBuf,
    exclude: Vec<String>,
    gitignore: bool,
    delete: bool,
    update: bool,
    dry_run: bool,
    unsafe_links: bool,
    max_bytes: Option<u64>,
    max_files: Option<u64>,
}

impl Copy {
    fn options(&self) -> CopyOptions {
        let mut options = CopyOptions::tree();
        for pattern in &self.exclude {
            options.exclude(pattern);
        }
        if self.gitignore {
            options.gitignore();
        }
        if self.delete {
            options.delete();
        }
        if self.update {
            options.update();
        }
        if self.dry_run {
            options.dry_run();
        }
        if self.unsafe_links {
            options.unsafe_links();
        }
        if let Some(bytes) = self.max_bytes {
            options.max_bytes(bytes);
        }
        if let Some(count) = self.max_files {
            options.max_files(count);
        }
        options
    }

    async fn run(
        self,
        sandbox: sandwire::Sandbox,
        options: CopyOptions,
    ) -> Result<Report, Failure> {
        let files = sandbox.files().await?;
        if self.is_put {
            Ok(files.put(self.source, self.target, &options).await?)
        } else {
            Ok(files.get(self.source, self.target, &options).await?)
        }
    }
}

/// A path, and why it was not copied.
type Failed = (std::ffi::OsString, String);

fn described(report: Report, failed: Vec<Failed>) -> impl Value {
    (report.copied, report.unchanged, report.deleted, report.bytes_sent, failed)
}

#[pyclass(frozen)]
pub(crate) struct Copies;

#[pymethods]
impl Copies {
    #[staticmethod]
    fn copy(sandbox: &Sandbox, copy: Copy) -> PyResult<Operation> {
        let Place { sandbox, scope, .. } = sandbox.place()?;
        let options = copy.options();
        Operation::start(&scope, async move {
            Ok(described(copy.run(sandbox, options).await?, Vec::new()))
        })
    }

    /// Copies for as long as the feed is open, whether or not it is read. Each item is a round.
    #[staticmethod]
    fn mirror(sandbox: &Sandbox, copy: Copy) -> PyResult<Feed> {
        let Place { sandbox, scope, .. } = sandbox.place()?;
        let (rounds, mut received) = tokio::sync::mpsc::channel(MAX_KEPT);
        let failed = Mutex::new(Vec::new());
        let mut options = copy.options();
        options.watch().observe(move |event| {
            let mut failed = failed.lock().unwrap_or_else(PoisonError::into_inner);
            match event {
                Event::Failed(failure) if failed.len() < MAX_KEPT => {
                    failed.push((real_name(&failure.path), failure.message.clone()));
                }
                Event::InSync(report) => {
                    _ = rounds.try_send((report, std::mem::take(&mut *failed)))
                }
                _ => {}
            }
        });
        let task = crate::runtime::runtime()?.handle.spawn(copy.run(sandbox, options));
        let ended = tokio_util::task::AbortOnDropHandle::new(task).into_stream();
        let failure = ended.filter_map(async |ended| ended.ok()?.err().map(Err));
        let rounds = futures::stream::poll_fn(move |cx| received.poll_recv(cx));
        Feed::of(
            &scope,
            rounds.map(|(report, failed)| Ok(described(report, failed))).chain(failure),
        )
    }
}

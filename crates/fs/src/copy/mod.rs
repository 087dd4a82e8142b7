//! Copying a file or a tree between two ends, one of which is this machine.
//!
//! Both ends answer the same requests, so `put` and `get` are one engine. [`plan`] merges their two
//! scans into steps, and [`flow`] carries those out without waiting for any answer.

mod ends;
mod flow;
mod options;
mod plain;
mod plan;
mod scan;
mod tally;

use std::path::Path;

use sandwire_fs_proto::{ErrorKind, NodeKind};

use self::ends::End;
pub use self::options::CopyOptions;
use self::scan::Scan;
use self::tally::Tally;
pub use self::tally::{Change, Event, Report};
use crate::client::wire_path;
use crate::{Client, Error};

impl Client {
    /// Copies from this machine to the server, and returns once all is on its disk.
    ///
    /// `to` becomes the copy of `from`. If it ends in `/`, or is a directory while `from` is a file,
    /// the copy goes inside it. Missing parents are made. A client runs one copy at a time.
    ///
    /// Whatever fails, and if the future is dropped, each file there is old or whole.
    pub async fn put(
        &self,
        from: impl AsRef<Path>,
        to: impl AsRef<Path>,
        options: &CopyOptions,
    ) -> Result<Report, Error> {
        let local = End::local(wire_path(from));
        copy(local, End::remote(self, wire_path(to)), options, true).await
    }

    /// Copies from the server to this machine, as [`put`](Self::put) does.
    ///
    /// The server is not trusted: nothing is written outside `to`, setuid and setgid bits are
    /// dropped, and a link that points outside the copy is refused.
    pub async fn get(
        &self,
        from: impl AsRef<Path>,
        to: impl AsRef<Path>,
        options: &CopyOptions,
    ) -> Result<Report, Error> {
        let local = End::local(wire_path(to));
        copy(local, End::remote(self, wire_path(from)), options, false).await
    }
}

async fn copy(
    local: (End, ends::Worker),
    remote: impl Future<Output = Result<End, Error>>,
    options: &CopyOptions,
    upward: bool,
) -> Result<Report, Error> {
    let (local, worker) = local;
    let tally = Tally::new(options);
    let copied = async {
        let remote = remote.await?;
        let (source, mut sink) = if upward { (local, remote) } else { (remote, local) };
        let scans = open(&source, &mut sink, options).await?;
        tally.begin(&source.path, &sink.path, sink.is_plain);
        let (steps, planned) = tokio::sync::mpsc::channel(plan::STEPS_AHEAD);
        let planner = plan::Planner::new(&source, &sink, options, &tally, steps, upward)?;
        tokio::try_join!(planner.run(scans), flow::run(&source, &sink, options, &tally, planned))
            .map(drop)
    };
    let copied = tokio::select! {
        copied = copied => copied,
        () = options.stop.cancelled() => Err(Error::Interrupted),
    };
    worker.finish().await;
    tally.conclude(copied)
}

/// Settles what the destination is, and begins both scans.
async fn open(source: &End, sink: &mut End, options: &CopyOptions) -> Result<(Scan, Scan), Error> {
    let name = source
        .path
        .trim_end_matches('/')
        .rsplit('/')
        .next()
        .filter(|name| !["", ".", "..", "~"].contains(name));
    let inside = |sink: &End| {
        name.map_or(sink.path.clone(), |name| format!("{}/{name}", sink.path.trim_end_matches('/')))
    };
    if sink.path.ends_with('/') {
        sink.path = inside(sink);
    }
    let (from, mut to) = tokio::join!(Scan::open(source, options), Scan::open(sink, options));
    let from = from?;
    let kind = match from.root() {
        None => {
            return Err(Error::file(
                &source.path,
                ErrorKind::NotFound,
                "no such file or directory",
            ));
        }
        Some(root) if root.kind == NodeKind::Dir && !options.recursive => {
            return Err(Error::file(
                &source.path,
                ErrorKind::IsADirectory,
                "it is a directory, and the copy is not recursive",
            ));
        }
        Some(root) => root.kind,
    };
    match (to.as_ref().map(|to| to.root().map(|root| root.kind)), kind) {
        (Ok(Some(NodeKind::Dir)), NodeKind::File) => {
            sink.path = inside(sink);
            to = Scan::open(sink, options).await;
        }
        (Err(error), _) if error.kind() == Some(ErrorKind::NotFound) && options.dry_run => {
            to = Ok(Scan::empty(sink))
        }
        (Err(error), _) if error.kind() == Some(ErrorKind::NotFound) => {
            sink.make_parents().await?;
            to = Scan::open(sink, options).await;
        }
        _ => {}
    }
    let to = to?;
    match (to.root(), kind) {
        (Some(root), NodeKind::Dir | NodeKind::File) if root.kind != kind => {
            let reason = if root.kind == NodeKind::Unreadable {
                &root.text
            } else {
                "it is another kind of file than the source"
            };
            Err(Error::file(&sink.path, ErrorKind::AlreadyExists, reason))
        }
        _ => Ok((from, to)),
    }
}

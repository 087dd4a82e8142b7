//! Copying files and trees between two [ends](crate::end), one of which is this machine.
//!
//! Both ends take the same calls, so `put` and `get` are one engine. The [`copier`] makes passes over
//! each source. In a [`pass`], [`plan`] merges the two ends' scans into steps, [`transfer`] finds what
//! each file needs, and [`flow`] gets that to the destination without waiting for any answer.

mod cache;
mod copier;
mod delta;
mod ends;
mod flow;
mod guard;
mod job;
mod maps;
mod options;
mod pass;
mod plan;
mod previews;
mod removal;
mod report;
mod scan;
mod stream;
mod tally;
mod transfer;
mod watch;

use std::path::Path;

use tokio::io::AsyncRead;

use self::copier::Copier;
use self::ends::Direction;
use self::job::Job;
pub use self::options::CopyOptions;
pub use self::report::{Change, Event, Report};
use crate::path::to_wire;
use crate::{Client, Error};

impl Client {
    /// Copies from this machine to the server, and returns once all is on its disk.
    ///
    /// `to` becomes the copy of `from`. If it ends in `/`, or is a directory while `from` is a file,
    /// the copy goes inside it. Missing parents are made. A client runs one copy at a time. After a
    /// lost link it dials again, for as long as [`Connector::reconnect`] allows.
    ///
    /// # Errors
    ///
    /// [`Error::Refused`] if the copy would do harm, [`Error::Incomplete`] if some paths have failed,
    /// and [`Error::Stopped`] if it has broken off. In each case every file there is old or whole,
    /// and the copy is over when this returns.
    ///
    /// # Cancelling
    ///
    /// If the future is dropped, the files that do not have their names yet never get them. Requests
    /// that were sent already still take effect, before any later call of this client does.
    ///
    /// [`Connector::reconnect`]: sandwire_connect::Connector::reconnect
    pub async fn put(
        &self,
        from: impl AsRef<Path>,
        to: impl AsRef<Path>,
        options: &CopyOptions,
    ) -> Result<Report, Error> {
        self.copy(Direction::Put, vec![Job::new(to_wire(from), to_wire(to))], options).await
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
        self.copy(Direction::Get, vec![Job::new(to_wire(from), to_wire(to))], options).await
    }

    /// [Puts](Self::put) each of `sources` into the directory `dir`, under its own name. One whose
    /// name is [excluded](CopyOptions::exclude) is left out. One that fails does not stop the others.
    pub async fn put_into(
        &self,
        sources: &[impl AsRef<Path>],
        dir: impl AsRef<Path>,
        options: &CopyOptions,
    ) -> Result<Report, Error> {
        self.copy(Direction::Put, jobs_into(sources, dir.as_ref()), options).await
    }

    /// [Gets](Self::get) each of `sources` into the directory `dir`, as [`put_into`](Self::put_into) does.
    pub async fn get_into(
        &self,
        sources: &[impl AsRef<Path>],
        dir: impl AsRef<Path>,
        options: &CopyOptions,
    ) -> Result<Report, Error> {
        self.copy(Direction::Get, jobs_into(sources, dir.as_ref()), options).await
    }

    /// Makes all that `reader` gives the content of the file `to`, atomically and durably. A file
    /// that exists keeps its mode, and a new one gets 0644.
    ///
    /// A stream cannot be read twice, so a lost link is an error. After any error, and if the
    /// future is dropped before `reader` has ended, the file is as it was.
    pub async fn put_stream(
        &self,
        reader: impl AsyncRead + Unpin,
        to: impl AsRef<Path>,
        options: &CopyOptions,
    ) -> Result<Report, Error> {
        stream::put(self, reader, &to_wire(to), options).await
    }

    async fn copy(
        &self,
        direction: Direction,
        jobs: Vec<Job>,
        options: &CopyOptions,
    ) -> Result<Report, Error> {
        if jobs.is_empty() {
            return Ok(Report::default());
        }
        self.connected().await?;
        // Its state is large, and callers need not carry that.
        Box::pin(Copier::new(self, direction, jobs, options)?.run()).await
    }
}

fn jobs_into(sources: &[impl AsRef<Path>], dir: &Path) -> Vec<Job> {
    let dir = if dir.as_os_str().is_empty() { ".".into() } else { to_wire(dir) };
    sources.iter().map(|source| Job::one_of_several(to_wire(source), &dir)).collect()
}

//! Searching at the server, by name and by content.

mod finding;
mod options;
mod receiver;

use std::pin::Pin;
use std::task::{Context, Poll};

use futures::stream::BoxStream;
use futures::{Stream, StreamExt, TryStreamExt};
use sandwire_connect::Address;
use sandwire_fs_proto::{ErrorKind, Request, Totals};

pub use self::finding::{FileMatches, Finding, FoundFile, Line};
pub use self::options::{Grep, Search};
use self::receiver::{Receiver, SEARCH};
use super::pipeline::new_number;
use crate::{Client, Error};

/// The most memory that [`Findings::collect_all`] takes.
const MAX_COLLECTED_BYTES: usize = 256 << 20;

/// What a search finds, as it is found. The last item is [`Finding::End`] or an error.
///
/// The search waits while the stream is not read, and stops when it is dropped. Other calls on the
/// client go on meanwhile.
pub struct Findings(BoxStream<'static, Result<Finding, Error>>);

impl Stream for Findings {
    type Item = Result<Finding, Error>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Option<Self::Item>> {
        self.0.poll_next_unpin(cx)
    }
}

impl std::fmt::Debug for Findings {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Findings").finish_non_exhaustive()
    }
}

/// All that a search has found, in the order of the paths.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Found {
    /// From `find`.
    pub files: Vec<FoundFile>,
    /// From `grep`.
    pub lines: Vec<Line>,
    /// From `grep`: the files that those lines are in, or that it lists.
    pub file_matches: Vec<FileMatches>,
    /// The paths that could not be searched.
    pub problems: Vec<Error>,
    /// Among other things, whether the search reached its cap.
    pub totals: Totals,
}

impl Findings {
    /// Waits for the search's end. It fails with `TooLarge` past 256 MiB, so give a large search
    /// [`max_results`](Search::max_results), or read the stream.
    pub async fn collect_all(mut self) -> Result<Found, Error> {
        let mut found = Found::default();
        let mut bytes = 0;
        while let Some(finding) = self.try_next().await? {
            bytes += size_of::<Finding>();
            match finding {
                Finding::File(file) => {
                    bytes += file.path.as_os_str().len();
                    found.files.push(file);
                }
                Finding::Line(line) => {
                    bytes += line.text.len() + size_of_val(&line.positions[..]);
                    found.lines.push(line);
                }
                Finding::FileMatches(file) => {
                    bytes += file.path.as_os_str().len();
                    found.file_matches.push(file);
                }
                Finding::Problem(error) => {
                    bytes += error.to_string().len();
                    found.problems.push(error);
                }
                Finding::Warning(_) => {}
                Finding::End(totals) => found.totals = totals,
            }
            if bytes > MAX_COLLECTED_BYTES {
                let message = format!("it has found more than {} MiB", MAX_COLLECTED_BYTES >> 20);
                return Err(Error::file(SEARCH, ErrorKind::TooLarge, message));
            }
        }
        found.files.sort_by(|a, b| a.path.cmp(&b.path));
        found.lines.sort_by(|a, b| a.path.cmp(&b.path));
        found.file_matches.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(found)
    }
}

impl Client {
    /// Lists files, as `rg --files` does.
    ///
    /// ```
    /// # use sandwire_fs::{Client, Error, Search};
    /// # async fn example(client: Client) -> Result<(), Error> {
    /// let found = client.find(Search::new().path("project").glob("*.py")).collect_all().await?;
    /// println!("{} files", found.files.len());
    /// # Ok(()) }
    /// ```
    pub fn find(&self, search: &Search) -> Findings {
        let Search { walk, details, directories } = search.clone();
        let number = new_number();
        let directory = walk.directory.clone();
        self.search(number, directory, Request::Find { search: number, walk, details, directories })
    }

    /// Searches the contents of files, on all of the server's cores. A line may have up to 32 MiB;
    /// a file with a longer one is a [`Finding::Problem`].
    ///
    /// ```
    /// # use futures::TryStreamExt;
    /// # use sandwire_fs::{Client, Error, Finding, Grep, Search};
    /// # async fn example(client: Client) -> Result<(), Error> {
    /// let mut findings = client.grep(&Grep::new("TODO|FIXME"), Search::new().path("project"));
    /// while let Some(finding) = findings.try_next().await? {
    ///     if let Finding::Line(line) = finding {
    ///         println!("{}:{}", line.path.display(), line.number);
    ///     }
    /// }
    /// # Ok(()) }
    /// ```
    pub fn grep(&self, grep: &Grep, search: &Search) -> Findings {
        let walk = search.walk.clone();
        let number = new_number();
        let directory = walk.directory.clone();
        self.search(
            number,
            directory,
            Request::Grep { search: number, walk, query: grep.0.clone() },
        )
    }

    fn search(&self, number: u32, directory: String, request: Request) -> Findings {
        let client = self.clone();
        let address = self.connector.as_ref().map(|connector| connector.address());
        let compress = matches!(address, Some(Address::Ssh { .. } | Address::Command { .. }));
        let begun = futures::stream::once(async move {
            let begin =
                |pipeline| Receiver::begin(pipeline, number, &request, &directory, compress);
            client.repeating(begin).await
        });
        let findings = begun.map_ok(|receiver| {
            let batches = futures::stream::try_unfold(receiver, async |mut receiver| {
                Ok::<_, Error>(receiver.next().await?.map(|batch| (batch, receiver)))
            });
            batches.map_ok(|batch| futures::stream::iter(batch).map(Ok)).try_flatten()
        });
        Findings(findings.try_flatten().fuse().boxed())
    }
}

//! Reading a range of a file in one round trip.

use std::ops::{Bound, RangeBounds};
use std::path::Path;

use bytes::Bytes;
use sandwire_fs_proto::{MAX_READ_BYTES, Reply, Request, Unit, Version, WholeFile};

use super::Pipeline;
use crate::path::to_wire;
use crate::{Client, Error};

/// A stretch of a file. The part of it that lies past the file's end is empty.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Range {
    pub(super) unit: Unit,
    pub(super) skip: u64,
    pub(super) take: Option<u64>,
}

impl Range {
    /// The whole file.
    pub const ALL: Self = Self { unit: Unit::Bytes, skip: 0, take: None };

    /// Lines by their numbers, which begin at 1: `Range::lines(10..=20)`.
    pub fn lines(numbers: impl RangeBounds<u64>) -> Self {
        Self::new(Unit::Lines, numbers, 1)
    }

    /// Bytes by their offsets, which begin at 0: `Range::bytes(..512)`.
    pub fn bytes(offsets: impl RangeBounds<u64>) -> Self {
        Self::new(Unit::Bytes, offsets, 0)
    }

    fn new(unit: Unit, range: impl RangeBounds<u64>, first: u64) -> Self {
        let start = match range.start_bound() {
            Bound::Included(&start) => start.max(first),
            Bound::Excluded(&before) => before.saturating_add(1),
            Bound::Unbounded => first,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => Some(last.saturating_add(1)),
            Bound::Excluded(&end) => Some(end),
            Bound::Unbounded => None,
        };
        Self { unit, skip: start - first, take: end.map(|end| end.saturating_sub(start)) }
    }
}

/// What [`Client::excerpt`] reads.
#[derive(Debug, Clone)]
pub struct ExcerptOptions {
    range: Range,
    max_bytes: u32,
    whole: bool,
}

impl ExcerptOptions {
    /// Up to 4 MiB of `range`, and a description of the whole file.
    pub fn new(range: Range) -> Self {
        Self { range, max_bytes: MAX_READ_BYTES, whole: true }
    }

    /// Reads no more than this, if it is below 4 MiB.
    pub fn max_bytes(&mut self, bytes: u32) -> &mut Self {
        self.max_bytes = bytes.min(MAX_READ_BYTES);
        self
    }

    /// Whether to describe the whole file, for which the server must read all of it.
    pub fn describe_file(&mut self, yes: bool) -> &mut Self {
        self.whole = yes;
        self
    }
}

/// A range of one version of a file.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Excerpt {
    /// The range's bytes, with their line ends.
    pub data: Bytes,
    /// Where they begin in the file.
    pub offset: u64,
    /// Whether the range goes on after `max_bytes`. `data` may then end inside a line.
    pub is_cut: bool,
    /// The hash, size and line count of the same version of the file, if they were asked for.
    pub file: Option<WholeFile>,
    /// Where the range ends, unless at the end of the file.
    pub(super) end: Option<u64>,
    pub(super) version: Version,
}

impl Client {
    /// Reads a range of a file, in one round trip. Only that range is transferred.
    ///
    /// ```
    /// # use sandwire_fs::{Client, Edit, Error, ExcerptOptions, Range};
    /// # async fn example(client: Client) -> Result<(), Error> {
    /// let seen = client.excerpt("app.py", &ExcerptOptions::new(Range::lines(10..=20))).await?;
    /// let hash = seen.file.map(|file| file.hash);
    /// client.edit("app.py", &[Edit::once("<", "<=")], hash).await?;
    /// # Ok(()) }
    /// ```
    pub async fn excerpt(
        &self,
        path: impl AsRef<Path>,
        options: &ExcerptOptions,
    ) -> Result<Excerpt, Error> {
        let path = to_wire(path);
        self.repeating(|pipeline| ask(pipeline, &path, options)).await
    }
}

pub(super) async fn ask(
    pipeline: Pipeline,
    path: &str,
    options: &ExcerptOptions,
) -> Result<Excerpt, Error> {
    let ExcerptOptions { range: Range { unit, skip, take }, max_bytes, whole } = *options;
    let request = Request::Excerpt { path: path.into(), unit, skip, take, max_bytes, whole };
    match pipeline.send(request).await? {
        Reply::Excerpt { start, end, is_cut, version, whole: file, data } => {
            let reached = start.checked_add(data.len() as u64);
            let fits = reached.is_some_and(|reached| reached <= end.unwrap_or(u64::MAX));
            if !fits || data.len() > max_bytes as usize || file.is_some() != whole {
                return Err(Error::protocol("another excerpt than was asked for"));
            }
            Ok(Excerpt { data, offset: start, is_cut, file, end, version })
        }
        other => Err(pipeline.refusal(path, "count lines or hash a file", other)),
    }
}

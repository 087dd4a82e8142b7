//! Listing a directory.

use std::path::Path;

use futures::{Stream, StreamExt, TryStreamExt};
use sandwire_fs_proto::{Entry, ErrorKind, MAX_LIST_ENTRIES, Reply, Request};

use crate::path::{MAX_LINK_BYTES, MAX_NAME_BYTES, to_wire};
use crate::{Client, Error};

/// No larger directory is listed, so that a listing ends whatever the server claims.
const MAX_ENTRIES: u32 = 10_000_000;

/// The most memory that [`Client::list`] takes, and what an entry costs besides its texts.
const MAX_LISTING_BYTES: usize = 96 << 20;
const ENTRY_BYTES: usize = size_of::<Entry>() + 32;

impl Client {
    /// A directory's entries, in the order of their names. [`proto::name`](crate::proto::name) says
    /// how a name that is not UTF-8 is written.
    ///
    /// It fails with `TooLarge` past 96 MiB, about 800,000 entries. [`list_pages`](Self::list_pages)
    /// takes more.
    pub async fn list(&self, path: impl AsRef<Path>) -> Result<Vec<Entry>, Error> {
        self.list_within(&to_wire(path), MAX_LISTING_BYTES).await
    }

    /// The same entries, a few thousand at a time.
    pub fn list_pages<P: AsRef<Path>>(
        &self,
        path: P,
    ) -> impl Stream<Item = Result<Vec<Entry>, Error>> + Send + use<P> {
        self.pages(to_wire(path))
    }

    pub(crate) async fn list_within(
        &self,
        path: &str,
        max_bytes: usize,
    ) -> Result<Vec<Entry>, Error> {
        let mut pages = std::pin::pin!(self.pages(path.into()));
        let mut all = Vec::new();
        let mut bytes = 0;
        while let Some(entries) = pages.try_next().await? {
            let size = |entry: &Entry| ENTRY_BYTES + entry.name.len() + entry.link_target.len();
            bytes += entries.iter().map(size).sum::<usize>();
            if bytes > max_bytes {
                return Err(too_large(path));
            }
            all.extend(entries);
        }
        Ok(all)
    }

    fn pages(&self, path: String) -> impl Stream<Item = Result<Vec<Entry>, Error>> + Send + use<> {
        let client = self.clone();
        let pages = futures::stream::try_unfold(Some(0), move |offset| {
            let client = client.clone();
            let path = path.clone();
            async move {
                let Some(offset) = offset else { return Ok(None) };
                let (total, entries) = client.page(&path, offset).await?;
                // Not by the entries that came: a name that has just gone is left out of its page.
                let next = Some(offset + MAX_LIST_ENTRIES).filter(|&next| next < total);
                Ok(Some((entries, next)))
            }
        });
        pages.fuse()
    }

    async fn page(&self, path: &str, offset: u32) -> Result<(u32, Vec<Entry>), Error> {
        let request = Request::List { path: path.into(), offset, limit: MAX_LIST_ENTRIES };
        let (total, entries) =
            match self.repeating(|pipeline| pipeline.send(request.clone())).await? {
                Reply::List { total, entries } => (total, entries),
                other => return Err(Error::unexpected(path, other)),
            };
        let is_overlong = |entry: &Entry| {
            entry.name.len() > MAX_NAME_BYTES || entry.link_target.len() > MAX_LINK_BYTES
        };
        if entries.len() > MAX_LIST_ENTRIES as usize || entries.iter().any(is_overlong) {
            return Err(Error::protocol("more entries, or longer names, than a page can have"));
        }
        if total > MAX_ENTRIES {
            return Err(too_large(path));
        }
        if entries.is_empty() && offset < total {
            let message = "its entries cannot be looked at";
            return Err(Error::file(path, ErrorKind::PermissionDenied, message));
        }
        Ok((total, entries))
    }
}

fn too_large(path: &str) -> Error {
    Error::file(path, ErrorKind::TooLarge, "it has too many entries")
}

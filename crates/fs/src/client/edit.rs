//! Replacing exact text in a file.

use std::fmt;
use std::path::Path;

use sandwire_fs_proto::{ContentHash, Edit, Occurrences, Reply, Request};

use crate::path::to_wire;
use crate::{Client, Error};

/// The hash of a file that has this `content`.
pub fn hash_of(content: &[u8]) -> ContentHash {
    ContentHash(blake3::hash(content).into())
}

/// What [`Client::edit`] has done.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Edited {
    /// Of the new content, for the next edit or write to depend on.
    pub hash: ContentHash,
    /// For each edit, where its text stood when it was applied.
    pub replaced: Vec<Occurrences>,
}

/// Why an edit cannot be applied.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mismatch {
    /// Which edit, from 0.
    pub index: usize,
    /// How many edits there were.
    pub edits: usize,
    /// Where its text stands, after the edits before it: nowhere, or in several places.
    pub found: Occurrences,
    /// If nowhere: the line where it stands but for whitespace.
    pub similar_line: Option<u64>,
}

impl fmt::Display for Mismatch {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if self.edits > 1 {
            write!(formatter, "edit {} of {}: ", self.index + 1, self.edits)?;
        }
        let Occurrences { count, lines } = &self.found;
        if *count == 0 {
            write!(formatter, "the text to replace is not in the file")?;
            if let Some(line) = self.similar_line {
                write!(formatter, ", but line {line} begins the same text with other whitespace")?;
            }
            return write!(formatter, "; nothing was changed");
        }
        let mut listed: Vec<_> = lines.iter().map(u64::to_string).collect();
        listed.dedup();
        let noun = if listed.len() == 1 { "line" } else { "lines" };
        let more = if *count > lines.len() as u64 { " and later" } else { "" };
        write!(
            formatter,
            "the text to replace occurs {count} times, on {noun} {}{more}; nothing was changed. \
             Include more of the text around it, or replace all",
            listed.join(", "),
        )
    }
}

impl Client {
    /// Applies `edits` in turn, each to the result of the one before, as one atomic and durable
    /// step. The file keeps its mode, owner, line ends and all other bytes. It may have up to
    /// 128 MiB.
    ///
    /// With `if_hash`, the file must have that hash. Of two such calls that race, one fails.
    ///
    /// ```
    /// # use sandwire_fs::{Client, Edit, Error, WriteOptions};
    /// # async fn example(client: Client) -> Result<(), Error> {
    /// let hash = client.write_with("app.py", "debug = True\n", &WriteOptions::new()).await?;
    /// client.edit("app.py", &[Edit::once("True", "False")], Some(hash)).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Mismatch`] if a text is absent or not unique, [`Error::Stale`] for another hash,
    /// and [`Error::File`] if the file is not writable. After those it is as it was. After
    /// [`Error::Link`], or if the future is dropped, it has all the edits or none.
    pub async fn edit(
        &self,
        path: impl AsRef<Path>,
        edits: &[Edit],
        if_hash: Option<ContentHash>,
    ) -> Result<Edited, Error> {
        let path = to_wire(path);
        let pipeline = self.connected().await?;
        let request = Request::Edit { path: path.clone(), if_hash, edits: edits.into() };
        match pipeline.send(request).await? {
            Reply::Saved { hash, replaced } if replaced.len() == edits.len() => {
                Ok(Edited { hash, replaced })
            }
            Reply::Mismatch { index, found, similar_line } => {
                let index = index as usize;
                let mismatch = Mismatch { index, edits: edits.len(), found, similar_line };
                Err(Error::Mismatch { path, mismatch })
            }
            other => Err(pipeline.refusal(&path, "edit", other)),
        }
    }
}

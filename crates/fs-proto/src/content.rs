//! The records of excerpts, edits and writes.

use std::fmt;
use std::str::FromStr;

use bytes::{Buf, BufMut};

use crate::DecodeError;
use crate::field::{Field, Input, Output};

/// The BLAKE3 hash of a whole file. As text it is 64 hex digits, as `b3sum` prints it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(into = "String", try_from = "String"))]
pub struct ContentHash(pub [u8; 32]);

/// A text is no [`ContentHash`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("a hash is 64 hex digits")]
pub struct NotAHash;

impl fmt::Display for ContentHash {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&hex::encode(self.0))
    }
}

impl FromStr for ContentHash {
    type Err = NotAHash;

    fn from_str(text: &str) -> Result<Self, NotAHash> {
        hex::FromHex::from_hex(text).map(Self).map_err(|_| NotAHash)
    }
}

impl TryFrom<String> for ContentHash {
    type Error = NotAHash;

    fn try_from(text: String) -> Result<Self, NotAHash> {
        text.parse()
    }
}

impl From<ContentHash> for String {
    fn from(hash: ContentHash) -> Self {
        hash.to_string()
    }
}

impl Field for ContentHash {
    const LEAST: usize = 32;

    fn put(&self, output: &mut Output) {
        output.head.put_slice(&self.0);
    }

    fn take(input: &mut Input) -> Result<Self, DecodeError> {
        let hash = Self(*input.rest.first_chunk().ok_or(DecodeError::Short)?);
        input.rest.advance(Self::LEAST);
        Ok(hash)
    }
}

optional_records!(ContentHash, WholeFile);

codes! {
    /// What a range of a file is counted in.
    Unit {
        /// Bytes.
        #[default]
        Bytes = 1,
        /// Lines, each ended by a line feed or by the end of the file.
        Lines = 2,
    }
}

records! {
    /// What is known of a file once all of it has been read.
    WholeFile {
        /// Of its content.
        hash: ContentHash,
        /// In bytes.
        size: u64,
        /// How many lines it has.
        lines: u64,
    }

    /// One replacement of exact text.
    Edit {
        /// The text to find. If it has no carriage return, each line feed in it also matches CRLF.
        old: Vec<u8>,
        /// What replaces it. Its line feeds then become the file's line ends.
        new: Vec<u8>,
        /// Whether to replace every occurrence. Otherwise there must be exactly one.
        all: bool,
    }

    /// Where an edit's text stands in a file.
    Occurrences {
        /// How often.
        count: u64,
        /// The lines on which the first 20 begin, from 1.
        lines: Vec<u64>,
    }

    /// What must hold for a write to happen.
    Conditions {
        /// The file has this hash.
        if_hash: Option<ContentHash>,
        /// There is no such file.
        create_new: bool,
        /// If there is one, the user may write to it.
        require_writable: bool,
    }
}

impl Edit {
    /// Replaces `old`, which must occur exactly once.
    pub fn once(old: impl Into<Vec<u8>>, new: impl Into<Vec<u8>>) -> Self {
        Self { old: old.into(), new: new.into(), all: false }
    }

    /// Replaces every occurrence of `old`, of which there must be at least one.
    pub fn all(old: impl Into<Vec<u8>>, new: impl Into<Vec<u8>>) -> Self {
        Self { all: true, ..Self::once(old, new) }
    }
}

//! What a copy tells its caller.

use sandwire_fs_proto::Failure;

use crate::Error;

/// What a copy has done.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// Files and links that were written.
    pub copied: u64,
    /// Those that were the same already.
    pub unchanged: u64,
    /// Names that were removed.
    pub deleted: u64,
    /// Bytes that crossed the link for the files' contents: data after compression, and the lists
    /// of chunks that say which data to send.
    pub bytes_sent: u64,
    /// Directories whose mode and time a plain server could not take. Nor can it sync them.
    pub unsealed_directories: u64,
}

/// Progress. Paths are in the [form of the wire](crate::proto::name).
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Event<'a> {
    /// The scan has found this many more bytes.
    Found(u64),
    /// This many of them are dealt with.
    Advanced(u64),
    /// A path of the destination is changed, or in a dry run would be.
    Changed(Change, &'a str),
    /// A path could not be copied. The rest goes on.
    Failed(&'a Failure),
    /// The link is lost. The copy dials again if it can.
    Disconnected(&'a Error),
    /// A [watching](crate::CopyOptions::watch) copy has dealt with all changes so far. The report is
    /// of this round.
    InSync(Report),
}

/// What happens to a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Change {
    /// A file or link is written.
    Copy,
    /// A directory is made.
    Mkdir,
    /// A name is removed.
    Delete,
}

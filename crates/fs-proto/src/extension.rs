//! The records of sandwire's extension.

use bytes::{Bytes, BytesMut};

use crate::field::{Field, Input, Output};
use crate::{DecodeError, FrameTooLong, Message, PROBE, Request, split};

codes! {
    /// What a [`Node`] is.
    NodeKind {
        /// A regular file.
        File = 1,
        /// A directory.
        Dir = 2,
        /// A symbolic link.
        Link = 3,
        /// A pipe, a socket or a device.
        #[default]
        Special = 4,
        /// Something that could not be looked at or into.
        Unreadable = 5,
        /// Something that the scan was told to pass over, and has not looked into.
        Excluded = 6,
    }

    /// Which end of a copy a scan is for.
    Role {
        /// It follows all of git's rules, and leaves out what it skips.
        #[default]
        Source = 1,
        /// It follows only the rules inside the tree, and lists what it skips as Excluded.
        Destination = 2,
    }

    /// What a new file may be assembled from.
    Basis {
        /// Nothing: all of it is sent.
        #[default]
        None = 1,
        /// The file that it replaces, and the partial file of a copy that has ended.
        Existing = 2,
        /// The same, also if the server of an earlier attempt still holds the partial file.
        TakeOver = 3,
    }

    /// What has happened to a watched path. A move is a removal and a creation.
    ChangeKind {
        /// It has appeared, perhaps in place of another.
        Created = 1,
        /// Its content, mode or time has changed.
        #[default]
        Modified = 2,
        /// It has gone, with all that it held.
        Removed = 3,
    }
}

records! {
    /// Something in a tree. Links are not followed.
    Node {
        /// Relative to the tree; empty for its root.
        path: String,
        /// What it is.
        kind: NodeKind,
        /// Its permission bits, and above them its [`Flag`]s.
        mode: u32,
        /// In bytes, for a file.
        size: u64,
        /// Unix time of its last change, in seconds.
        mtime: i64,
        /// The nanoseconds of that.
        mtime_nanos: u32,
        /// Changes when the file does.
        stamp: u64,
        /// A link's target, a file's first path in the scan if this is another hard link of it, or
        /// why it is unreadable.
        text: String,
    }

    /// What went wrong with one path.
    Failure {
        /// The path.
        path: String,
        /// For people.
        message: String,
    }

    /// Names a directory on one machine.
    FileId {
        /// Of its file system.
        device: u64,
        /// In that file system.
        inode: u64,
    }

    /// Where an open tree lies, and who writes there.
    Location {
        /// The kernel's boot id; empty if unknown.
        machine: String,
        /// The tree's root, if that is a directory. It has no more than one item.
        root: Vec<FileId>,
        /// The directories above the root, innermost first.
        ancestors: Vec<FileId>,
        /// Whether the root is the user's home, or above it.
        holds_home: bool,
        /// Whether a copy has left a partial file for the root itself.
        has_partial: bool,
        /// The owner of new files.
        user: u32,
        /// Their group.
        group: u32,
    }

    /// A stretch of a file's data.
    Span {
        /// Where it begins.
        offset: u64,
        /// In bytes.
        len: u32,
        /// The first 16 bytes of its BLAKE3 hash; 0 if none was asked for.
        hash: u128,
    }

    /// One state of a file.
    Version {
        /// Changes when another file takes its name.
        inode: u64,
        /// In bytes.
        size: u64,
        /// Changes when the file does.
        stamp: u64,
    }

    /// A change of one watched path.
    PathChange {
        /// What has happened.
        kind: ChangeKind,
        /// Relative to the tree; empty for its root.
        path: String,
    }

    /// What has changed in a watched tree since the last answer.
    Changes {
        /// Whether more has changed than `paths` names.
        missed: bool,
        /// Whether other paths than before may be skipped now.
        rules_changed: bool,
        /// In order, each once.
        paths: Vec<PathChange>,
        /// If asked for: some small files among them, which a copy can write without a round trip.
        previews: Vec<Node>,
        /// The contents of the previews, one after the other.
        data: Bytes,
    }
}

/// A fact about a [`Node`], kept in its `mode` above the permission bits.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Flag {
    /// Its stamp might not show its next change, as when the clock has not moved since the last.
    Unsettled = 1 << 16,
    /// The file may have holes.
    Sparse = 1 << 17,
    /// The file has more than one name.
    Linked = 1 << 18,
    /// The directory holds partial files, which scans do not list.
    HasPartials = 1 << 19,
    /// git would ignore it, were it not tracked.
    ForceAdded = 1 << 20,
}

impl Node {
    /// Its mode, without the flags.
    pub fn permissions(&self) -> u32 {
        self.mode & 0o7777
    }

    /// Whether `flag` is set.
    pub fn has(&self, flag: Flag) -> bool {
        self.mode & flag as u32 != 0
    }

    /// Sets or clears `flag`.
    pub fn set(&mut self, flag: Flag, is_set: bool) {
        if is_set {
            self.mode |= flag as u32;
        } else {
            self.mode &= !(flag as u32);
        }
    }
}

impl Request {
    /// This request inside a Realpath, which can be sent before the probe is answered: any other
    /// server refuses it and carries on. The path is [`PROBE`], and then a character from U+0000
    /// to U+00FF for each byte of the request's frame.
    pub fn wrapped(&self) -> Result<Self, FrameTooLong> {
        let mut frame = BytesMut::new();
        self.encode(0, &mut frame)?;
        Ok(Self::Realpath {
            path: PROBE.chars().chain(frame.iter().map(|&it| it.into())).collect(),
        })
    }

    /// The request inside, if this one is [wrapped](Self::wrapped).
    pub fn unwrapped(&self) -> Option<Self> {
        let Self::Realpath { path } = self else { return None };
        let characters = path.strip_prefix(PROBE)?.chars();
        let mut frame = characters.map(|it| u8::try_from(it).ok()).collect::<Option<BytesMut>>()?;
        let (_, request) = Self::decode(split(&mut frame).ok()??).ok()?;
        Some(request)
    }
}

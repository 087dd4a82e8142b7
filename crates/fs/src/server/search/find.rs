//! Listing the files that a walk visits.

use std::os::unix::fs::MetadataExt;

use ignore::DirEntry;
use sandwire_fs_proto::{Finding, NodeKind};

use super::outbox::Batch;
use super::walker::{Walker, problem};

pub(in crate::server) struct Listing {
    /// Whether to give sizes and times, which costs a `stat` for each entry.
    pub(in crate::server) details: bool,
    pub(in crate::server) directories: bool,
}

pub(super) fn run(walker: &Walker, listing: &Listing) {
    walker.run(|| {
        |entry: &DirEntry, batch: &mut Batch| {
            if let Some(finding) = describe(walker, listing, entry) {
                batch.add(&finding);
            }
        }
    });
}

fn describe(walker: &Walker, listing: &Listing, entry: &DirEntry) -> Option<Finding> {
    let kind = match entry.file_type()? {
        kind if kind.is_file() => NodeKind::File,
        kind if kind.is_dir() && listing.directories && entry.depth() > 0 => NodeKind::Dir,
        _ => return None,
    };
    let path = walker.shown(entry);
    let mut size = 0;
    let mut mtime_ms = 0;
    if listing.details {
        match walker.paths.target(entry.path()).and_then(|target| target.metadata()) {
            Ok(found) => {
                size = found.len();
                mtime_ms = found.mtime().saturating_mul(1000) + found.mtime_nsec() / 1_000_000;
            }
            Err(error) => return Some(problem(path, &error)),
        }
    }
    if !walker.admit_result() {
        return None;
    }
    walker.count_file(0);
    Some(Finding::Entry { path, kind, size, mtime_ms })
}

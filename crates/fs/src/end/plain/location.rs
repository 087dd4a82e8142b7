//! Where a plain server's tree lies. It tells no inode numbers, so its paths are looked up here.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use sandwire_fs_proto::{Entry, Kind, Location};

use super::server::Server;
use crate::Error;
use crate::git::Files;
use crate::path::split;
use crate::tree::{BOOT_ID, Host, Selection, Switch, Tree};

pub(super) fn locate(server: &Server, path: &str, found: Option<Entry>) -> Result<Location, Error> {
    let is_dir = found.is_some_and(|entry| entry.kind == Kind::Dir);
    let dir =
        server.realpath(if is_dir { path } else { split(path).map_or("~", |(dir, _)| dir) })?;
    let mut location = on_this_machine(server, &dir)?.unwrap_or_default();
    if !is_dir {
        location.ancestors.splice(..0, std::mem::take(&mut location.root));
    }
    let home = server.realpath("~").unwrap_or_default();
    // No user is known, so none keeps a setuid bit.
    location.user = u32::MAX;
    location.group = u32::MAX;
    location.holds_home = is_dir && (dir == "/" || Path::new(&home).starts_with(&dir));
    Ok(location)
}

/// `dir` is taken to be here if this machine has one of that path and time, unless the server can
/// show that it runs on another kernel.
fn on_this_machine(server: &Server, dir: &str) -> Result<Option<Location>, Error> {
    let mtime_ms = || {
        let here = std::fs::metadata(dir).ok()?;
        Some(here.mtime().saturating_mul(1000).saturating_add(here.mtime_nsec() / 1_000_000).max(0))
    };
    // Before and after, since the directory may be changing.
    let (Some(before), Some(there), Some(after)) = (mtime_ms(), server.stat(dir)?, mtime_ms())
    else {
        return Ok(None);
    };
    if !(before..=after).contains(&there.mtime_ms) {
        return Ok(None);
    }
    let selection = Selection::shallow(dir.into());
    let tree = Tree::open(Arc::new(Host), selection, Switch::default());
    let Ok(location) = tree.and_then(|mut tree| tree.location()) else { return Ok(None) };
    let boot_id = server.read(BOOT_ID.as_ref(), 100).ok().flatten();
    let is_elsewhere = boot_id.is_some_and(|id| id.trim_ascii() != location.machine.as_bytes());
    Ok((!is_elsewhere).then_some(location))
}

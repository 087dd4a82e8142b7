//! Paths in the form of the wire. Inside a tree they are relative, and the root's is empty.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use sandwire_fs_proto::name;

use crate::error::invalid;

/// The longest path inside a tree. It bounds what a far end can make a copy hold.
pub(crate) const MAX_PATH_BYTES: usize = 4096;

/// The longest name, and the longest link, with every byte escaped.
pub(crate) const MAX_NAME_BYTES: usize = 3 * 1024;
pub(crate) const MAX_LINK_BYTES: usize = 3 * 4096;

/// Each level holds descriptors, of which a process may have only 1,024.
pub(crate) const MAX_DEPTH: usize = 200;

pub(crate) fn to_wire(path: impl AsRef<Path>) -> String {
    name::escape(path.as_ref().as_os_str().as_bytes())
}

pub(crate) fn from_wire(text: &str) -> io::Result<Cow<'_, OsStr>> {
    if !text.contains('\0') {
        return Ok(OsStr::new(text).into());
    }
    let bytes = name::unescape(text).ok_or_else(|| invalid("the path holds a NUL"))?;
    Ok(OsString::from_vec(bytes).into())
}

pub(crate) fn join(root: &str, path: &str) -> String {
    if path.is_empty() || root.is_empty() {
        format!("{root}{path}")
    } else {
        format!("{}/{path}", root.trim_end_matches('/'))
    }
}

/// The directory that holds `path`, as a user has written it, and its name there.
pub(crate) fn split(path: &str) -> Option<(&str, &str)> {
    let path = path.trim_end_matches('/');
    let (parent, name) = match path.rsplit_once('/') {
        Some(("", name)) => ("/", name),
        Some(parts) => parts,
        None if path == "~" => return None,
        None => (".", path),
    };
    is_name(name).then_some((parent, name))
}

pub(crate) fn is_name(name: &str) -> bool {
    name.len() <= MAX_NAME_BYTES
        && !["", ".", ".."].contains(&name)
        && !name.contains('/')
        && from_wire(name).is_ok()
}

/// Whether `path` can be one of a tree's.
pub(crate) fn is_in_tree(path: &str) -> bool {
    path.is_empty()
        || (path.len() <= MAX_PATH_BYTES
            && path.split('/').count() <= MAX_DEPTH
            && path.split('/').all(is_name))
}

pub(crate) fn is_inside(path: &str, dir: &str) -> bool {
    match path.strip_prefix(dir) {
        Some(rest) if dir.is_empty() => !rest.is_empty(),
        Some(rest) => rest.starts_with('/'),
        None => false,
    }
}

/// The order of a scan.
pub(crate) fn order(a: &str, b: &str) -> Ordering {
    if a == b { Ordering::Equal } else { a.split('/').cmp(b.split('/')) }
}

//! Trees of files.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Writes files under `root`, with their directories. A name that ends in `/` is a directory, and a
/// text that begins with `-> ` a link.
pub fn make(root: &Path, files: &[(&str, &str)]) {
    for (name, text) in files {
        let path = root.join(name);
        fs::create_dir_all(if name.ends_with('/') { &path } else { path.parent().unwrap() })
            .unwrap();
        match text.strip_prefix("-> ") {
            _ if name.ends_with('/') => {}
            Some(target) => std::os::unix::fs::symlink(target, path).unwrap(),
            None => fs::write(path, text).unwrap(),
        }
    }
}

/// All that a copy must keep of each path under `root`: mode, time, and a hash of the content.
pub fn describe(root: &Path) -> BTreeMap<PathBuf, (u32, i64, i64, u64)> {
    let mut described = BTreeMap::new();
    let mut waiting = vec![root.to_owned()];
    while let Some(path) = waiting.pop() {
        let found = path.symlink_metadata().unwrap_or_else(|error| panic!("{path:?}: {error}"));
        let mut hasher = std::hash::DefaultHasher::new();
        if found.is_dir() {
            waiting.extend(fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().path()));
        } else if found.is_file() {
            std::hash::Hash::hash(&fs::read(&path).unwrap(), &mut hasher);
        } else {
            std::hash::Hash::hash(&path.read_link().ok(), &mut hasher);
        }
        let facts =
            (found.mode(), found.mtime(), found.mtime_nsec(), std::hash::Hasher::finish(&hasher));
        described.insert(path.strip_prefix(root).unwrap().to_owned(), facts);
    }
    described
}

/// The paths below `root`, in order, with a space between them.
pub fn names(root: &Path) -> String {
    describe(root)
        .keys()
        .skip(1)
        .map(|path| path.display().to_string())
        .collect::<Vec<_>>()
        .join(" ")
}

/// Panics with the first difference.
#[track_caller]
pub fn assert_same(a: &Path, b: &Path) {
    let a = describe(a);
    let b = describe(b);
    a.iter().zip(&b).for_each(|(a, b)| assert_eq!(a, b));
    assert_eq!(a.len(), b.len());
}

//! A root that is a file, or that goes away.

use std::fs::{self, File};
use std::io::ErrorKind;

use super::ChangeKind::{Created, Modified, Removed};
use super::{Scratch, Watcher, next_batch};

fn wait_for_removal(watcher: &Watcher) {
    while !next_batch(watcher).unwrap().changes.contains(&(Vec::new(), Removed)) {}
}

#[test]
fn a_missing_root_is_not_found() {
    let tree = Scratch::with_files(&[]);
    let error = Watcher::start(&tree.path("missing"), tree.filter()).err().unwrap();
    assert_eq!(error.kind(), ErrorKind::NotFound);
}

#[test]
fn the_mode_of_the_root_is_reported() {
    let tree = Scratch::with_files(&[]);
    let watcher = tree.watch();
    tree.chmod("", 0o700);
    assert_eq!(next_batch(&watcher).unwrap().changes, [(Vec::new(), Modified)]);
}

#[test]
fn a_single_file_is_watched_by_its_name() {
    let tree = Scratch::with_files(&["file"]);
    let watcher = Watcher::start(&tree.path("file"), tree.filter()).unwrap();
    let assert_next = |kind| assert_eq!(next_batch(&watcher).unwrap().changes, [(vec![], kind)]);
    for _ in 0..2 {
        tree.write("file.tmp", "text");
        tree.rename("file.tmp", "file");
        assert_next(Created);
        tree.chmod("file", 0o600);
        assert_next(Modified);
        tree.rename("file", "backup");
        assert_next(Removed);
    }
}

#[test]
fn a_removed_root_is_reported_and_then_not_found() {
    let tree = Scratch::with_files(&["d/file"]);
    let watcher = tree.watch();
    // As a shell in the directory would, this holds back the directory's own event.
    let _open = File::open(&tree.root).unwrap();
    fs::remove_dir_all(&tree.root).unwrap();
    wait_for_removal(&watcher);
    assert_eq!(next_batch(&watcher).unwrap_err().kind(), ErrorKind::NotFound);
}

#[test]
fn a_root_moves_away_with_its_ancestor() {
    let tree = Scratch::with_files(&["a/b/c/file"]);
    let watcher = Watcher::start(&tree.path("a/b/c"), tree.filter()).unwrap();
    tree.rename("a", "z");
    wait_for_removal(&watcher);
    assert_eq!(next_batch(&watcher).unwrap_err().kind(), ErrorKind::NotFound);
    assert!(!tree.is_watched("z/b/c"));
}

#[test]
fn a_root_that_is_back_is_watched_again() {
    let tree = Scratch::with_files(&["d/file"]);
    let watcher = tree.watch();
    fs::rename(&tree.root, tree.root.with_file_name("old")).unwrap();
    wait_for_removal(&watcher);
    tree.write("new/file", "");
    assert!(next_batch(&watcher).unwrap().missed);
    tree.write("new/file", "text");
    tree.write("../old/d/file", "text");
    assert_eq!(tree.reports(&watcher).paths(), ["new/file"]);
}

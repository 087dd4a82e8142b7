//! Each kind of change is reported, and the watches follow it.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::time::SystemTime;

use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::thread::{CapabilitySet, capabilities, set_capabilities};

use super::ChangeKind::{Created, Modified, Removed};
use super::{Scratch, next_batch};

#[test]
fn files_are_created_modified_and_removed() {
    let tree = Scratch::with_files(&["d/edited", "d/gone", "chmodded", "touched", "same"]);
    let watcher = tree.watch();
    tree.write("d/new", "text");
    tree.write("d/edited", "text");
    fs::remove_file(tree.path("d/gone")).unwrap();
    tree.chmod("chmodded", 0o700);
    File::open(tree.path("touched")).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    let reports = tree.reports(&watcher);
    assert_eq!(reports.paths(), ["chmodded", "d/edited", "d/gone", "d/new", "touched"]);
    assert_eq!(reports.first_kind("d/new"), Created);
    assert_eq!(reports.first_kind("d/gone"), Removed);
    for path in ["chmodded", "d/edited", "touched"] {
        assert_eq!(reports.first_kind(path), Modified);
    }
    assert!(!reports.missed && !reports.rules_changed);
}

#[test]
fn reading_is_not_reported() {
    let tree = Scratch::with_files(&["d/file"]);
    let watcher = tree.watch();
    fs::read(tree.path("d/file")).unwrap();
    assert_eq!(tree.path("d").read_dir().unwrap().count(), 1);
    assert!(tree.reports(&watcher).kinds.is_empty());
}

#[test]
fn a_name_is_raw_bytes() {
    let tree = Scratch::with_files(&[]);
    let watcher = tree.watch();
    fs::create_dir(tree.root.join(OsStr::from_bytes(b"\xff\n"))).unwrap();
    assert_eq!(next_batch(&watcher).unwrap().changes, [(b"\xff\n".to_vec(), Created)]);
}

#[test]
fn a_file_that_stays_open_is_reported() {
    let tree = Scratch::with_files(&["log"]);
    let watcher = tree.watch();
    let mut log = File::options().append(true).open(tree.path("log")).unwrap();
    for _ in 0..2 {
        log.write_all(b"line\n").unwrap();
        assert_eq!(next_batch(&watcher).unwrap().changes, [(b"log".to_vec(), Modified)]);
    }
}

#[test]
fn a_save_by_rename_is_reported_each_time() {
    let tree = Scratch::with_files(&["file"]);
    let watcher = tree.watch();
    for _ in 0..2 {
        tree.write("file.tmp", "text");
        tree.rename("file.tmp", "file");
        let reports = tree.reports(&watcher);
        assert_eq!(reports.paths(), ["file", "file.tmp"]);
        assert_eq!(reports.kinds["file.tmp"].last(), Some(&Removed));
    }
}

#[test]
fn what_a_new_directory_already_holds_is_created_too() {
    let tree = Scratch::with_files(&[]);
    let watcher = tree.watch();
    tree.while_held(&watcher, || {
        tree.write("a/b/file", "");
        tree.write("a/target/file", "");
    });
    let reports = tree.reports(&watcher);
    assert_eq!(reports.paths(), ["a", "a/b", "a/b/file"]);
    assert!(reports.kinds.values().all(|kinds| kinds == &[Created]));
    assert!(tree.is_watched("a/b"));
    assert!(!tree.is_watched("a/target"));
}

#[test]
fn watches_follow_directories_within_into_and_out_of_the_tree() {
    let tree = Scratch::with_files(&["old/d/file", "leaving/d/file", "../coming/d/file"]);
    let watcher = tree.watch();
    tree.rename("old", "new");
    tree.rename("leaving", "../left");
    tree.rename("../coming", "come");
    let reports = tree.reports(&watcher);
    assert_eq!(reports.first_kind("old"), Removed);
    assert_eq!(reports.first_kind("leaving"), Removed);
    assert_eq!(reports.first_kind("new"), Created);
    assert_eq!(reports.first_kind("come/d/file"), Created);

    for file in ["new/d/file", "../left/d/file", "come/d/file"] {
        tree.write(file, "text");
    }
    assert_eq!(tree.reports(&watcher).paths(), ["come/d/file", "new/d/file"]);
    assert!(!tree.is_watched("../left") && !tree.is_watched("../left/d"));
}

#[test]
fn exchanged_directories_are_both_watched() {
    let tree = Scratch::with_files(&["a/one", "b/two"]);
    let watcher = tree.watch();
    renameat_with(CWD, tree.path("a"), CWD, tree.path("b"), RenameFlags::EXCHANGE).unwrap();
    tree.reports(&watcher);
    tree.write("a/two", "text");
    tree.write("b/one", "text");
    assert_eq!(tree.reports(&watcher).paths(), ["a/two", "b/one"]);
}

#[test]
fn a_link_in_place_of_a_directory_is_not_followed() {
    let tree = Scratch::with_files(&["d/file", "../outside/sub/file"]);
    let watcher = tree.watch();
    tree.while_held(&watcher, || {
        fs::create_dir(tree.path("d/sub")).unwrap();
        fs::remove_dir_all(tree.path("d")).unwrap();
        symlink("../outside", tree.path("d")).unwrap();
    });
    assert_eq!(tree.reports(&watcher).paths(), ["d", "d/file", "d/sub"]);
    assert!(!tree.is_watched("../outside") && !tree.is_watched("../outside/sub"));
}

#[test]
fn a_directory_is_watched_once_it_is_readable() {
    // Root reads everything. Capabilities belong to this thread, and the watcher inherits them.
    let mut sets = capabilities(None).unwrap();
    sets.effective = CapabilitySet::empty();
    set_capabilities(None, sets).unwrap();

    for mode in [0o000, 0o400, 0o100] {
        let tree = Scratch::with_files(&["d/sub/file"]);
        tree.chmod("d", mode);
        let watcher = tree.watch();
        tree.chmod("d", 0o700);
        assert_eq!(tree.reports(&watcher).paths(), ["d"]);
        tree.write("d/sub/file", "text");
        assert_eq!(tree.reports(&watcher).paths(), ["d/sub/file"]);
    }
}

#[test]
fn thousands_of_new_files_are_all_reported() {
    let tree = Scratch::with_files(&[]);
    let watcher = tree.watch();
    for number in 0..3000 {
        tree.write(&format!("{}/{number}", number / 30), "text");
    }
    let reports = tree.reports(&watcher);
    assert!(!reports.missed);
    assert_eq!(reports.kinds.len(), 3000 + 100);
}

#[test]
fn an_overflow_is_missed_and_the_watches_are_repaired() {
    let limit = fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap();
    let limit: usize = limit.trim().parse().unwrap();
    let tree = Scratch::with_files(&["a", "b", "old/file", "leaving/file"]);
    let watcher = tree.watch();
    tree.while_held(&watcher, || {
        // The kernel merges an event with an equal one before it.
        for file in ["a", "b"].iter().cycle().take(limit + 1) {
            tree.chmod(file, 0o600);
        }
        tree.write("made/file", "");
        tree.rename("old", "new");
        tree.rename("leaving", "../left");
    });
    assert!(tree.reports(&watcher).missed);

    for file in ["made/file", "new/file", "../left/file"] {
        tree.write(file, "text");
    }
    assert_eq!(tree.reports(&watcher).paths(), ["made/file", "new/file"]);
    assert!(!tree.is_watched("../left"));
}

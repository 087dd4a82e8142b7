//! What is skipped, and how that changes.

use std::fs;
use std::path::PathBuf;

use super::{Scratch, WatchFilter, Watcher};

#[test]
fn skipped_paths_are_neither_watched_nor_reported() {
    let tree = Scratch::with_files(&["d/target/file"]);
    tree.write(".ignore", "secret");
    let watcher = tree.watch();
    tree.write("d/target/file", "text");
    tree.write("secret", "text");
    let reports = tree.reports(&watcher);
    assert!(reports.kinds.is_empty() && !reports.rules_changed);
    assert!(!tree.is_watched("d/target"));
}

#[test]
fn a_rule_drops_and_adds_watches() {
    for rule_file in [".ignore", "target/index", "../global"] {
        let tree = Scratch::with_files(&["d/sub/file", "target/other"]);
        let watcher = tree.watch();
        for (text, is_watched) in [("d", false), ("", true)] {
            tree.write("../draft", text);
            tree.rename("../draft", rule_file);
            assert!(tree.reports(&watcher).rules_changed);
            assert_eq!(tree.is_watched("d/sub"), is_watched);
        }
    }
}

#[test]
fn the_neighbours_of_a_rule_file_are_not_reported() {
    let tree = Scratch::with_files(&["target/index"]);
    let watcher = tree.watch();
    tree.write("target/other", "");
    tree.write("../other", "");
    let reports = tree.reports(&watcher);
    assert!(reports.kinds.is_empty() && !reports.rules_changed);
}

#[test]
fn the_directory_of_a_rule_file_may_come_and_go() {
    let tree = Scratch::with_files(&["d/file"]);
    let watcher = tree.watch();
    fs::create_dir(tree.path("target")).unwrap();
    tree.reports(&watcher);
    tree.write("target/index", "d");
    tree.reports(&watcher);
    assert!(!tree.is_watched("d"));
    tree.rename("target", "../away");
    tree.reports(&watcher);
    assert!(tree.is_watched("d") && !tree.is_watched("../away"));
}

#[test]
fn rules_come_and_go_with_their_directory() {
    let tree = Scratch::with_files(&["../plain/sub/file", "d/sub/file"]);
    tree.write("d/.ignore", "sub");
    let watcher = tree.watch();
    tree.rename("d", "../ruled");
    tree.rename("../plain", "d");
    assert!(tree.reports(&watcher).rules_changed);
    assert!(tree.is_watched("d/sub"));
    tree.rename("d", "../plain");
    tree.rename("../ruled", "d");
    assert!(tree.reports(&watcher).rules_changed);
    assert!(!tree.is_watched("d/sub"));
}

/// Reads its rule file during the walk, and then changes it before it can be watched.
struct Outrun {
    file: PathBuf,
    skipped: Option<Vec<u8>>,
}

impl WatchFilter for Outrun {
    fn skips(&mut self, path: &[u8], _is_dir: bool) -> bool {
        let skipped = self.skipped.get_or_insert_with(|| fs::read(&self.file).unwrap());
        let skips = skipped == path;
        if skips {
            fs::write(&self.file, "").unwrap();
        }
        skips
    }

    fn is_rule(&self, _path: &[u8]) -> bool {
        false
    }

    fn rule_files(&self) -> Vec<PathBuf> {
        if self.skipped.is_some() { vec![self.file.clone()] } else { Vec::new() }
    }

    fn reload(&mut self) {
        self.skipped = None;
    }
}

#[test]
fn a_rule_file_is_read_again_once_it_is_watched() {
    let tree = Scratch::with_files(&["d/file"]);
    tree.write("../config/rules", "d");
    let filter = Outrun { file: tree.path("../config/rules"), skipped: None };
    let _watcher = Watcher::start(&tree.root, filter).unwrap();
    assert!(tree.is_watched("d"));
}

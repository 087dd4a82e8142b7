use std::fs;

use super::scratch::Scratch;
use crate::git::Reach;

#[test]
fn every_version_is_read_with_either_hash() {
    for format in ["--object-format=sha1", "--object-format=sha256"] {
        let scratch = Scratch::new();
        scratch.git("repo", &["init", format]);
        scratch.write("repo/.gitignore", "*");
        // After it, version 4 needs two bytes to say how much of a path to remove.
        let long = format!("a/{}", "x".repeat(200));
        scratch.track("repo", &[&long, "a/y", "b"]);
        for change in ["--index-version=2", "--skip-worktree", "--index-version=4", "--split-index"]
        {
            scratch.git("repo", &["update-index", change, "b"]);
            assert_eq!(scratch.ignored("repo", &format!("{long} a/y a/z b")), "a/z", "{change}");
        }
    }
}

#[test]
fn a_split_index_deletes_runs_of_shared_entries() {
    let scratch = Scratch::with_repository();
    scratch.write("repo/.gitignore", "*");
    let names: Vec<_> = (100..500).map(|number| number.to_string()).collect();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    scratch.track("repo", &names);
    scratch.git("repo", &["config", "splitIndex.maxPercentChange", "100"]);
    scratch.git("repo", &["update-index", "--split-index"]);
    scratch.git("repo", &[&["update-index", "--force-remove"], &names[140..350]].concat());
    assert_eq!(scratch.ignored("repo", &names.join(" ")), names[140..350].join(" "));

    let shared = scratch.git("repo", &["rev-parse", "--shared-index-path"]);
    let shared = format!("repo/{}", shared.trim());
    fs::remove_file(scratch.path(&shared)).unwrap();
    scratch.assert_fails("repo", &shared, "missing");
}

#[test]
fn a_sparse_directory_is_tracked_and_the_rules_apply_inside_it() {
    let scratch = Scratch::with_repository();
    scratch.track("repo", &["in/old", "out/old"]);
    scratch.git("repo", &["commit", "-m", "m"]);
    scratch.git("repo", &["sparse-checkout", "set", "--cone", "--sparse-index", "in"]);
    assert_eq!(scratch.git("repo", &["ls-files", "--sparse"]), "in/old\nout/\n");
    scratch.write("repo/.gitignore", "*");
    assert_eq!(scratch.ignored("repo", "in/old in/new out/ out/new"), "in/new out/new");
}

#[test]
fn a_damaged_index_is_an_error() {
    let scratch = Scratch::with_repository();
    scratch.track("repo", &["a", "b/c"]);
    let index = fs::read(scratch.path("repo/.git/index")).unwrap();
    for length in 0..index.len() {
        scratch.write("repo/.git/index", &index[..length]);
        scratch.assert_fails("repo", "repo/.git/index", "damaged");
    }

    let (entries, checksum) = index.split_at(index.len() - 20);
    scratch.write("repo/.git/index", [entries, b"next\0\0\0\0", checksum].concat());
    scratch.assert_fails("repo", "repo/.git/index", "\"next\" is not supported");
    scratch.write("repo/.git/index", [b"DIRC\0\0\0\x05", &index[8..]].concat());
    scratch.assert_fails("repo", "repo/.git/index", "version 5");
}

#[test]
fn no_changed_byte_causes_a_panic() {
    let scratch = Scratch::with_repository();
    scratch.track("repo", &["a/b", "a/c"]);
    scratch.git("repo", &["update-index", "--index-version=4", "--split-index"]);
    scratch.track("repo", &["a/d"]);
    let index = fs::read(scratch.path("repo/.git/index")).unwrap();
    for position in 0..index.len() {
        for byte in [0, 0x7f, 0xff] {
            let mut changed = index.clone();
            changed[position] = byte;
            scratch.write("repo/.git/index", changed);
            if let Err(error) = scratch.try_open("repo", Reach::Everywhere) {
                assert!(error.to_string().contains("index"), "{error}");
            }
        }
    }
}

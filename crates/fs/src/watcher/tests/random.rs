//! The promise itself: a model that rescans only what is reported ends equal to the tree.

use std::collections::BTreeMap;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::{fs, io};

use fastrand::Rng;
use rustix::fs::{CWD, RenameFlags, renameat_with};

use super::{MARKER_PREFIX, Scratch};

const SEEDS: u64 = 16;
const ROUNDS: usize = 30;

/// The mode, and the text of a file or a link, by path.
type Model = BTreeMap<PathBuf, (u32, Vec<u8>)>;

#[test]
fn rescanning_what_is_reported_keeps_a_model_true() {
    for seed in 0..SEEDS {
        let mut rng = Rng::with_seed(seed);
        let tree = Scratch::with_files(&["../outside/a/file"]);
        let watcher = tree.watch();
        let mut model = Model::new();
        for round in 0..ROUNDS {
            let mut change_much = || {
                for _ in 0..rng.usize(1..60) {
                    // Many changes do not fit the tree as it is, and fail.
                    _ = change(&tree, &mut rng);
                }
            };
            // The watcher either races with the changes or sees them late.
            if round % 2 == 0 {
                change_much();
            } else {
                tree.while_held(&watcher, change_much);
            }

            let reports = tree.reports(&watcher);
            assert!(!reports.missed, "seed {seed}, round {round}");
            for path in reports.paths() {
                let path = tree.path(path);
                model.retain(|known, _| !known.starts_with(&path));
                if !leads_through_link(&path) {
                    scan(&path, &mut model);
                }
            }
            let mut truth = Model::new();
            scan_entries(&tree.root, &mut truth);
            assert_eq!(model, truth, "seed {seed}, round {round}");
        }
    }
}

fn change(tree: &Scratch, rng: &mut Rng) -> io::Result<()> {
    let path = random_path(tree, rng);
    let other = random_path(tree, rng);
    match rng.u8(..16) {
        0..3 => fs::create_dir_all(path),
        3..8 => fs::write(path, rng.u64(..).to_string()),
        8..11 => fs::rename(path, other),
        11 => Ok(renameat_with(CWD, path, CWD, other, RenameFlags::EXCHANGE)?),
        12 => fs::remove_file(path),
        13 => fs::remove_dir_all(path),
        14 => symlink(other, path),
        _ => fs::set_permissions(path, fs::Permissions::from_mode(0o700 | rng.u32(..0o100))),
    }
}

/// There are few names, so that changes collide.
fn random_path(tree: &Scratch, rng: &mut Rng) -> PathBuf {
    let mut path = if rng.u8(..5) == 0 { tree.path("../outside") } else { tree.root.clone() };
    for _ in 0..rng.usize(1..=3) {
        path.push(rng.choice(["a", "b", "c"]).unwrap());
    }
    if rng.u8(..10) == 0 {
        path.push("target");
    }
    path
}

fn leads_through_link(path: &Path) -> bool {
    path.ancestors().skip(1).any(Path::is_symlink)
}

fn scan(path: &Path, model: &mut Model) {
    let Ok(metadata) = path.symlink_metadata() else { return };
    let is_marker = path.file_name().unwrap().to_string_lossy().starts_with(MARKER_PREFIX);
    if is_marker || (metadata.is_dir() && path.ends_with("target")) {
        return;
    }
    let text = if metadata.is_dir() {
        scan_entries(path, model);
        Vec::new()
    } else if metadata.is_symlink() {
        path.read_link().unwrap().into_os_string().into_encoded_bytes()
    } else {
        fs::read(path).unwrap()
    };
    model.insert(path.to_owned(), (metadata.permissions().mode(), text));
}

fn scan_entries(dir: &Path, model: &mut Model) {
    for entry in dir.read_dir().unwrap() {
        scan(&entry.unwrap().path(), model);
    }
}

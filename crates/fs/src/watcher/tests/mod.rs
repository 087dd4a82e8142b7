//! Tests on real files. Each waits for a report, never for time to pass.

mod changes;
mod lifetime;
mod random;
mod root;
mod rules;

use std::collections::BTreeMap;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;
use std::{fs, io};

use tempfile::TempDir;

use super::{Batch, ChangeKind, WatchFilter, Watcher};

/// Only turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(120);

const MARKER_PREFIX: &str = "marker-";

/// Skips directories named `target`, and the names on the lines of its rule files. Those are
/// `.ignore` in the entry's directory and, for the whole tree, `target/index` and `../global`.
struct Filter {
    root: PathBuf,
    texts: BTreeMap<PathBuf, String>,
}

impl WatchFilter for Filter {
    fn skips(&mut self, path: &[u8], is_dir: bool) -> bool {
        let path = self.root.join(&*String::from_utf8_lossy(path));
        let mut files = self.rule_files();
        files.push(path.with_file_name(".ignore"));
        for file in files {
            let text = self
                .texts
                .entry(file)
                .or_insert_with_key(|file| fs::read_to_string(file).unwrap_or_default());
            if text.lines().any(|name| path.ends_with(name)) {
                return true;
            }
        }
        is_dir && path.ends_with("target")
    }

    fn is_rule(&self, path: &[u8]) -> bool {
        path.ends_with(b".ignore")
    }

    fn rule_files(&self) -> Vec<PathBuf> {
        vec![self.root.join("target/index"), self.root.join("../global")]
    }

    fn reload(&mut self) {
        self.texts.clear();
    }
}

/// A directory `root` in a scratch directory. Paths are relative to it, so `../x` is outside.
struct Scratch {
    root: PathBuf,
    _dir: TempDir,
}

impl Scratch {
    fn with_files(files: &[&str]) -> Self {
        let dir = TempDir::new().unwrap();
        let scratch = Self { root: dir.path().canonicalize().unwrap().join("root"), _dir: dir };
        fs::create_dir(&scratch.root).unwrap();
        for file in files {
            scratch.write(file, "");
        }
        scratch
    }

    fn path(&self, path: &str) -> PathBuf {
        self.root.join(path)
    }

    fn write(&self, path: &str, text: &str) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn rename(&self, from: &str, to: &str) {
        fs::rename(self.path(from), self.path(to)).unwrap();
    }

    fn chmod(&self, path: &str, mode: u32) {
        fs::set_permissions(self.path(path), fs::Permissions::from_mode(mode)).unwrap();
    }

    fn filter(&self) -> Filter {
        Filter { root: self.root.clone(), texts: BTreeMap::new() }
    }

    fn watch(&self) -> Watcher {
        Watcher::start(&self.root, self.filter()).unwrap()
    }

    /// The reports of all that has happened so far. Events come in order, so those end with the
    /// report of a marker that is made now.
    fn reports(&self, watcher: &Watcher) -> Reports {
        let mut reports = Reports::default();
        let mut marker = self.make_marker();
        loop {
            let batch = next_batch(watcher).unwrap();
            let is_last = batch.changes.iter().any(|(path, _)| path == marker.as_bytes());
            if batch.missed {
                marker = self.make_marker();
            }
            reports.add(batch);
            if is_last {
                return reports;
            }
        }
    }

    fn make_marker(&self) -> String {
        let name = format!("{MARKER_PREFIX}{}", fastrand::u64(..));
        symlink("nowhere", self.path(&name)).unwrap();
        name
    }

    /// Keeps the watcher's thread from reading events while `work` runs.
    fn while_held(&self, watcher: &Watcher, work: impl FnOnce()) {
        let (held_sender, held) = mpsc::channel();
        let (release, released) = mpsc::channel::<()>();
        watcher.request(move |_| {
            held_sender.send(()).unwrap();
            _ = released.recv();
        });
        self.make_marker();
        held.recv_timeout(PATIENCE).unwrap();
        work();
        drop(release);
    }

    /// Asks the kernel whether this process has a watch on the directory.
    fn is_watched(&self, dir: &str) -> bool {
        let inode = format!(" ino:{:x} ", self.path(dir).metadata().unwrap().ino());
        let descriptors = Path::new("/proc/self/fdinfo").read_dir().unwrap();
        descriptors.filter_map(|entry| fs::read_to_string(entry.ok()?.path()).ok()).any(|info| {
            info.lines().any(|line| line.starts_with("inotify") && line.contains(&inode))
        })
    }
}

/// Several batches together, without the markers.
#[derive(Default)]
struct Reports {
    missed: bool,
    rules_changed: bool,
    kinds: BTreeMap<String, Vec<ChangeKind>>,
}

impl Reports {
    fn add(&mut self, batch: Batch) {
        self.missed |= batch.missed;
        self.rules_changed |= batch.rules_changed;
        for (path, kind) in batch.changes {
            let path = String::from_utf8(path).unwrap();
            if !path.starts_with(MARKER_PREFIX) {
                self.kinds.entry(path).or_default().push(kind);
            }
        }
    }

    fn paths(&self) -> Vec<&str> {
        self.kinds.keys().map(String::as_str).collect()
    }

    /// Where one batch ends and the next begins depends on timing, so a path may have more.
    fn first_kind(&self, path: &str) -> ChangeKind {
        self.kinds[path][0]
    }
}

fn next_batch(watcher: &Watcher) -> io::Result<Batch> {
    let (sender, receiver) = mpsc::channel();
    watcher.request(move |batch| _ = sender.send(batch));
    let batch = receiver.recv_timeout(PATIENCE).expect("a batch")?;
    assert!(batch.missed || batch.rules_changed || !batch.changes.is_empty());
    assert!(batch.changes.is_sorted_by(|left, right| left.0 < right.0));
    Ok(batch)
}

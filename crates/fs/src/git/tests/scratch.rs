//! A scratch directory with a home of its own, and real git to fill it.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::{fs, io};

use tempfile::TempDir;

use crate::git::{FileKind, Files, Ignores, Reach};

/// The real disk, of which only the scratch directory is within reach.
#[derive(Clone)]
pub(super) struct Disk {
    base: PathBuf,
    pub(super) variables: HashMap<&'static str, OsString>,
    /// Files that may not be read. Modes would not stop a test that runs as root.
    pub(super) denied: Vec<PathBuf>,
    pub(super) calls: Arc<Mutex<Vec<PathBuf>>>,
}

impl Disk {
    fn look_at(&self, path: &Path) -> bool {
        self.calls.lock().unwrap().push(path.to_owned());
        path.starts_with(&self.base)
    }
}

impl Files for Disk {
    fn kind(&self, path: &Path) -> io::Result<Option<FileKind>> {
        if !self.look_at(path) {
            return Ok(None);
        }
        Ok(fs::symlink_metadata(path).ok().map(|metadata| match metadata.file_type() {
            kind if kind.is_file() => FileKind::File,
            kind if kind.is_dir() => FileKind::Dir,
            kind if kind.is_symlink() => FileKind::Link,
            _ => FileKind::Other,
        }))
    }

    fn read(&self, path: &Path, limit: usize) -> io::Result<Option<Vec<u8>>> {
        if !self.look_at(path) || !path.is_file() {
            return Ok(None);
        }
        if self.denied.iter().any(|denied| denied == path) {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        if fs::metadata(path)?.len() > limit as u64 {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        fs::read(path).map(Some)
    }

    fn variable(&self, name: &str) -> Option<OsString> {
        self.variables.get(name).cloned()
    }
}

/// Its methods take paths relative to the scratch directory.
pub(super) struct Scratch {
    pub(super) disk: Disk,
    _dir: TempDir,
}

impl Scratch {
    pub(super) fn new() -> Self {
        let dir = TempDir::new().unwrap();
        let base = dir.path().canonicalize().unwrap();
        let variables = HashMap::from([
            ("HOME", base.join("home").into()),
            ("GIT_CONFIG_SYSTEM", base.join("system").into()),
        ]);
        let disk = Disk { base, variables, denied: Vec::new(), calls: Arc::default() };
        Self { disk, _dir: dir }
    }

    /// With an empty repository at `repo`.
    pub(super) fn with_repository() -> Self {
        let scratch = Self::new();
        scratch.init("repo");
        scratch
    }

    pub(super) fn path(&self, path: &str) -> PathBuf {
        self.disk.base.join(path)
    }

    pub(super) fn write(&self, path: &str, contents: impl AsRef<[u8]>) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    pub(super) fn link(&self, path: &str, target: &str) {
        std::os::unix::fs::symlink(self.path(target), self.path(path)).unwrap();
    }

    pub(super) fn git(&self, dir: &str, arguments: &[&str]) -> String {
        fs::create_dir_all(self.path(dir)).unwrap();
        let output = Command::new("git")
            .args(["--literal-pathspecs", "-c", "user.name=n", "-c", "user.email=n@example.com"])
            .args(arguments)
            .current_dir(self.path(dir))
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .envs(&self.disk.variables)
            .output()
            .expect("these tests need git");
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "git {arguments:?}: {stderr}");
        String::from_utf8(output.stdout).unwrap()
    }

    pub(super) fn init(&self, dir: &str) {
        self.git(dir, &["init", "--template=", "--initial-branch=main"]);
    }

    /// Creates files in a repository and adds them, whatever its rules say.
    pub(super) fn track(&self, dir: &str, files: &[&str]) {
        for file in files {
            self.write(&format!("{dir}/{file}"), "");
        }
        self.git(dir, &[&["add", "--force", "--"], files].concat());
    }

    pub(super) fn track_submodule(&self, dir: &str, path: &str) {
        let hash = "1".repeat(40);
        self.git(dir, &["update-index", "--add", "--cacheinfo", "160000", &hash, path]);
    }

    pub(super) fn try_open(&self, root: &str, reach: Reach) -> io::Result<Ignores> {
        Ignores::new(Box::new(self.disk.clone()), &self.path(root), reach)
    }

    pub(super) fn open(&self, root: &str) -> Ignores {
        self.try_open(root, Reach::Everywhere).unwrap()
    }

    /// Those of `paths` that are ignored. Both lists are separated by spaces.
    pub(super) fn ignored(&self, root: &str, paths: &str) -> String {
        ignored_by(&mut self.open(root), paths)
    }

    /// Checks that opening `root` fails with a message that names `file` and gives `reason`.
    #[track_caller]
    pub(super) fn assert_fails(&self, root: &str, file: &str, reason: &str) {
        let error = self.try_open(root, Reach::Everywhere).err().expect("an error").to_string();
        assert!(error.contains(self.path(file).to_str().unwrap()), "{error}");
        assert!(error.contains(reason), "{error}");
    }
}

/// A directory is written with a slash at its end.
pub(super) fn ignored_by(ignores: &mut Ignores, paths: &str) -> String {
    let mut ignored = Vec::new();
    for path in paths.split(' ') {
        let bare = path.trim_end_matches('/');
        if ignores.is_ignored(bare.as_bytes(), path.ends_with('/')).unwrap() {
            ignored.push(path);
        }
    }
    ignored.join(" ")
}

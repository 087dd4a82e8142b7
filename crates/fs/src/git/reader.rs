//! Reads files within the reach and the budget, and remembers which ones a verdict rests on.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use super::budget::{Budget, Charge, over_budget};
use super::{FileKind, Files, Reach, in_file, invalid};

/// Of one file of rules or configuration. Large real ones have tens of kilobytes.
pub(super) const MAX_TEXT_BYTES: usize = 1 << 20;

/// Of a path that one file gives for another. Linux opens no longer one.
const MAX_PATH_BYTES: usize = 4096;

/// A generous estimate of what a set takes for each path, besides the path's bytes.
const SET_ENTRY_BYTES: usize = 96;

pub(super) struct Contents {
    pub(super) bytes: Vec<u8>,
    pub(super) charge: Charge,
}

pub(super) struct Reader {
    files: Box<dyn Files>,
    root: PathBuf,
    pub(super) reach: Reach,
    pub(super) budget: Budget,
    rule_files: BTreeSet<PathBuf>,
    rule_files_charge: Charge,
}

impl Reader {
    pub(super) fn new(files: Box<dyn Files>, root: &Path, reach: Reach) -> Self {
        let budget = Budget::default();
        let rule_files_charge = budget.empty_charge();
        Self {
            files,
            root: root.to_owned(),
            reach,
            budget,
            rule_files: BTreeSet::new(),
            rule_files_charge,
        }
    }

    pub(super) fn rule_files(&self) -> Vec<PathBuf> {
        self.rule_files.iter().cloned().collect()
    }

    pub(super) fn variable(&self, name: &str) -> Option<OsString> {
        self.files.variable(name)
    }

    /// Like git, this finds nothing in a directory that may not be searched.
    pub(super) fn kind(&self, path: &Path) -> io::Result<Option<FileKind>> {
        absent_if_denied(self.files.kind(path)).map_err(|error| in_file(path, error))
    }

    /// Reads a file and lists it among the rule files, whether or not it exists.
    pub(super) fn consult(&mut self, path: &Path, limit: usize) -> io::Result<Option<Contents>> {
        self.add_rule_file(path)?;
        self.read(path, limit)
    }

    pub(super) fn add_rule_file(&mut self, path: &Path) -> io::Result<()> {
        if self.is_in_reach(path) && !self.rule_files.contains(path) {
            let bytes = path.as_os_str().len() + SET_ENTRY_BYTES;
            self.rule_files_charge.add(bytes).map_err(|error| in_file(path, error))?;
            self.rule_files.insert(path.to_owned());
        }
        Ok(())
    }

    pub(super) fn read(&self, path: &Path, limit: usize) -> io::Result<Option<Contents>> {
        if !self.is_in_reach(path) || self.could_leave_reach(path)? {
            return Ok(None);
        }
        self.read_in_reach(path, limit)
    }

    /// Reads a file that is known to be within reach, which saves round trips.
    pub(super) fn read_in_reach(&self, path: &Path, limit: usize) -> io::Result<Option<Contents>> {
        let left = self.budget.left();
        let mut bytes = match self.files.read(path, limit.min(left)) {
            Ok(Some(bytes)) => bytes,
            Ok(None) => return Ok(None),
            Err(error) if error.kind() == io::ErrorKind::FileTooLarge && left < limit => {
                return Err(in_file(path, over_budget()));
            }
            Err(error) => return Err(in_file(path, error)),
        };
        bytes.shrink_to_fit();
        let charge = self.budget.charge(bytes.len()).map_err(|error| in_file(path, error))?;
        Ok(Some(Contents { bytes, charge }))
    }

    /// Joins `path` to `dir`, and removes each `..` that does not come after a link.
    pub(super) fn join(&self, dir: &Path, path: &[u8]) -> io::Result<PathBuf> {
        if path.len() > MAX_PATH_BYTES {
            return Err(invalid(format!("it names a path of more than {MAX_PATH_BYTES} bytes")));
        }
        let mut joined = PathBuf::new();
        for part in dir.join(OsStr::from_bytes(path)).components() {
            if part == Component::ParentDir && self.has_plain_parent(&joined)? {
                joined.pop();
            } else {
                joined.push(part);
            }
        }
        Ok(joined)
    }

    /// Whether `dir/..` is `dir` without its last part.
    fn has_plain_parent(&self, dir: &Path) -> io::Result<bool> {
        // The root is resolved, so no link leads to it.
        if self.root.starts_with(dir) {
            return Ok(true);
        }
        if dir.ends_with("..") || !self.is_in_reach(dir) {
            return Ok(false);
        }
        Ok(self.kind(dir)? != Some(FileKind::Link))
    }

    fn is_in_reach(&self, path: &Path) -> bool {
        let climbs = || path.components().any(|part| part == Component::ParentDir);
        self.reach == Reach::Everywhere || (path.starts_with(&self.root) && !climbs())
    }

    /// Whether there is a reach to leave, and a link between the root and `path`.
    fn could_leave_reach(&self, path: &Path) -> io::Result<bool> {
        if self.reach == Reach::Everywhere {
            return Ok(false);
        }
        let mut walked = self.root.clone();
        for part in path.components().skip(self.root.components().count()) {
            walked.push(part);
            if self.kind(&walked)? == Some(FileKind::Link) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

pub(super) fn absent_if_denied<T>(result: io::Result<Option<T>>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(None),
        other => other,
    }
}

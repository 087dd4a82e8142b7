//! The globs in a call: which names they aim at, and which files they match now.

use std::cell::Cell;
use std::path::Path;

use crate::access::{Access, Form, resolve};

/// How many names one glob of a call is tried as.
const MAX_CANDIDATES: usize = 256;

/// How many directory entries are looked at for the globs of one call.
const MAX_ENTRIES: usize = 20_000;

/// Permission to look at the disk, for one call.
pub(super) struct Disk {
    is_allowed: bool,
    /// Whether a rule would have looked.
    pub(super) was_wanted: Cell<bool>,
    entries_left: Cell<usize>,
}

impl Disk {
    pub(super) fn allowed() -> Self {
        Self { is_allowed: true, was_wanted: false.into(), entries_left: MAX_ENTRIES.into() }
    }

    /// For a thread that must not block.
    pub(super) fn forbidden() -> Self {
        Self { is_allowed: false, ..Self::allowed() }
    }

    pub(super) fn exists(&self, path: &str) -> bool {
        self.may_look() && Path::new(path).symlink_metadata().is_ok()
    }

    fn may_look(&self) -> bool {
        self.was_wanted.set(true);
        self.entries_left.update(|left| left.saturating_sub(1));
        self.is_allowed && self.entries_left.get() > 0
    }

    /// The files, but not the directories, that a shell would put in the place of `pattern`.
    pub(super) fn expand(&self, pattern: &str) -> Vec<String> {
        let mut paths = vec![String::new()];
        for name in pattern.split('/').skip(1) {
            let mut next = Vec::new();
            for path in &paths {
                if self.may_look() {
                    next.push(format!("{path}/{name}"));
                }
                if is_wild(name) && self.may_look() {
                    let entries =
                        std::fs::read_dir(format!("{path}/")).into_iter().flatten().flatten();
                    let names = entries
                        .take_while(|_| self.may_look())
                        .filter_map(|it| it.file_name().into_string().ok());
                    next.extend(
                        names
                            .filter(|it| glob_takes(name, it, Form::Glob))
                            .map(|it| format!("{path}/{it}")),
                    );
                }
            }
            paths = next;
        }
        paths.retain(|path| Path::new(path).is_file());
        paths
    }
}

/// The paths that `access` becomes with names of `example` in the place of its globs.
pub(super) fn candidates(access: &Access, example: &str) -> Vec<String> {
    let mut paths = vec![String::new()];
    for name in access.path.split('/').skip(1) {
        let mut next = Vec::new();
        for path in paths.iter().take(MAX_CANDIDATES) {
            if name == "**" {
                next.push(path.clone());
                // It may stand for the example's own directories, if a name follows it.
                let folder = example.rsplit_once('/').map_or("", |it| it.0);
                if folder.starts_with(&format!("{path}/")) && !access.path.ends_with("**") {
                    next.push(folder.into());
                }
                continue;
            }
            next.push(format!("{path}/{name}"));
            let aimed =
                example.split('/').filter(|it| is_wild(name) && aims_at(name, it, access.form));
            next.extend(aimed.map(|it| format!("{path}/{it}")));
        }
        paths = next;
    }
    paths.iter().map(|path| resolve("/", path)).collect()
}

pub(super) fn is_wild(name: &str) -> bool {
    name.bytes().any(|byte| matches!(byte, b'*' | b'?' | b'['))
}

/// Whether `glob` spells out `name`. One that starts with `*` must do so from the name's start.
pub(super) fn aims_at(glob: &str, name: &str, form: Form) -> bool {
    let last = glob.bytes().next_back().filter(u8::is_ascii_alphanumeric);
    if last.is_some() && name.bytes().next_back() != last {
        return false;
    }
    let spelled = glob.trim_start_matches('*');
    let says_enough = glob.starts_with('.') || spelled.contains(char::is_alphanumeric);
    let stem = name.trim_start_matches(['.', '*', '\u{1}']);
    let has_dot = name.contains('.');
    says_enough
        && glob_takes(glob, name, form)
        && (spelled == glob
            || fast_glob::glob_match(spelled, stem)
            || has_dot && fast_glob::glob_match(spelled, format!(".{stem}")))
}

fn glob_takes(glob: &str, name: &str, form: Form) -> bool {
    let hides = form == Form::Glob && name.starts_with('.') && !glob.starts_with('.');
    // Braces that are left were quoted, and the matcher can take ages over them.
    !hides && !glob.contains('{') && !glob.starts_with('!') && fast_glob::glob_match(glob, name)
}

//! The globs in a call: which names they aim at.

use crate::access::{Access, Form, resolve};

/// How many names one glob of a call is tried as.
const MAX_CANDIDATES: usize = 256;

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

pub(super) fn glob_takes(glob: &str, name: &str, form: Form) -> bool {
    let hides = form == Form::Glob && name.starts_with('.') && !glob.starts_with('.');
    // Braces that are left were quoted, and the matcher can take ages over them.
    !hides && !glob.contains('{') && !glob.starts_with('!') && fast_glob::glob_match(glob, name)
}

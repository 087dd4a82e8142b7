//! The files that a call names.

use std::path::Path;
use std::sync::LazyLock;

use path_clean::PathClean;

use crate::shell::text::expand_braces;

/// How much text the braces of one filter or rule may make.
pub(crate) const BRACE_BYTES: usize = 64 << 10;

static HOME: LazyLock<String> =
    LazyLock::new(|| resolve("/", &std::env::home_dir().unwrap_or_default().to_string_lossy()));

/// The directories that paths are relative to. All are absolute and clean.
pub(crate) struct Places {
    pub(crate) project: String,
    pub(crate) directory: String,
    pub(crate) home: String,
}

impl Places {
    /// Either may be empty. If both are, `fallback` stands for them.
    pub(crate) fn new(project: &str, directory: &str, fallback: &str) -> Self {
        let known = [project, directory].into_iter().find(|path| !path.is_empty());
        let project = known.map_or_else(|| fallback.to_owned(), |path| resolve(fallback, path));
        Self { directory: resolve(&project, directory), project, home: HOME.clone() }
    }

    /// The same as [`resolve`], but `~` is the home directory.
    pub(crate) fn resolve_from(&self, directory: &str, path: &str) -> String {
        match path.strip_prefix('~') {
            Some(rest) if rest.is_empty() || rest.starts_with('/') => {
                resolve(&self.home, rest.trim_start_matches('/'))
            }
            _ => resolve(directory, path),
        }
    }
}

/// Where `path` leads from the clean `directory`, without `.` and `..`.
pub(crate) fn resolve(directory: &str, path: &str) -> String {
    let is_clean = |path: &[u8]| {
        path.split(|byte| *byte == b'/').all(|name| !matches!(name, b"" | b"." | b".."))
    };
    match path.as_bytes() {
        b"" | b"." => directory.to_owned(),
        [b'/', rest @ ..] if is_clean(rest) => path.to_owned(),
        relative if is_clean(relative) => [directory.trim_end_matches('/'), "/", path].concat(),
        _ => Path::new(directory).join(path).clean().to_string_lossy().into_owned(),
    }
}

/// A file that a call names.
pub(crate) struct Access {
    /// Absolute and clean.
    pub(crate) path: String,
    pub(crate) usage: Use,
    pub(crate) form: Form,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Use {
    Read,
    Write,
    ReadAndWrite,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Form {
    Name,
    /// A word that may as well be something else.
    NameIfItExists,
    /// A glob that the shell expands. Its wildcards match no leading dot.
    Glob,
    /// A glob that picks the files of a search.
    Filter,
}

impl Access {
    /// A search of `directory` for the files that `filter` picks.
    pub(crate) fn filters(directory: &str, filter: &str) -> impl Iterator<Item = Self> {
        let filters = expand_braces(filter, BRACE_BYTES).unwrap_or_else(|| vec![filter.into()]);
        filters.into_iter().map(move |filter| {
            // A name alone is looked for at any depth, and so is find's `*/name`.
            let filter = match filter.strip_prefix("*/") {
                Some(rest) => format!("**/{rest}"),
                None if filter.contains('/') => filter,
                None => format!("**/{filter}"),
            };
            Self { path: resolve(directory, &filter), usage: Use::Read, form: Form::Filter }
        })
    }
}

//! What a path means.

use std::path::Path;

use path_clean::PathClean;

/// The directories of the sandbox, as one call sees them. All are absolute.
#[derive(Debug, Clone, Default)]
pub(crate) struct Place {
    pub(crate) home: String,
    pub(crate) project: String,
    /// Where the model's last `cd` has led.
    pub(crate) directory: String,
}

impl Place {
    /// An absolute path without `.` and `..`. The policy judges this text, and the sandbox gets it.
    pub(crate) fn resolve(&self, path: &str) -> String {
        let path = match Path::new(path).strip_prefix("~") {
            Ok(rest) => Path::new(&self.home).join(rest),
            Err(_) => Path::new(&self.directory).join(path),
        };
        path.clean().to_string_lossy().into_owned()
    }

    /// The short form of an absolute path, which [`resolve`](Self::resolve) turns back.
    pub(crate) fn shorten<'a>(&self, path: &'a str) -> &'a str {
        match Path::new(path).strip_prefix(&self.directory).ok().and_then(Path::to_str) {
            Some("") => ".",
            Some(relative) if !relative.starts_with('~') => relative,
            _ => path,
        }
    }
}

//! Which files git ignores, worked out without a git program. Start at [`Ignores`].
//!
//! The files that decide it may come from an untrusted sandbox. So the parsers are our own:
//! they keep only what a verdict needs, and count their memory against one budget.

mod bitmap;
mod budget;
mod config;
mod config_syntax;
mod cursor;
mod environment;
mod files;
mod git_dir;
mod glob;
mod ignores;
mod index;
mod reader;
mod repository;
mod rules;
mod stack;
#[cfg(test)]
mod tests;
mod tracked;

use std::io;
use std::path::Path;

pub(crate) use self::files::{FileKind, Files, Reach};
pub(crate) use self::ignores::Ignores;

/// Whether ASCII letters match in either case (`core.ignoreCase`).
#[derive(Clone, Copy, Default, PartialEq)]
enum Case {
    #[default]
    Sensitive,
    Insensitive,
}

impl Case {
    fn fold(self, byte: u8) -> u8 {
        match self {
            Self::Sensitive => byte,
            Self::Insensitive => byte.to_ascii_lowercase(),
        }
    }
}

fn invalid(message: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, message.into())
}

/// Names the file that an error is about.
fn in_file(path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

fn without_bom(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}

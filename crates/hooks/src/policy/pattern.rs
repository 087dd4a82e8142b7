//! Regular expressions and globs, which cost next to nothing until they may match.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use regex_syntax::hir::literal::Extractor;
use serde::Deserialize;

/// About as long as compiling takes.
const MAX_LOOKS: usize = 500;

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Regex {
    pub(super) text: String,
    /// Every match starts with one of these. Compiling takes longer than a whole `hooks run`.
    starts: Option<Vec<memchr::memmem::Finder<'static>>>,
    /// How often those were looked for. In a daemon the compiled expression soon pays.
    looks: AtomicUsize,
    compiled: OnceLock<Option<regex::Regex>>,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum BadPattern {
    #[error("bad regular expression: {}", .0.to_string().lines().last().unwrap_or_default().trim_start_matches("error: "))]
    Regex(Box<regex_syntax::Error>),
    #[error("bad glob: {0}")]
    Glob(#[from] fast_glob::Error),
    #[error("expected the first words of a command")]
    NoCommand,
    #[error("`{0}` starts with a typographic dash or quote, which no command has; retype it")]
    Typeset(String),
}

/// Text as its author saw it. Pasting from a web page or a chat brings spaces that are not ASCII,
/// and characters with no width.
pub(super) fn as_typed(text: &str) -> String {
    let is_invisible = |letter: &char| {
        matches!(letter, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}')
    };
    let plain =
        |letter: char| if letter.is_whitespace() && !letter.is_ascii() { ' ' } else { letter };
    text.chars().filter(|letter| !is_invisible(letter)).map(plain).collect()
}

impl TryFrom<String> for Regex {
    type Error = BadPattern;

    fn try_from(text: String) -> Result<Self, BadPattern> {
        let parsed = regex_syntax::parse(&text).map_err(|error| BadPattern::Regex(error.into()))?;
        let starts = Extractor::new().limit_class(2).limit_total(16).extract(&parsed);
        let starts = starts.literals().map(|starts| {
            starts
                .iter()
                .map(|start| memchr::memmem::Finder::new(start.as_bytes()).into_owned())
                .collect()
        });
        Ok(Self { text, starts, looks: 0.into(), compiled: OnceLock::new() })
    }
}

impl Regex {
    /// None if the expression turns out too large to compile.
    pub(super) fn is_match(&self, subject: &str) -> Option<bool> {
        let is_absent = |start: &memchr::memmem::Finder| start.find(subject.as_bytes()).is_none();
        let is_hopeless =
            || self.starts.as_ref().is_some_and(|starts| starts.iter().all(is_absent));
        if self.compiled.get().is_none()
            && self.looks.fetch_add(1, Relaxed) < MAX_LOOKS
            && is_hopeless()
        {
            return Some(false);
        }
        match self.compiled.get_or_init(|| regex::Regex::new(&self.text).ok()) {
            Some(regex) => Some(regex.is_match(subject)),
            None => is_hopeless().then_some(false),
        }
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Glob {
    pub(super) text: String,
    /// Every match holds this, and looking for it is far quicker than trying `**`.
    core: memchr::memmem::Finder<'static>,
}

impl TryFrom<String> for Glob {
    type Error = BadPattern;

    fn try_from(text: String) -> Result<Self, BadPattern> {
        fast_glob::validate(&text)?;
        Ok(Self::new(text))
    }
}

impl Glob {
    pub(super) fn new(text: String) -> Self {
        let simple = text.split(['!', '{', '[', '\\']).next().unwrap_or_default();
        let core = simple.split(['*', '?', '/']).max_by_key(|run| run.len()).unwrap_or_default();
        Self { core: memchr::memmem::Finder::new(core).into_owned(), text }
    }

    pub(super) fn may_match(&self, text: &str) -> bool {
        self.core.find(text.as_bytes()).is_some()
    }

    pub(super) fn is_match(&self, text: &str) -> bool {
        self.text == text || self.may_match(text) && fast_glob::glob_match(&self.text, text)
    }
}

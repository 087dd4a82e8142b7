//! Regular expressions and globs, which cost next to nothing until they may match.

use std::sync::OnceLock;

use regex_syntax::hir::literal::{Extractor, Literal};
use serde::Deserialize;

use super::pairs::Pairs;

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Regex {
    pub(super) text: String,
    /// Every match starts with one of these. Compiling takes longer than a whole `hooks run`.
    starts: Option<Vec<(Pairs, Vec<u8>)>>,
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
        let with_pairs = |start: &Literal| (Pairs::of([start.as_bytes()]), start.as_bytes().into());
        let starts = starts.literals().map(|starts| starts.iter().map(with_pairs).collect());
        Ok(Self { text, starts, compiled: OnceLock::new() })
    }
}

impl Regex {
    /// False only if no text with these pairs can match.
    pub(super) fn may_match(&self, pairs: &Pairs) -> bool {
        self.starts
            .as_ref()
            .is_none_or(|starts| starts.iter().any(|(start, _)| pairs.may_hold(start)))
    }

    /// None if the expression turns out too large to compile.
    pub(super) fn is_match(&self, subject: &str) -> Option<bool> {
        if let Some(Some(regex)) = self.compiled.get() {
            return Some(regex.is_match(subject));
        }
        let is_absent =
            |(_, start): &(_, Vec<u8>)| memchr::memmem::find(subject.as_bytes(), start).is_none();
        if self.starts.as_ref().is_some_and(|starts| starts.iter().all(is_absent)) {
            return Some(false);
        }
        let regex = self.compiled.get_or_init(|| regex::Regex::new(&self.text).ok());
        regex.as_ref().map(|regex| regex.is_match(subject))
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Glob {
    pub(super) text: String,
    /// Those of a word that every match holds.
    core: Pairs,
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
        Self { core: Pairs::of([core.as_bytes()]), text }
    }

    /// False only if no text with these pairs can match.
    pub(super) fn may_match(&self, pairs: &Pairs) -> bool {
        pairs.may_hold(&self.core)
    }

    pub(super) fn is_match(&self, text: &str) -> bool {
        self.text == text || fast_glob::glob_match(&self.text, text)
    }
}

//! A client's regular expression, which matches within one line.

use std::ops::Range;

use regex_automata::Input;
use regex_automata::meta::{BuildError, Regex};
use regex_syntax::hir::{Hir, HirKind};
use sandwire_session_proto::jobs::MAX_PATTERN_BYTES;

/// Enough for about a hundred `\w`, each of which stands for all of Unicode's letters.
const COMPILED_BYTES: usize = 4 << 20;

pub(super) struct Pattern(Regex);

#[derive(Debug, thiserror::Error)]
pub(crate) enum BadPattern {
    #[error("the pattern is longer than {MAX_PATTERN_BYTES} bytes")]
    TooLong,
    #[error("the pattern is no regular expression: {}", syntax_fault(.0))]
    Syntax(Box<regex_syntax::Error>),
    #[error("the pattern has a newline, but it is matched against one line at a time")]
    Newline,
    #[error("the pattern is too complex: compiled, it may take {} MiB", COMPILED_BYTES >> 20)]
    TooComplex(#[source] Box<BuildError>),
}

/// The error's own text takes several lines.
fn syntax_fault(error: &regex_syntax::Error) -> &dyn std::fmt::Display {
    match error {
        regex_syntax::Error::Parse(error) => error.kind(),
        regex_syntax::Error::Translate(error) => error.kind(),
        error => error,
    }
}

impl Pattern {
    pub(super) fn new(text: &str) -> Result<Self, BadPattern> {
        if text.len() > MAX_PATTERN_BYTES {
            return Err(BadPattern::TooLong);
        }
        let mut parser =
            regex_syntax::ParserBuilder::new().multi_line(true).crlf(true).utf8(false).build();
        let hir = parser.parse(text).map_err(|error| BadPattern::Syntax(error.into()))?;
        if has_newline(&hir) {
            return Err(BadPattern::Newline);
        }
        let config = Regex::config()
            .nfa_size_limit(Some(COMPILED_BYTES))
            .utf8_empty(false)
            .which_captures(regex_automata::nfa::thompson::WhichCaptures::Implicit);
        let regex = Regex::builder().configure(config).build_from_hir(&hir);
        regex.map(Self).map_err(|error| BadPattern::TooComplex(error.into()))
    }

    /// The first match within one of the lines at `lines` of `text`. Assertions such as `$` also
    /// see the bytes around those.
    pub(super) fn find(&self, text: &[u8], lines: Range<usize>) -> Option<Range<usize>> {
        let find = |span| Some(self.0.search(&Input::new(text).range(span))?.range());
        // All lines at once is far faster, but a class such as `\s` can then take a newline.
        let found = find(lines.clone())?;
        if !text[found.clone()].contains(&b'\n') {
            return Some(found);
        }
        let mut start = lines.start;
        for line in text[lines].split(|&byte| byte == b'\n') {
            if let Some(found) = find(start..start + line.len()) {
                return Some(found);
            }
            start += line.len() + 1;
        }
        None
    }
}

fn has_newline(hir: &Hir) -> bool {
    match hir.kind() {
        HirKind::Literal(literal) => literal.0.contains(&b'\n'),
        kind => kind.subs().iter().any(has_newline),
    }
}

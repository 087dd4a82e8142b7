//! A query's patterns, compiled as ripgrep does it, but within limits.

use std::io;

use grep_regex::{ErrorKind, RegexMatcher, RegexMatcherBuilder};
use sandwire_fs_proto::{Binary, Boundary, Case, Query};

use crate::error::invalid;

/// Parsing comes before the limit below, and takes up to 3 KiB for each byte of `\w\w\w…`.
const MAX_REGEX_BYTES: usize = 32 << 10;
const MAX_FIXED_BYTES: usize = 256 << 10;

const MAX_COMPILED_BYTES: usize = 64 << 20;

/// For each thread. A pattern that needs more is only slower.
const MAX_CACHE_BYTES: usize = 16 << 20;

pub(super) fn compile(query: &Query) -> io::Result<RegexMatcher> {
    let max_bytes = if query.fixed_strings { MAX_FIXED_BYTES } else { MAX_REGEX_BYTES };
    if query.patterns.iter().map(|pattern| pattern.len().max(1)).sum::<usize>() > max_bytes {
        return Err(invalid(&format!("the patterns may have up to {} KiB", max_bytes >> 10)));
    }
    let mut builder = RegexMatcherBuilder::new();
    builder
        .multi_line(true)
        .size_limit(MAX_COMPILED_BYTES)
        .dfa_size_limit(MAX_CACHE_BYTES)
        .fixed_strings(query.fixed_strings)
        .case_insensitive(query.case == Case::Insensitive)
        .case_smart(query.case == Case::Smart)
        .word(query.boundary == Boundary::Word)
        .whole_line(query.boundary == Boundary::Line)
        .crlf(query.crlf)
        .ban_byte((query.binary != Binary::Text).then_some(0));
    if query.multiline {
        builder.line_terminator(None).dot_matches_new_line(query.dot_matches_newline);
    } else if !query.crlf {
        builder.line_terminator(Some(b'\n'));
    }
    builder.build_many(&query.patterns).map_err(|error| {
        invalid(&match error.kind() {
            ErrorKind::NotAllowed(_) => "a pattern with a line end needs a multiline search".into(),
            ErrorKind::Banned(_) => {
                "a pattern with a NUL needs binary files searched as text".into()
            }
            ErrorKind::Regex(text) if text.contains("size limit") => {
                "the pattern is too large once it is compiled".into()
            }
            _ => format!("invalid regular expression: {}", reason(&error)),
        })
    })
}

/// The parser's message draws the pattern over several lines, and ends with the reason.
fn reason(error: &grep_regex::Error) -> String {
    let message = error.to_string();
    message.rsplit("\nerror: ").next().unwrap_or(&message).to_owned()
}

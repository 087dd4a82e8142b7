//! Refusing the shapes on which the parser backtracks without end.

use crate::Error;

/// The parser's time multiplies with each level of brackets.
pub(crate) const MAX_DEPTH: usize = 8;

/// Each level of `${a[…]}` takes it some twenty times as long.
const MAX_SUBSCRIPT_DEPTH: usize = 3;

/// Whether `text` is too short to overflow a stack, and has too few brackets to take long.
pub(crate) fn is_harmless(text: &str) -> bool {
    text.len() <= 100 && text.matches(['(', '[', '{']).count() <= MAX_SUBSCRIPT_DEPTH
}

pub(crate) fn check_nesting(tokens: &[brush_parser::Token]) -> Result<(), Error> {
    // Any word that starts as `name[` is tried as an assignment, again for each bracket in it.
    let is_tangled = |word: &str| {
        word.trim_start_matches(|letter: char| letter.is_ascii_alphanumeric() || letter == '_')
            .starts_with('[')
            && !word.starts_with('[')
            && word.matches(['[', '(', '{']).count() > MAX_DEPTH / 2
    };
    if tokens.iter().any(|token| is_tangled(token.to_str())) {
        return Err(Error::TooComplex);
    }
    [("(", ")"), ("case", "esac")].into_iter().try_for_each(|(open, close)| {
        let words = tokens.iter().map(brush_parser::Token::to_str);
        check_depth(
            MAX_DEPTH,
            words.map(|word| isize::from(word == open) - isize::from(word == close)),
        )
    })
}

pub(crate) fn check_brackets(source: &str) -> Result<(), Error> {
    // One quoted string is read in one pass, whatever it holds.
    if source
        .strip_prefix('\'')
        .is_some_and(|rest| rest.find('\'') == Some(rest.len().wrapping_sub(1)))
    {
        return Ok(());
    }
    let Some(from) = source.find(['$', '`', '(']) else { return Ok(()) };
    let kinds =
        [(b'(', b')', MAX_DEPTH), (b'{', b'}', MAX_DEPTH), (b'[', b']', MAX_SUBSCRIPT_DEPTH)];
    kinds.into_iter().try_for_each(|(open, close, most)| {
        let steps = source[from..].bytes().scan(false, |escaped, byte| {
            let closes = byte == close && !*escaped;
            *escaped = byte == b'\\' && !*escaped;
            Some(isize::from(byte == open) - isize::from(closes))
        });
        check_depth(most, steps)
    })
}

fn check_depth(most: usize, steps: impl Iterator<Item = isize>) -> Result<(), Error> {
    let mut depths = steps.scan(0usize, |depth, step| {
        *depth = depth.saturating_add_signed(step);
        Some(*depth)
    });
    if depths.any(|depth| depth > most) { Err(Error::TooComplex) } else { Ok(()) }
}

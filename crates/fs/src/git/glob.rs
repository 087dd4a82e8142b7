//! Git's wildcards: `*`, `?`, `[...]`, `**` and backslash escapes. They match bytes, not
//! characters, and only `**` matches a `/`.

use std::io;

use super::{Case, invalid};

/// For one name against all of its rules: tens of milliseconds. A thousand ordinary rules
/// take a few thousand steps.
const MAX_STEPS: u64 = 10_000_000;

/// Matches patterns, and gives up once they have taken too long together.
pub(super) struct Matcher {
    pub(super) case: Case,
    steps_left: u64,
}

/// A position in the pattern and one in the text.
#[derive(Clone, Copy, Default)]
struct Position {
    pattern: usize,
    text: usize,
}

/// The meaning of a run of asterisks.
enum Stars {
    /// `*`: any part of one name.
    WithinName,
    /// `**/`: any number of directories.
    Directories,
    /// `**\/`: at least one directory.
    SomeDirectories,
    /// `**` at the end.
    Everything,
}

impl Matcher {
    pub(super) fn new(case: Case) -> Self {
        Self { case, steps_left: MAX_STEPS }
    }

    pub(super) fn spend(&mut self, steps: usize) -> io::Result<()> {
        match self.steps_left.checked_sub(steps as u64) {
            Some(left) => self.steps_left = left,
            None => {
                return Err(invalid(format!(
                    "the patterns take more than {MAX_STEPS} steps to match one name"
                )));
            }
        }
        Ok(())
    }

    /// After a mismatch only the latest `*` and the latest `**` are tried further on: they can
    /// take up whatever an earlier one could. So the time is never exponential.
    pub(super) fn matches(&mut self, pattern: &[u8], text: &[u8]) -> io::Result<bool> {
        let mut at = Position::default();
        let mut after_star = None;
        let mut after_directories = None;
        loop {
            self.spend(1)?;
            let rest = &pattern[at.pattern..];
            if rest.starts_with(b"*") {
                let (stars, length) = read_stars(pattern, at.pattern);
                self.spend(length)?;
                at.pattern += length;
                match stars {
                    Stars::Everything => return Ok(true),
                    Stars::WithinName => after_star = Some(at),
                    Stars::Directories => after_directories = Some(at),
                    Stars::SomeDirectories => {
                        let Some(next) = self.skip_directory(text, at)? else { return Ok(false) };
                        at = next;
                        after_directories = Some(at);
                    }
                }
                continue;
            }

            if let Some(&byte) = text.get(at.text) {
                if let Some(length) = self.match_byte(rest, byte)? {
                    at.pattern += length;
                    at.text += 1;
                    if byte == b'/' {
                        after_star = None;
                    }
                    continue;
                }
            } else if rest.is_empty() {
                return Ok(true);
            }

            if let Some(star) = after_star.take()
                && text.get(star.text).is_some_and(|&byte| byte != b'/')
            {
                at = Position { text: star.text + 1, ..star };
                after_star = Some(at);
            } else if let Some(directories) = after_directories
                && let Some(next) = self.skip_directory(text, directories)?
            {
                at = next;
                after_directories = Some(at);
            } else {
                return Ok(false);
            }
        }
    }

    fn skip_directory(&mut self, text: &[u8], at: Position) -> io::Result<Option<Position>> {
        let rest = &text[at.text..];
        let slash = rest.iter().position(|&byte| byte == b'/');
        self.spend(slash.unwrap_or(rest.len()))?;
        Ok(slash.map(|slash| Position { text: at.text + slash + 1, ..at }))
    }

    /// The length of the pattern's first element, if that matches `byte`.
    fn match_byte(&mut self, pattern: &[u8], byte: u8) -> io::Result<Option<usize>> {
        let byte = self.case.fold(byte);
        Ok(match *pattern {
            [] | [b'\\'] => None,
            // Git does not fold the case of an escaped letter.
            [b'\\', escaped, ..] => (escaped == byte).then_some(2),
            [b'?' | b'[', ..] if byte == b'/' => None,
            [b'?', ..] => Some(1),
            [b'[', ..] => self.match_set(pattern, byte)?,
            [literal, ..] => (self.case.fold(literal) == byte).then_some(1),
        })
    }

    /// The length of the `[...]` that starts the pattern, if it is well formed and matches.
    fn match_set(&mut self, pattern: &[u8], byte: u8) -> io::Result<Option<usize>> {
        let other_case = match self.case {
            Case::Sensitive => byte,
            Case::Insensitive => byte.to_ascii_uppercase(),
        };
        let negated = matches!(pattern.get(1), Some(b'!' | b'^'));
        let mut rest = &pattern[1 + usize::from(negated)..];
        let mut found = false;
        let mut range_start = None;
        // The end is looked for after each member, so a `]` that comes first is a member.
        loop {
            self.spend(1)?;
            if let Some(start) = range_start.take()
                && let Some(after_dash) = rest.strip_prefix(b"-")
                && !after_dash.starts_with(b"]")
            {
                let Some((end, after)) = split_literal(after_dash) else { return Ok(None) };
                found |= (start..=end).contains(&byte) || (start..=end).contains(&other_case);
                rest = after;
            } else if let Some((name, after)) = self.split_class(rest)? {
                let Some(is_member) = class_named(name) else { return Ok(None) };
                found |= is_member(&byte) || is_member(&other_case);
                rest = after;
            } else {
                let Some((member, after)) = split_literal(rest) else { return Ok(None) };
                // Git does not fold the case of a single member.
                found |= member == byte;
                range_start = Some(member);
                rest = after;
            }
            if let Some(after) = rest.strip_prefix(b"]") {
                return Ok((found != negated).then_some(pattern.len() - after.len()));
            }
        }
    }

    /// Splits a leading `[:name:]` into the name and what follows.
    fn split_class<'a>(&mut self, set: &'a [u8]) -> io::Result<Option<(&'a [u8], &'a [u8])>> {
        let Some(inside) = set.strip_prefix(b"[:") else { return Ok(None) };
        let end = inside.iter().position(|&byte| byte == b']');
        self.spend(end.unwrap_or(inside.len()))?;
        let Some(end) = end else { return Ok(None) };
        Ok(inside[..end].strip_suffix(b":").map(|name| (name, &inside[end + 1..])))
    }
}

/// The run of asterisks at `start`, and its length with any slash that belongs to it.
fn read_stars(pattern: &[u8], start: usize) -> (Stars, usize) {
    let count = pattern[start..].iter().take_while(|&&byte| byte == b'*').count();
    let starts_name = start == 0 || pattern[start - 1] == b'/';
    if count == 1 || !starts_name {
        return (Stars::WithinName, count);
    }
    match pattern[start + count..] {
        [] => (Stars::Everything, count),
        [b'/', ..] => (Stars::Directories, count + 1),
        [b'\\', b'/', ..] => (Stars::SomeDirectories, count + 2),
        _ => (Stars::WithinName, count),
    }
}

fn split_literal(set: &[u8]) -> Option<(u8, &[u8])> {
    match set {
        [] | [b'\\'] => None,
        [b'\\', byte, rest @ ..] | [byte, rest @ ..] => Some((*byte, rest)),
    }
}

fn class_named(name: &[u8]) -> Option<fn(&u8) -> bool> {
    Some(match name {
        b"alnum" => u8::is_ascii_alphanumeric,
        b"alpha" => u8::is_ascii_alphabetic,
        b"blank" => |byte| b" \t".contains(byte),
        b"cntrl" => u8::is_ascii_control,
        b"digit" => u8::is_ascii_digit,
        b"graph" => u8::is_ascii_graphic,
        b"lower" => u8::is_ascii_lowercase,
        b"print" => |byte| (b' '..=b'~').contains(byte),
        b"punct" => u8::is_ascii_punctuation,
        b"space" => |byte| b" \t\n\r".contains(byte),
        b"upper" => u8::is_ascii_uppercase,
        b"xdigit" => u8::is_ascii_hexdigit,
        _ => return None,
    })
}

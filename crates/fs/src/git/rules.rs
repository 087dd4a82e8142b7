//! The lines of a `.gitignore`, or of a file like it. See gitignore(5).

use std::io;
use std::path::{Path, PathBuf};

use super::budget::Charge;
use super::glob::Matcher;
use super::reader::Contents;
use super::{in_file, without_bom};

/// What the rule that matches a path says about it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Effect {
    Exclude,
    Include,
}

struct Rule {
    pattern: Box<[u8]>,
    effect: Effect,
    only_directories: bool,
    /// Whether the pattern is for the whole path rather than its last name.
    anchored: bool,
    /// What a match ends in, in lower case. It turns most names down in one comparison.
    last_byte: Option<u8>,
}

impl Rule {
    /// A rule, and what an allocator adds to its pattern at most.
    const OVERHEAD_BYTES: usize = size_of::<Self>() + 32;

    fn parse(line: &[u8]) -> Self {
        let (effect, line) = match line.strip_prefix(b"!") {
            Some(rest) => (Effect::Include, rest),
            None => (Effect::Exclude, line),
        };
        let only_directories = line.ends_with(b"/");
        let line = line.strip_suffix(b"/").unwrap_or(line);
        let anchored = line.contains(&b'/');
        let pattern = line.strip_prefix(b"/").unwrap_or(line);
        let last_literal = pattern.last().filter(|byte| !b"*?]".contains(byte));
        let last_byte = last_literal.map(u8::to_ascii_lowercase);
        Self { pattern: pattern.into(), effect, only_directories, anchored, last_byte }
    }
}

/// The effect of the last rule that matches.
fn find_effect(
    rules: &[Rule],
    path: &[u8],
    is_dir: bool,
    matcher: &mut Matcher,
) -> io::Result<Option<Effect>> {
    matcher.spend(rules.len())?;
    let name = last_name(path);
    let last_byte = name.last().map(u8::to_ascii_lowercase);
    for rule in rules.iter().rev() {
        let ends_otherwise = rule.last_byte.is_some() && rule.last_byte != last_byte;
        if ends_otherwise || (rule.only_directories && !is_dir) {
            continue;
        }
        let text = if rule.anchored { path } else { name };
        if matcher.matches(&rule.pattern, text)? {
            return Ok(Some(rule.effect));
        }
    }
    Ok(None)
}

pub(super) fn last_name(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/').next().unwrap_or(path)
}

pub(super) struct RuleFile {
    path: PathBuf,
    rules: Vec<Rule>,
    _charge: Charge,
}

impl RuleFile {
    pub(super) fn parse(path: &Path, contents: Contents) -> io::Result<Self> {
        // The text's charge passes to the patterns, which are parts of it.
        let Contents { bytes, mut charge } = contents;
        let count = rule_lines(&bytes).count();
        let overhead = count * Rule::OVERHEAD_BYTES + path.as_os_str().len();
        charge.add(overhead).map_err(|error| in_file(path, error))?;
        let mut rules = Vec::with_capacity(count);
        rules.extend(rule_lines(&bytes).map(Rule::parse));
        Ok(Self { path: path.to_owned(), rules, _charge: charge })
    }

    /// `path` is relative to the directory that the rules are for.
    pub(super) fn effect_on(
        &self,
        path: &[u8],
        is_dir: bool,
        matcher: &mut Matcher,
    ) -> io::Result<Option<Effect>> {
        find_effect(&self.rules, path, is_dir, matcher).map_err(|error| in_file(&self.path, error))
    }
}

fn rule_lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    without_bom(text).split(|&byte| byte == b'\n').filter_map(rule_in_line)
}

fn rule_in_line(line: &[u8]) -> Option<&[u8]> {
    let line = line.strip_suffix(b"\r").unwrap_or(line);
    // Git takes a line for a C string.
    let line = line.split(|&byte| byte == 0).next()?;
    let line = trim_unescaped_spaces(line);
    (!line.is_empty() && !line.starts_with(b"#")).then_some(line)
}

fn trim_unescaped_spaces(line: &[u8]) -> &[u8] {
    let spaces = line.iter().rev().take_while(|&&byte| byte == b' ').count();
    let end = line.len() - spaces;
    let backslashes = line[..end].iter().rev().take_while(|&&byte| byte == b'\\').count();
    let first_is_escaped = spaces > 0 && backslashes % 2 == 1;
    &line[..end + usize::from(first_is_escaped)]
}

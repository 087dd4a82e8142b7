//! What a `runs` condition looks for in one command.

use std::fmt;

use serde::Deserialize;

use super::pattern::{BadPattern, as_typed};
use crate::access::Places;
use crate::shell::{Arg, Command, Origin, Role, has_unknown};

/// A program with its subcommand words, flags and operands, such as `git push --force`.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(super) struct CommandPattern {
    pub(super) is_exception: bool,
    rule: Command,
    /// The first words after the program, which must come first in a command too.
    subcommands: Vec<Synonyms>,
    flags: Vec<Synonyms>,
    /// Paths, and the words after a flag. They may stand anywhere.
    operands: Vec<String>,
}

/// All names of one flag or subcommand.
type Synonyms = Vec<String>;

/// How a command matches.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Match<'a> {
    No,
    /// Only if this unknown word is what the rule names.
    Doubtful(&'a str),
    Certain,
}

impl Match<'_> {
    fn rank(self) -> u8 {
        match self {
            Self::No => 0,
            Self::Doubtful(_) => 1,
            Self::Certain => 2,
        }
    }

    fn or(self, other: Self) -> Self {
        if other.rank() > self.rank() { other } else { self }
    }

    fn and(self, other: Self) -> Self {
        if other.rank() < self.rank() { other } else { self }
    }
}

impl TryFrom<String> for CommandPattern {
    type Error = BadPattern;

    fn try_from(text: String) -> Result<Self, BadPattern> {
        let text = as_typed(&text);
        let exception = text.trim_start().strip_prefix('!');
        let is_exception = exception.is_some();
        let words = shlex::split(exception.unwrap_or(&text)).filter(|words| !words.is_empty());
        let words = words.ok_or(BadPattern::NoCommand)?;
        if let Some(word) =
            words.iter().find(|word| ["|", "||", "&&", ">", ">>"].contains(&word.as_str()))
        {
            tracing::warn!(
                "`runs` names one command, so {text:?} with its `{word}` will not match a line; use `matches`"
            );
        }
        if let Some(word) =
            words.iter().find(|word| word.starts_with(['–', '—', '−', '‑', '“', '‘']))
        {
            return Err(BadPattern::Typeset(word.clone()));
        }
        let mut rule = Command::of_rule(words.into_iter().map(Arg::plain).collect());
        // In `make *` the star means any arguments, as in the hosts' own rules. In `rm *` it is a path.
        if let [words @ .., last] = &rule.args[..]
            && last.text == "*"
            && !words.is_empty()
            && !rule.takes_files()
        {
            rule = Command::of_rule(words.to_vec());
        }
        let mut subcommands = Vec::new();
        let mut flags = Vec::new();
        let mut operands = Vec::new();
        for (role, text, _) in rule.parts() {
            let is_path = text.contains('/') || text.starts_with(['.', '~', '*', '$']);
            match role {
                Role::Flag => flags.push(rule.synonyms_of(text)),
                Role::Operand if flags.is_empty() && operands.is_empty() && !is_path => {
                    subcommands.push(rule.synonyms_of(text));
                }
                _ => operands.push(text.into()),
            }
        }
        Ok(Self { is_exception, rule, subcommands, flags, operands })
    }
}

impl fmt::Display for CommandPattern {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&Arg::join(&self.rule.args, " "))
    }
}

impl CommandPattern {
    /// A quick test that rules out most commands.
    pub(super) fn may_match(&self, command: &Command) -> bool {
        command.name == self.rule.name || !command.has_plain_name
    }

    /// For rules that deny or ask, so any way to read the command counts.
    pub(super) fn matches<'a>(&self, command: &'a Command, places: &Places) -> Match<'a> {
        let program = if may_be(&command.args[0], &command.name, &self.rule.name) {
            Match::Certain
        } else if has_unknown(&command.name) {
            Match::Doubtful(&command.args[0].text)
        } else {
            return Match::No;
        };
        let has_operand = |wanted: &String| {
            command
                .parts()
                .any(|(role, text, _)| role != Role::Flag && is_same_path(text, wanted, places))
        };
        if !self.has_flags(command) || !self.operands.iter().all(has_operand) {
            return Match::No;
        }
        // Doubt needs a word of the rule to be there. Otherwise `"$PYTHON" x` would match every rule.
        // And `$SUDO cp -rf` is no `rm -rf`.
        let has_only_program = self.flags.is_empty() && self.operands.is_empty();
        if program != Match::Certain
            && self.subcommands.is_empty()
            && (has_only_program || command.names_a_program())
        {
            return Match::No;
        }
        let start = match &command.origin {
            Origin::AfterUnknown(word) => program.and(Match::Doubtful(word)),
            _ => program,
        };
        self.subcommands_in(command, start, program == Match::Certain)
    }

    fn has_flags(&self, command: &Command) -> bool {
        self.flags.iter().all(|wanted| {
            command
                .parts()
                .any(|(role, text, _)| role == Role::Flag && wanted.iter().any(|name| name == text))
        })
    }

    /// Tries all ways to read the command in one pass.
    fn subcommands_in<'a>(
        &self,
        command: &'a Command,
        start: Match<'a>,
        may_be_unknown: bool,
    ) -> Match<'a> {
        let count = self.subcommands.len();
        // The best reading so far that has met exactly this many subcommands.
        let mut met = vec![Match::No; count + 1];
        met[0] = start;
        for (role, text, arg) in command.parts() {
            if !matches!(role, Role::Operand | Role::OperandOrValue) {
                continue;
            }
            let is_unknown = role == Role::Operand && has_unknown(text) && !text.contains('/');
            for (index, wanted) in self.subcommands.iter().enumerate().rev() {
                let doubtful = met[index].and(Match::Doubtful(text));
                let next = if wanted.iter().any(|name| may_be(arg, text, name)) {
                    met[index]
                } else if is_unknown && may_be_unknown {
                    doubtful
                } else {
                    Match::No
                };
                met[index + 1] = met[index + 1].or(next);
                // The word can be passed if it may be an option's value, or stand for options.
                met[index] = match role {
                    Role::OperandOrValue => met[index],
                    _ if is_unknown => doubtful,
                    _ => Match::No,
                };
            }
        }
        met[count]
    }

    /// For rules that allow, so only the plain reading counts. Returns how many of the command's
    /// words the rule spells out.
    pub(super) fn lists(&self, command: &Command) -> Option<usize> {
        let (program, words) = self.rule.args.split_first()?;
        if command.args[0].text != program.text {
            return None;
        }
        // Its last flags may stand anywhere.
        let fixed =
            words.iter().rposition(|word| !word.text.starts_with('-')).map_or(0, |last| last + 1);
        let spells = |indexes: &Vec<usize>| {
            let given = indexes.iter().take(fixed).map(|index| &command.args[*index].text);
            given.eq(words[..fixed].iter().map(|word| &word.text))
        };
        let last_fixed = match fixed {
            0 => 0,
            _ => {
                let first_words = (1..command.args.len()).take(fixed).collect();
                [first_words, command.significant_words()].into_iter().find(spells)?[fixed - 1]
            }
        };
        self.has_flags(command).then_some(last_fixed + 1 + words.len() - fixed)
    }
}

fn may_be(arg: &Arg, text: &str, wanted: &str) -> bool {
    // The matcher knows no classes or groups, and can take ages over braces.
    let is_intricate = || text.contains(['{', '(']) || text.contains("[:");
    // A bare `*`, as in `for test in bin/*`, means no name in particular.
    let is_aimed = || arg.is_pattern && text.contains(char::is_alphanumeric);
    text == wanted || is_aimed() && (is_intricate() || fast_glob::glob_match(text, wanted))
}

/// `~/` is `$HOME`, and `./*` is `*`.
fn is_same_path(text: &str, wanted: &str, places: &Places) -> bool {
    let resolve =
        |path: &str| places.resolve_from(&places.directory, &path.replacen("$HOME", "~", 1));
    text == wanted || !text.is_empty() && resolve(text) == resolve(wanted)
}

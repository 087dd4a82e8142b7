//! One command that a line may run.

use super::arguments::{self, Role, Token};
use super::usage::{self, Operands, Usage};

/// A word, once the shell has expanded it.
#[derive(Debug, Clone, Default)]
pub(crate) struct Arg {
    pub(crate) text: String,
    /// Whether the shell would take it for a glob.
    pub(crate) is_pattern: bool,
}

impl Arg {
    pub(crate) fn plain(text: impl Into<String>) -> Self {
        Self { text: text.into(), is_pattern: false }
    }

    pub(crate) fn join(args: &[Self], separator: &str) -> String {
        args.iter().map(|arg| arg.text.as_str()).collect::<Vec<_>>().join(separator)
    }

    /// The text of a script that has these words.
    pub(super) fn quote(args: &[Self]) -> String {
        args.iter().map(|arg| super::text::quote(&arg.text)).collect::<Vec<_>>().join(" ")
    }

    pub(super) fn replace(args: &[Self], marker: &str, text: &str) -> Vec<Self> {
        args.iter().map(|arg| Self { text: arg.text.replace(marker, text), ..*arg }).collect()
    }
}

/// Why a command is thought to run.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Origin {
    /// It stands in the line.
    Line,
    /// It is made of the words of the command `parent`, from `word` on.
    Words { parent: usize, word: usize },
    /// It stands in a script that the command `parent` has in its `word`, or reads.
    Script { parent: usize, word: usize },
    /// It is one way to read another command, as `yarn tsc` may run `tsc`.
    Guess,
    /// It follows this unknown program, which may be one that starts others.
    AfterUnknown(String),
}

impl Origin {
    pub(crate) fn is_guess(&self) -> bool {
        matches!(self, Self::Guess | Self::AfterUnknown(_))
    }
}

pub(crate) struct Command {
    /// The program and its arguments. Never empty.
    pub(crate) args: Vec<Arg>,
    /// The program, without its directory or version.
    pub(crate) name: String,
    /// Whether the name has no glob and no unknown.
    pub(crate) has_plain_name: bool,
    pub(crate) origin: Origin,
    /// Whether it does nothing that an `allow` rule would have to list.
    pub(crate) is_harmless: bool,
    pub(super) tokens: Vec<Token>,
    pub(super) synonyms: &'static str,
}

impl Command {
    /// The words of a rule, read as those of a line would be.
    pub(crate) fn of_rule(args: Vec<Arg>) -> Self {
        let name = program_name(&args[0].text).to_owned();
        let reading = arguments::read(&name, &args, &[], 0);
        Self::new(args, name, Origin::Line, reading.tokens, &reading.usage)
    }

    pub(super) fn new(
        args: Vec<Arg>,
        name: String,
        origin: Origin,
        tokens: Vec<Token>,
        usage: &Usage,
    ) -> Self {
        Self {
            args,
            name,
            has_plain_name: true,
            origin,
            is_harmless: false,
            tokens,
            synonyms: usage.synonyms,
        }
    }

    /// Its flags (without dashes), their values and its operands, each with the word that holds it.
    pub(crate) fn parts(&self) -> impl Iterator<Item = (Role, &str, &Arg)> + Clone {
        self.tokens.iter().map(|token| (token.role, token.text(&self.args), &self.args[token.word]))
    }

    /// The flags or subcommands that mean the same to this program as `name`, which is among them.
    pub(crate) fn synonyms_of(&self, name: &str) -> Vec<String> {
        match self.synonyms.split(' ').find(|group| group.split('=').any(|it| it == name)) {
            Some(group) => group.split('=').map(str::to_owned).collect(),
            None => vec![name.into()],
        }
    }

    /// The indexes of its arguments, but for the options that only say where or how quietly it works.
    pub(crate) fn significant_words(&self) -> Vec<usize> {
        let significant = self.tokens.iter().filter(|token| !token.is_general);
        let mut words: Vec<_> = significant.map(|token| token.word).collect();
        words.dedup();
        words
    }

    /// Whether its first argument is a program in the table, or Python's `-m`.
    pub(crate) fn names_a_program(&self) -> bool {
        self.args
            .get(1)
            .is_some_and(|arg| arg.text == "-m" || usage::find(&arg.text, &[]).is_some())
    }

    /// Whether its operands are known to be files.
    pub(crate) fn takes_files(&self) -> bool {
        usage::find(&self.name, &[]).is_some_and(|usage| usage.operands == Operands::Files)
    }
}

pub(super) fn base_name(path: &str) -> &str {
    &path[path.bytes().rposition(|byte| byte == b'/').map_or(0, |slash| slash + 1)..]
}

/// `wrangler` for `npm:wrangler@3`, `npm` for `npm.cmd`, `python` for `/usr/bin/python3.12`.
pub(super) fn program_name(word: &str) -> &str {
    let base = base_name(word);
    if base.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-') {
        return base;
    }
    let base =
        base.split_once([':', '#']).map(|it| it.1).filter(|rest| !rest.is_empty()).unwrap_or(base);
    let name = base.split(['@', '=']).next().filter(|name| !name.is_empty()).unwrap_or(base);
    let name = match name.rsplit_once('.') {
        Some((stem, "exe" | "cmd" | "js" | "cjs" | "mjs")) => stem,
        _ => name,
    };
    match name.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '.') {
        unversioned @ ("python" | "pip" | "pypy" | "ruby") => unversioned,
        _ => name,
    }
}

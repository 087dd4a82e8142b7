//! Words, and what the shell would put into them.

use std::ops::Range;

/// One word.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Word {
    /// Without quotes. Expansions stay as they were written.
    pub text: String,
    /// Whether the shell would put other text in its place: it has a variable, a substitution or
    /// braces.
    pub expands: bool,
    /// Whether it has an unquoted `*`, `?` or `[`.
    pub globs: bool,
    /// Whether it has an unquoted `{a,b}` or `{1..2}`.
    pub has_braces: bool,
    /// The parts of the text that the shell replaces, from left to right.
    pub expansions: Vec<Expansion>,
}

/// A part of a word that the shell replaces.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Expansion {
    /// Where it stands in [`Word::text`].
    pub range: Range<usize>,
    /// Whether its result stays one word.
    pub is_quoted: bool,
    /// What replaces it.
    pub source: Source,
}

/// Where the text of an expansion comes from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Source {
    /// `$name` or `${…}`.
    Parameter,
    /// What the [substitution](crate::Node::Substitution) with this id prints.
    Output(usize),
    /// The name of a pipe to or from the [substitution](crate::Node::Substitution) with this id.
    Pipe(usize),
    /// The inside of `$'…'`, with its backslashes.
    Escapes,
    /// `~` or `~user`.
    Tilde,
    /// The `(…)` of an assignment.
    Array(Vec<Word>),
    /// `$((…))` or `$[…]`.
    Arithmetic,
}

impl Word {
    pub(crate) fn push_expansion(&mut self, written: &str, is_quoted: bool, source: Source) {
        let start = self.text.len();
        self.text += written;
        self.expands |= source != Source::Tilde;
        self.expansions.push(Expansion { range: start..self.text.len(), is_quoted, source });
    }
}

/// What a text holds.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Script {
    /// How many statements stand at the top level: `a; b` has two, and `a && b` one.
    pub statements: usize,
    /// Every simple command, wherever it stands: in pipelines, loops, functions and substitutions.
    pub commands: Vec<SimpleCommand>,
    /// Whether any redirection names a file.
    pub redirects_to_file: bool,
}

/// A program with its arguments.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SimpleCommand {
    /// The `NAME=value` words before the program.
    pub assignments: Vec<Word>,
    /// The program and its arguments. Empty for a command that only assigns or redirects.
    pub words: Vec<Word>,
    /// The here-document or here-string that it reads.
    pub input: Option<Word>,
}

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
}

//! What the parser finds in a text.

use crate::Word;

/// What a text holds.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Script {
    /// How many statements stand at the top level: `a; b` has two, and `a && b` one.
    pub statements: usize,
    /// Every simple command, wherever it stands: in pipelines, loops, functions and substitutions.
    pub commands: Vec<SimpleCommand>,
    /// Whether any redirection names a file.
    pub redirects_to_file: bool,
    /// How the commands are arranged, in the order in which they run.
    pub body: Vec<Node>,
    /// The functions that it defines.
    pub functions: Vec<Function>,
    /// The here-documents and here-strings of its compound commands.
    pub inputs: Vec<Word>,
}

/// A step of a script. Each command stands in exactly one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Node {
    /// An index into [`Script::commands`].
    Command(usize),
    /// The definition of a function, as an index into [`Script::functions`].
    Function(usize),
    /// Two or more stages, each of which reads what the one before prints.
    Pipeline(Vec<Vec<Node>>),
    /// Steps whose variables and directory do not outlast them.
    Subshell(Vec<Node>),
    /// Steps that may not run: a branch, or what follows `&&` or `||`.
    Optional(Vec<Node>),
    /// Steps that run any number of times.
    Loop {
        /// The variable of a `for` loop.
        variable: Option<LoopVariable>,
        /// The steps, with the condition if there is one.
        body: Vec<Node>,
    },
    /// A compound command with redirections.
    Redirected {
        /// Those that name a file.
        redirections: Vec<Redirection>,
        /// Its here-document or here-string, as an index into [`Script::inputs`].
        input: Option<usize>,
        /// The command.
        body: Vec<Node>,
    },
    /// `$(…)`, `` `…` ``, `<(…)` or `>(…)`. It stands before the command that has it in a word.
    Substitution {
        /// The number by which a word refers to it.
        id: usize,
        /// Whether it is `>(…)`, and so reads what the command writes.
        is_reader: bool,
        /// Its steps.
        body: Vec<Node>,
    },
}

/// `for name in words`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LoopVariable {
    /// The variable.
    pub name: String,
    /// Its values. Without `in`, they are the script's arguments.
    pub words: Option<Vec<Word>>,
}

/// A function.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Function {
    /// Its name.
    pub name: String,
    /// Its steps.
    pub body: Vec<Node>,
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
    /// The substitutions in its here-document, which run before it.
    pub input_steps: Vec<Node>,
    /// The redirections that name a file or a process substitution.
    pub redirections: Vec<Redirection>,
}

/// A redirection to or from a file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Redirection {
    /// How the file is opened.
    pub mode: Mode,
    /// Whether it replaces stdin or stdout, and not another descriptor.
    pub is_standard: bool,
    /// The file.
    pub target: Word,
}

/// How a redirection opens its file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// `<`
    Read,
    /// `>`, `>|`, `&>` or `<>`
    Write,
    /// `>>` or `&>>`
    Append,
}

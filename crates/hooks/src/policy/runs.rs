//! What a shell line runs, seen through the programs that only start others.

use sandwire_shell_syntax::{SimpleCommand, Word};

use super::prefix::{Prefix, base_name};

/// How many wrappers and inner scripts are followed in one line.
const MAX_UNWRAPPED: usize = 64;

/// Why a line might run anything.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(super) enum Doubt {
    #[error(transparent)]
    Syntax(sandwire_shell_syntax::Error),
    #[error("a shell reads its commands from a pipe or a redirection")]
    HiddenScript,
}

#[derive(Default)]
pub(super) struct Line {
    /// As written.
    commands: Vec<SimpleCommand>,
    /// What those start in turn.
    inner: Vec<Vec<Word>>,
    redirects_to_file: bool,
    unwrapped: usize,
    pub(super) doubt: Option<Doubt>,
}

impl Line {
    pub(super) fn parse(texts: &[String]) -> Self {
        let mut line = Self::default();
        for text in texts {
            let commands = line.read(text);
            line.commands.extend(commands);
        }
        line
    }

    pub(super) fn may_run(&self, prefixes: &[Prefix]) -> bool {
        let mut commands = self.commands.iter().map(|command| &command.words).chain(&self.inner);
        self.doubt.is_some() || commands.any(|words| Prefix::any_may_start(prefixes, words))
    }

    /// Whether every command is one of these to the letter, with no variable set and no file redirected.
    pub(super) fn runs_only(&self, prefixes: &[Prefix]) -> bool {
        let is_listed = |command: &SimpleCommand| {
            command.assignments.is_empty()
                && prefixes.iter().any(|prefix| prefix.starts(&command.words))
        };
        self.doubt.is_none()
            && !self.redirects_to_file
            && !self.commands.is_empty()
            && self.commands.iter().all(is_listed)
    }

    fn read(&mut self, text: &str) -> Vec<SimpleCommand> {
        let script = sandwire_shell_syntax::parse(text)
            .inspect_err(|error| self.doubt = Some(Doubt::Syntax(*error)))
            .unwrap_or_default();
        self.redirects_to_file |= script.redirects_to_file;
        script
            .commands
            .iter()
            .for_each(|command| self.unwrap(&command.words, command.input.as_ref()));
        script.commands
    }

    fn may_go_on(&mut self) -> bool {
        self.unwrapped += 1;
        if self.unwrapped > MAX_UNWRAPPED {
            self.doubt = Some(Doubt::Syntax(sandwire_shell_syntax::Error::TooComplex));
        }
        self.doubt.is_none()
    }

    fn script(&mut self, text: &str) {
        if self.may_go_on() {
            let commands = self.read(text);
            self.inner.extend(commands.into_iter().map(|command| command.words));
        }
    }

    fn command(&mut self, words: &[Word], input: Option<&Word>) {
        let assigns = |word: &Word| {
            word.text.split_once('=').is_some_and(|(name, _)| !name.contains(['/', '$', '`']))
        };
        if !words.first().is_some_and(assigns) && self.may_go_on() {
            self.inner.push(words.to_vec());
            self.unwrap(words, input);
        }
    }

    fn unwrap(&mut self, words: &[Word], input: Option<&Word>) {
        let Some((program, arguments)) = words.split_first() else { return };
        let joined =
            |words: &[Word]| words.iter().map(|word| &*word.text).collect::<Vec<_>>().join(" ");
        match base_name(&program.text) {
            "bash" | "sh" | "dash" | "ash" | "zsh" | "ksh" | "su" => self.shell(arguments, input),
            "eval" => self.script(&joined(arguments)),
            "watch" => operands(arguments, 0).for_each(|rest| self.script(&joined(rest))),
            "trap" => operands(arguments, 0).for_each(|rest| self.script(&rest[0].text)),
            "find" => {
                let actions = arguments.iter().zip(1..).filter(|(word, _)| {
                    matches!(&*word.text, "-exec" | "-execdir" | "-ok" | "-okdir")
                });
                actions.for_each(|(_, next)| self.command(&arguments[next..], None));
            }
            "command"
                if arguments.first().is_some_and(|word| word.text.eq_ignore_ascii_case("-v")) => {}
            "env" => match split_string(arguments) {
                Some((at, text)) => {
                    self.script(&format!("env {text} {}", joined(&arguments[at + 1..])))
                }
                None => operands(arguments, 0).for_each(|rest| self.command(rest, input)),
            },
            "flock" if arguments.iter().any(is_script_flag) => self.shell(arguments, input),
            "timeout" | "flock" | "chroot" | "taskset" | "chrt" => {
                operands(arguments, 1).for_each(|rest| self.command(rest, input))
            }
            // In a substitution, bash takes `!` and `coproc` for keywords even after a redirection.
            "!" | "builtin" | "busybox" | "command" | "coproc" | "doas" | "exec" | "ionice"
            | "nice" | "nohup" | "setsid" | "stdbuf" | "strace" | "sudo" | "time" | "unshare"
            | "xargs" => {
                operands(arguments, 0).for_each(|rest| self.command(rest, input));
            }
            _ => {}
        }
    }

    fn shell(&mut self, arguments: &[Word], input: Option<&Word>) {
        let is_file =
            |word: &Word| !word.text.starts_with(['-', '+', '<']) && word.text != "/dev/stdin";
        let has = |flag: &str| arguments.iter().any(|word| word.text == flag);
        match (arguments.iter().position(is_script_flag), input) {
            (Some(flag), _) => {
                operands(&arguments[flag + 1..], 0).for_each(|rest| self.script(&rest[0].text))
            }
            (None, Some(input)) => self.script(&input.text),
            (None, None) if has("--version") || arguments.iter().any(is_file) && !has("-s") => {}
            (None, None) => self.doubt = Some(Doubt::HiddenScript),
        }
    }
}

/// `-c`, alone or among other letters.
fn is_script_flag(word: &Word) -> bool {
    word.text == "--command"
        || word
            .text
            .strip_prefix('-')
            .is_some_and(|flags| flags.contains('c') && !flags.starts_with('-'))
}

/// Where `env -S` stands, and the text that is joined to it.
fn split_string(arguments: &[Word]) -> Option<(usize, &str)> {
    arguments.iter().enumerate().find_map(|(at, word)| {
        Some((
            at,
            word.text
                .strip_prefix("-S")
                .or(word.text.strip_prefix("--split-string"))?
                .trim_start_matches('='),
        ))
    })
}

/// The rest of `words` from each one that may be the first operand after `skipped` others. Which
/// options take a value is not known, so the word after an option may be either.
fn operands(words: &[Word], mut skipped: usize) -> impl Iterator<Item = &[Word]> {
    let (mut follows_option, mut is_over) = (false, false);
    words
        .iter()
        .enumerate()
        .map_while(move |(at, word)| {
            if is_over {
                return None;
            }
            let is_option = word.text.starts_with('-');
            if !is_option && !follows_option && !word.text.contains('=') {
                is_over = skipped == 0;
                skipped = skipped.saturating_sub(1);
            }
            follows_option = is_option;
            Some((!is_option).then(|| &words[at..]))
        })
        .flatten()
}

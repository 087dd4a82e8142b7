//! Sorts a command's words into flags, values and operands, and finds what it starts.

use std::ops::Range;

use super::command::Arg;
use super::usage::{self, Operands, Runner, Starts, Style, UNKNOWN, Usage, lists};

/// Long options whose value no program opens.
const COMMON_TEXTS: &str = "exclude ignore ignore-pattern message title description";

/// What a part of a word is to its program.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Flag,
    Value(Value),
    Operand,
    /// An operand, or the value of an unknown option before it.
    OperandOrValue,
}

/// What an option's value is.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Value {
    Text,
    File,
    Output,
    Directory,
    Filter,
    Script,
    Setting,
    /// The first word of a command.
    Command,
    Unknown,
}

/// A flag without its dashes, a value or an operand.
pub(super) struct Token {
    pub(super) role: Role,
    pub(super) word: usize,
    range: Range<usize>,
    /// Whether it is a subcommand, or belongs to a command that this one starts.
    pub(super) is_taken: bool,
    /// Whether it is part of a known switch or directory option.
    pub(super) is_general: bool,
}

impl Token {
    pub(super) fn text<'a>(&self, args: &'a [Arg]) -> &'a str {
        &args[self.word].text[self.range.clone()]
    }
}

/// One way to read a command.
pub(super) struct Reading<'a> {
    /// That of the last subcommand that is in the table.
    pub(super) usage: Usage<'a>,
    /// The program with those subcommands.
    pub(super) key: String,
    pub(super) tokens: Vec<Token>,
    /// The first word of what its operands start.
    pub(super) started: Option<usize>,
    /// Whether taking one more word for an unknown option's value could start something else.
    pub(super) has_next: bool,
}

struct Reader<'a, 'b> {
    reading: Reading<'a>,
    args: &'b [Arg],
    runners: &'a [Runner],
    /// The program's own usage, while a subcommand takes its options too.
    parent: Option<Usage<'a>>,
    /// The usage by which options are read now.
    options: Usage<'a>,
    may_descend: bool,
    skipped: usize,
    assumed_values: usize,
    word: usize,
}

/// Reads `args`, taking the first `assumed_values` words after unknown options for their values.
pub(super) fn read<'a>(
    name: &str,
    args: &[Arg],
    runners: &'a [Runner],
    assumed_values: usize,
) -> Reading<'a> {
    let found = usage::find(name, runners);
    let usage = found.unwrap_or(UNKNOWN);
    let tokens = Vec::with_capacity(args.len() + 2);
    let reading = Reading { usage, key: name.into(), tokens, started: None, has_next: false };
    let mut reader = Reader {
        reading,
        args,
        runners,
        parent: None,
        options: usage,
        may_descend: found.is_some(),
        skipped: 0,
        assumed_values,
        word: 1,
    };
    reader.read_all();
    reader.reading
}

impl Reader<'_, '_> {
    fn read_all(&mut self) {
        let mut has_options = true;
        let mut may_be_value = false;
        while let Some(arg) = self.args.get(self.word) {
            let text = arg.text.as_str();
            let follows_unknown_option = std::mem::take(&mut may_be_value);
            if has_options && text == "--" {
                has_options = false;
                if self.is_seeking(Starts::CommandAfterDashes) && self.word + 1 < self.args.len() {
                    self.start(self.word + 1);
                }
            } else if has_options && text.len() > 1 && text.starts_with('-') {
                may_be_value = self.option(text);
            } else if text.starts_with('+') && self.may_descend && self.reading.tokens.is_empty() {
                // A toolchain, as in `cargo +nightly test`, or a shell's `+e`.
                self.push(Role::Value(Value::Text), 0..text.len()).is_general = true;
            } else {
                self.operand(text, follows_unknown_option);
            }
            // What a program starts has options of its own.
            has_options |= self.reading.started == Some(self.word);
            self.word += 1;
        }
    }

    fn is_seeking(&self, starts: Starts) -> bool {
        self.reading.started.is_none() && self.reading.usage.starts == starts
    }

    fn start(&mut self, word: usize) {
        self.reading.started = Some(word);
        self.may_descend = false;
        if !matches!(self.reading.usage.starts, Starts::Perhaps | Starts::Scripts) {
            self.options = UNKNOWN;
            self.parent = None;
        }
    }

    fn push(&mut self, role: Role, range: Range<usize>) -> &mut Token {
        let is_taken = self.reading.started.is_some()
            && !matches!(self.reading.usage.starts, Starts::Perhaps | Starts::Shell);
        self.reading.tokens.push_mut(Token {
            role,
            word: self.word,
            range,
            is_taken,
            is_general: false,
        })
    }

    fn operand(&mut self, text: &str, may_be_value: bool) {
        let starts = self.reading.usage.starts;
        let is_seeking = self.reading.started.is_none()
            && !matches!(starts, Starts::Nothing | Starts::CommandAfterDashes);
        if may_be_value && (is_seeking || self.may_descend) {
            if self.assumed_values > 0 {
                self.assumed_values -= 1;
                self.push(Role::Value(Value::Unknown), 0..text.len());
                return;
            }
            self.reading.has_next = true;
        }
        let role = if may_be_value { Role::OperandOrValue } else { Role::Operand };
        if self.may_descend && self.descend(text) {
            self.push(role, 0..text.len()).is_taken = true;
            return;
        }
        // git's `+branch` and `:branch` do what a flag does.
        if text.starts_with(['+', ':']) && self.options.synonyms.contains(&text[..1]) {
            self.push(Role::Flag, 0..1);
        }
        if is_seeking && text != "-" {
            if self.skipped == self.reading.usage.skips {
                self.start(self.word);
            }
            self.skipped += 1;
        }
        self.push(role, 0..text.len());
    }

    /// Goes on with the usage of the subcommand `word`, if the table has one.
    fn descend(&mut self, word: &str) -> bool {
        let outer = self.reading.usage;
        let outer_length = self.reading.key.len();
        self.reading.key.extend([" ", word]);
        let Some(usage) = usage::find(&self.reading.key, self.runners) else {
            self.reading.key.truncate(outer_length);
            self.may_descend = false;
            if outer.style == Style::OptionsFirst {
                self.options = UNKNOWN;
            }
            return false;
        };
        self.parent = (outer.style != Style::OptionsFirst).then_some(outer);
        self.reading.usage = usage;
        self.options = usage;
        true
    }

    /// Returns whether the next word may be its value, because the option is not known.
    fn option(&mut self, text: &str) -> bool {
        let is_long = text.starts_with("--") || self.options.style == Style::SingleDash;
        let start = if text.starts_with("--") { 2 } else { 1 };
        let name_end = text.find('=').unwrap_or(text.len());
        let is_word = || {
            let takes_value = |at| self.value_of(text.get(at..=at).unwrap_or_default()).is_some();
            text[1..name_end].find('-').is_some_and(|dash| !(1..=dash).any(takes_value))
        };
        if is_long || is_word() {
            let attached = (name_end < text.len()).then_some(name_end + 1);
            return self.flag(text, start..name_end, attached) == Flag::Unknown;
        }
        for (at, letter) in text.char_indices().skip(1) {
            let end = at + letter.len_utf8();
            let rest = &text[end..];
            let has_value = !rest.is_empty()
                && (self.value_of(&text[at..end]).is_some()
                    || !rest.starts_with(|next: char| next.is_ascii_alphanumeric()));
            let attached = has_value.then_some(end + usize::from(rest.starts_with('=')));
            let flag = self.flag(text, at..end, attached);
            if has_value || rest.is_empty() {
                // The table has every short option with a value, of the programs for which it has any.
                let is_listed =
                    !self.options.texts.is_empty() || self.options.operands == Operands::Files;
                return flag == Flag::Unknown && !is_listed;
            }
        }
        false
    }

    /// Notes the flag `name`, and its value: from `attached` on, or the next word.
    fn flag(&mut self, text: &str, name: Range<usize>, attached: Option<usize>) -> Flag {
        let value = self.value_of(&text[name.clone()]);
        let is_switch =
            value.is_none() && self.either(|usage| lists(usage.switches, &text[name.clone()]));
        let is_general = is_switch || value == Some(Value::Directory);
        let (longer, more_words) = self.options.longer;
        let more_words = if lists(longer, &text[name.clone()]) { more_words } else { 0 };
        self.push(Role::Flag, name).is_general = is_general;
        let range = match (attached, value, self.args.get(self.word + 1)) {
            (Some(start), ..) => start..text.len(),
            (None, Some(_), Some(next)) => {
                self.word += 1;
                0..next.text.len()
            }
            (None, None, _) if !is_switch => return Flag::Unknown,
            (None, ..) => return Flag::Known,
        };
        self.push(Role::Value(value.unwrap_or(Value::Unknown)), range).is_general = is_general;
        if value == Some(Value::Command) {
            self.command_words();
        }
        let args = self.args;
        for arg in args[self.word + 1..]
            .iter()
            .take(more_words)
            .take_while(|arg| !arg.text.starts_with('-'))
        {
            self.word += 1;
            self.push(Role::Value(Value::Text), 0..arg.text.len());
        }
        Flag::Known
    }

    /// Passes the command that an option has begun, up to `find`'s `;` or `{} +`.
    fn command_words(&mut self) {
        if self.reading.usage.starts != Starts::Nothing {
            self.start(self.word);
            self.options = UNKNOWN;
            return;
        }
        while let Some(arg) = self.args.get(self.word + 1) {
            self.word += 1;
            if ends_command(self.args, self.word) {
                return;
            }
            self.push(Role::Value(Value::Text), 0..arg.text.len()).is_taken = true;
        }
    }

    fn either(&self, test: impl Fn(&Usage) -> bool) -> bool {
        test(&self.options) || self.parent.as_ref().is_some_and(test)
    }

    fn value_of(&self, name: &str) -> Option<Value> {
        let in_usage = |usage: &Usage| {
            let kinds = [
                (usage.texts, Value::Text),
                (usage.files, Value::File),
                (usage.outputs, Value::Output),
                (usage.directories, Value::Directory),
                (usage.filters, Value::Filter),
                (usage.scripts, Value::Script),
                (usage.settings, Value::Setting),
                (usage.commands, Value::Command),
            ];
            kinds
                .into_iter()
                .find(|(list, _)| !list.is_empty() && lists(list, name))
                .map(|(_, value)| value)
        };
        let own = in_usage(&self.options);
        if own.is_some() || lists(self.options.switches, name) {
            return own;
        }
        let inherited = self.parent.as_ref().and_then(in_usage);
        inherited.or_else(|| (name.len() > 1 && lists(COMMON_TEXTS, name)).then_some(Value::Text))
    }
}

#[derive(PartialEq)]
enum Flag {
    /// It has its value, or is known to take none.
    Known,
    Unknown,
}

pub(super) fn ends_command(args: &[Arg], word: usize) -> bool {
    args[word].text == ";" || args[word].text == "+" && args[word - 1].text == "{}"
}

impl Reading<'_> {
    pub(super) fn has_flag(&self, args: &[Arg], names: &str) -> bool {
        self.own_tokens().any(|token| token.role == Role::Flag && lists(names, token.text(args)))
    }

    /// The value of the last option that has one of these names.
    pub(super) fn value<'b>(&self, args: &'b [Arg], names: &str) -> Option<&'b str> {
        self.options(args).filter(|(name, _)| lists(names, name)).last().map(|(_, value)| value)
    }

    /// The name and value of each option that has one.
    pub(super) fn options<'b>(&self, args: &'b [Arg]) -> impl Iterator<Item = (&'b str, &'b str)> {
        self.tokens.array_windows().filter_map(|[flag, value]| {
            let is_pair = flag.role == Role::Flag && matches!(value.role, Role::Value(_));
            (is_pair && !flag.is_taken).then(|| (flag.text(args), value.text(args)))
        })
    }

    /// Those that are neither subcommands nor part of what the command starts.
    pub(super) fn own_tokens(&self) -> impl Iterator<Item = &Token> + Clone {
        self.tokens.iter().filter(|token| !token.is_taken)
    }

    pub(super) fn operands(&self) -> impl Iterator<Item = &Token> + Clone {
        self.own_tokens().filter(|token| matches!(token.role, Role::Operand | Role::OperandOrValue))
    }
}

//! From a word as it is written to the arguments that a program gets.

use sandwire_shell_syntax::{Error, Source, Word};

use super::command::Arg;
use super::scope::SEPARATOR;
use super::text::{expand_braces, unescape};
use super::unknown::OUTPUT;
use super::walk::{Unit, Walked, Walker};

/// Up to this many, every combination of a command's variables is tried.
const MAX_COMBINATIONS: usize = 64;

/// One choice of values for the variables that a command uses.
#[derive(Default)]
pub(super) struct Choice {
    number: usize,
    /// Those that have more than one value, and how many.
    variables: Vec<(String, usize)>,
}

impl Choice {
    fn combinations(variables: &[(String, usize)]) -> usize {
        variables.iter().fold(1, |product, (_, count)| product.saturating_mul(*count))
    }

    /// The index of the chosen one of a variable's `count` values.
    pub(super) fn pick(&mut self, name: &str, count: usize) -> usize {
        if count == 1 {
            return 0;
        }
        let position = self.variables.iter().take(MAX_COMBINATIONS).position(|it| it.0 == name);
        let position = position.unwrap_or_else(|| {
            self.variables.push((name.into(), count));
            self.variables.len() - 1
        });
        // With too many combinations, the variables go through their values side by side.
        if position >= MAX_COMBINATIONS.ilog2() as usize {
            return self.number % count;
        }
        match Self::combinations(&self.variables[..=position]) {
            ..=MAX_COMBINATIONS => {
                self.number / Self::combinations(&self.variables[..position]) % count
            }
            _ => self.number % count,
        }
    }

    /// Goes to the next choice, if there is one.
    pub(super) fn advance(&mut self) -> bool {
        self.number += 1;
        let most_values = self.variables.iter().map(|(_, count)| *count).max().unwrap_or(1);
        self.number < Self::combinations(&self.variables).min(MAX_COMBINATIONS).max(most_values)
    }
}

/// The arguments that one word becomes.
#[derive(Default)]
struct Fields {
    finished: Vec<Arg>,
    open: Option<Arg>,
}

impl Fields {
    fn append(&mut self, text: &str, is_pattern: bool) {
        let open = self.open.get_or_insert_default();
        open.text += text;
        open.is_pattern |= is_pattern;
    }

    fn append_value(&mut self, value: &str, is_quoted: bool) {
        let separates = |letter| letter == '\0' || !is_quoted && " \t\n".contains(letter);
        for (index, piece) in value.split(separates).enumerate() {
            if index > 0 {
                self.finished.extend(self.open.take());
            }
            if is_quoted || !piece.is_empty() {
                self.append(piece, !is_quoted && piece.contains(['*', '?', '[']));
            }
        }
    }
}

impl Walker<'_> {
    /// Adds the arguments that `word` becomes to `args`.
    pub(super) fn fields(
        &mut self,
        unit: &Unit,
        word: &Word,
        choice: &mut Choice,
        args: &mut Vec<Arg>,
    ) -> Walked {
        if word.expansions.is_empty() && !word.has_braces {
            args.push(Arg { text: word.text.clone(), is_pattern: word.globs });
            return self.spend_on_word(&word.text);
        }
        let mut fields = Fields::default();
        let mut done = 0;
        for expansion in &word.expansions {
            if done < expansion.range.start {
                fields.append(&word.text[done..expansion.range.start], word.globs);
            }
            let written = &word.text[expansion.range.clone()];
            let value = self.value(unit, &expansion.source, written, choice)?;
            // As an operand of `declare`, an array is one word.
            if matches!(expansion.source, Source::Array(_)) {
                fields.append(&value, false);
            } else {
                fields.append_value(&value, expansion.is_quoted);
            }
            done = expansion.range.end;
        }
        if done < word.text.len() {
            fields.append(&word.text[done..], word.globs);
        }
        for field in fields.finished.into_iter().chain(fields.open) {
            let texts = if word.has_braces {
                self.spend(field.text.len())?;
                expand_braces(&field.text, self.fuel).ok_or(Error::TooComplex)?
            } else {
                vec![field.text]
            };
            for text in texts {
                self.spend_on_word(&text)?;
                args.push(Arg { text, is_pattern: field.is_pattern });
            }
        }
        Ok(())
    }

    /// What `word` becomes where it is not split, as in an assignment.
    pub(super) fn whole(
        &mut self,
        unit: &Unit,
        word: &Word,
        choice: &mut Choice,
    ) -> Walked<String> {
        let mut text = String::new();
        let mut done = 0;
        for expansion in &word.expansions {
            text += &word.text[done..expansion.range.start];
            let written = &word.text[expansion.range.clone()];
            text += &self.value(unit, &expansion.source, written, choice)?;
            done = expansion.range.end;
        }
        self.spend_on_word(&word.text)?;
        Ok(text + &word.text[done..])
    }

    fn value(
        &mut self,
        unit: &Unit,
        source: &Source,
        written: &str,
        choice: &mut Choice,
    ) -> Walked<String> {
        let value = match source {
            Source::Parameter => self.parameter(written, choice),
            Source::Output(id) => match unit.outputs.borrow().get(id) {
                Some(output) if output.contains(OUTPUT) => {
                    output.replace(OUTPUT, &self.line.unknowns.add(written))
                }
                Some(output) => output.clone(),
                None => self.line.unknowns.add(written),
            },
            Source::Pipe(id) => {
                let name = format!("/dev/fd/{}", self.files.len() + 10);
                let output = unit.outputs.borrow().get(id).cloned().unwrap_or_default();
                self.spend(output.len())?;
                let output = output.replace(OUTPUT, &self.line.unknowns.add(written));
                self.files.insert(name.clone(), output);
                name
            }
            Source::Escapes => unescape(written),
            Source::Tilde => self.tilde(&written[1..], choice),
            Source::Array(words) => {
                let mut elements = Vec::new();
                for word in words {
                    self.fields(unit, word, choice, &mut elements)?;
                }
                Arg::join(&elements, SEPARATOR)
            }
            Source::Arithmetic => "0".into(),
        };
        self.spend(value.len())?;
        Ok(value)
    }

    /// `None` for one that comes from outside the line.
    pub(super) fn variable(&self, name: &str, choice: &mut Choice) -> Option<&str> {
        match self.scope.get(name) {
            [] => None,
            values => Some(&values[choice.pick(name, values.len())]),
        }
    }

    fn tilde(&mut self, user: &str, choice: &mut Choice) -> String {
        let name = match user {
            "+" => "PWD",
            "-" => "OLDPWD",
            "" => "HOME",
            _ if self.places.home.rsplit('/').next() == Some(user) => "HOME",
            "root" => return "/root".into(),
            _ => return format!("/home/{user}"),
        };
        self.parameter(&format!("${name}"), choice)
    }

    /// `$name`, `${name}`, `${name[index]}` or `${name:-default}`. Any other form is unknown.
    fn parameter(&mut self, written: &str, choice: &mut Choice) -> String {
        let inside = written[1..].strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
        let inside = inside.unwrap_or(&written[1..]);
        let is_in_name = |letter: char| letter.is_ascii_alphanumeric() || "_@*".contains(letter);
        let operator = inside.trim_start_matches(is_in_name);
        let name = &inside[..inside.len() - operator.len()];
        let (index, operator) = match operator.strip_prefix('[') {
            Some(rest) => rest.split_once(']').unwrap_or((rest, "")),
            None => ("0", operator),
        };
        let value = self.element(name, index, choice);
        let operator = operator.strip_prefix(':').unwrap_or(operator);
        match (value, operator.strip_prefix(['-', '='])) {
            (Some(value), Some(default)) if value.is_empty() => self.default(default, choice),
            (Some(value), Some(_)) => value,
            (Some(value), None) if operator.is_empty() || operator.starts_with('?') => value,
            (None, Some(default)) if choice.pick(name, 2) == 1 => self.default(default, choice),
            _ => self.line.unknowns.add(written),
        }
    }

    fn element(&self, name: &str, index: &str, choice: &mut Choice) -> Option<String> {
        let (array, index) = match (name, name.parse::<usize>()) {
            ("@" | "*", _) => ("@", None),
            (_, Ok(position @ 1..)) => ("@", Some(position - 1)),
            _ if matches!(index, "@" | "*") => (name, None),
            _ => (name, Some(index.parse().ok()?)),
        };
        let elements = self.variable(array, choice)?;
        Some(match index {
            Some(index) => elements.split(SEPARATOR).nth(index).unwrap_or_default().into(),
            None => elements.into(),
        })
    }

    /// Reads plain text, perhaps after `~` or one `$name`.
    fn default(&mut self, written: &str, choice: &mut Choice) -> String {
        let text = written.replace(['"', '\''], "");
        let (head, tail) = text.split_at(text.find('/').unwrap_or(text.len()));
        let is_plain = |text: &str| !text.contains(['$', '`', '{', '(']);
        match head.split_at_checked(1) {
            Some(("~", user)) if is_plain(tail) => self.tilde(user, choice) + tail,
            Some(("$", name)) if is_plain(name) && is_plain(tail) => {
                self.parameter(head, choice) + tail
            }
            _ if is_plain(&text) => text,
            _ => self.line.unknowns.add(written),
        }
    }
}

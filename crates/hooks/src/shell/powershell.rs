//! Reads PowerShell by rewriting it as bash.
//!
//! Only commands, strings and variables are kept. Brackets just separate commands, so every block
//! counts as if it ran.

use std::iter::Peekable;
use std::str::Chars;

use sandwire_shell_syntax::{Error, MAX_BYTES};

use super::Extra;
use super::text::quote;
use super::walk::{Walked, Walker};

/// Cmdlets and their aliases, with the program that does the same.
const CMDLETS: [(&str, &str); 11] = [
    ("remove-item ri del erase rd", "rm"),
    ("get-content gc type", "cat"),
    ("get-childitem gci dir", "ls"),
    ("set-location sl chdir push-location", "cd"),
    ("copy-item cpi copy", "cp"),
    ("move-item mi move rename-item", "mv"),
    ("set-content add-content out-file new-item tee-object", "tee"),
    ("write-output write-host write", "echo"),
    ("select-string sls", "grep"),
    ("invoke-expression iex", "sh -c"),
    ("start-process saps start", "exec"),
];

/// Keywords of bash that mean something else here, or nothing.
const KEYWORDS: &str =
    "if then elif else fi for while until do done case esac select function in time coproc";

#[derive(Default)]
struct Translation {
    bash: String,
    /// The command so far, with its words as bash.
    words: Vec<String>,
    word: String,
    /// The brackets that are open, each with the command that it interrupts.
    outer: Vec<Vec<String>>,
    has_brackets: bool,
}

impl Walker<'_> {
    pub(super) fn powershell(&mut self, text: &str) -> Walked {
        if text.len() > MAX_BYTES {
            return Err(Error::TooComplex);
        }
        let mut translation = Translation::default();
        translation.read(&mut text.chars().peekable())?;
        if translation.has_brackets {
            self.line.extra = Some(Extra::PowerShell);
        }
        self.script(&translation.bash, None)
    }
}

impl Translation {
    fn read(&mut self, letters: &mut Peekable<Chars>) -> Walked {
        while let Some(letter) = letters.next() {
            match letter {
                '`' => match letters.next() {
                    Some('\n' | '\r') | None => self.end_word(),
                    Some(escaped) => self.text(&escaped.to_string()),
                },
                '#' if self.word.is_empty() => while letters.next_if(|it| *it != '\n').is_some() {},
                '@' if letters.peek().is_some_and(|next| "'\"".contains(*next)) => {
                    self.here_string(letters)?;
                }
                '\'' | '"' => self.string(letter, letters)?,
                '$' | '@' if letters.peek() == Some(&'(') => {}
                '$' => self.variable(letters),
                '(' | '{' => {
                    self.end_word();
                    self.has_brackets = true;
                    self.outer.push(std::mem::take(&mut self.words));
                }
                ')' | '}' => {
                    self.end_command("\n");
                    self.words = self.outer.pop().ok_or(Error::Invalid)?;
                    if letter == '}' {
                        self.end_command("\n");
                    } else if !self.words.is_empty() {
                        self.word += "\"${expression}\"";
                    }
                }
                '|' if letters.next_if_eq(&'|').is_none() => self.end_command("|"),
                '&' if self.word.ends_with('>') => self.word.push('&'),
                ';' | '\n' | '|' | '&' => self.end_command("\n"),
                '=' if self.words.len() + usize::from(!self.word.is_empty()) == 1
                    && self.is_variable() =>
                {
                    self.end_word();
                    self.words.push("=".into());
                }
                ',' => self.end_word(),
                '\\' => self.word.push('/'),
                _ if letter.is_whitespace() => self.end_word(),
                _ if letter.is_alphanumeric() || "-_./*?~>=:+".contains(letter) => {
                    self.word.push(letter)
                }
                _ => self.text(&letter.to_string()),
            }
        }
        self.end_command("\n");
        if self.outer.is_empty() { Ok(()) } else { Err(Error::Incomplete) }
    }

    fn is_variable(&self) -> bool {
        self.words.first().unwrap_or(&self.word).starts_with("\"${")
    }

    fn text(&mut self, text: &str) {
        self.word += &quote(&text.replace('\\', "/"));
    }

    fn variable(&mut self, letters: &mut Peekable<Chars>) {
        let is_braced = letters.next_if_eq(&'{').is_some();
        let is_in_name = |letter: &char| letter.is_ascii_alphanumeric() || "_:".contains(*letter);
        let name: String = std::iter::from_fn(|| letters.next_if(is_in_name)).collect();
        letters.next_if(|letter| is_braced && *letter == '}');
        match name.rsplit(':').next().unwrap_or_default().to_ascii_uppercase().as_str() {
            "" => self.text("$"),
            "NULL" => self.word += "/dev/null",
            "USERPROFILE" => self.word += "\"${HOME}\"",
            name => self.word += &format!("\"${{{name}}}\""),
        }
    }

    fn string(&mut self, closer: char, letters: &mut Peekable<Chars>) -> Walked {
        let mut text = String::new();
        loop {
            match letters.next().ok_or(Error::Incomplete)? {
                letter if letter == closer && letters.next_if_eq(&closer).is_none() => break,
                '`' if closer == '"' => text.extend(letters.next()),
                '$' if closer == '"' && letters.next_if_eq(&'(').is_some() => {
                    self.subexpression(letters)?;
                }
                '$' if closer == '"' => {
                    self.text(&std::mem::take(&mut text));
                    self.variable(letters);
                }
                letter => text.push(letter),
            }
        }
        self.text(&text);
        Ok(())
    }

    /// `$(…)` in a string. One that holds a string with another is refused.
    fn subexpression(&mut self, letters: &mut Peekable<Chars>) -> Walked {
        let mut inside = String::new();
        let mut open = 1;
        while open > 0 {
            let letter = letters.next().ok_or(Error::Incomplete)?;
            open += i32::from(letter == '(') - i32::from(letter == ')');
            inside.push(letter);
        }
        if inside.contains("$(") {
            return Err(Error::TooComplex);
        }
        let mut inner = Self::default();
        inner.read(&mut format!("({inside}").chars().peekable())?;
        self.has_brackets = true;
        self.word += &format!("\"$({})\"", inner.bash);
        Ok(())
    }

    fn here_string(&mut self, letters: &mut Peekable<Chars>) -> Walked {
        let closer = format!("\n{}@", letters.next().unwrap_or_default());
        let mut text = String::new();
        while !text.ends_with(&closer) {
            text.push(letters.next().ok_or(Error::Incomplete)?);
        }
        if closer.contains('"') && text.contains("$(") {
            return Err(Error::TooComplex);
        }
        self.text(text[..text.len() - closer.len()].trim());
        Ok(())
    }

    fn end_word(&mut self) {
        if !self.word.is_empty() {
            self.words.push(std::mem::take(&mut self.word));
        }
    }

    fn end_command(&mut self, separator: &str) {
        self.end_word();
        let words = std::mem::take(&mut self.words);
        let command = match &words[..] {
            [] if separator == "|" => ":".into(),
            [] => return,
            [variable, equals, value @ ..] if equals == "=" => {
                let name = variable.trim_matches(['"', '$', '{', '}']);
                match value {
                    [text] => format!("{name}={text}"),
                    _ => format!("{name}=\"$({})\"", command(value)),
                }
            }
            _ => command(&words),
        };
        self.bash.extend([&command, " ", separator]);
    }
}

fn command(words: &[String]) -> String {
    let is_prefix = |word: &&String| word.eq_ignore_ascii_case("return") || *word == ".";
    let words = &words[words.iter().take_while(is_prefix).count()..];
    let Some((first, arguments)) = words.split_first() else { return ":".into() };
    let lower = first.to_ascii_lowercase();
    let cmdlet = CMDLETS.iter().find(|(names, _)| names.split(' ').any(|name| name == lower));
    let program = match cmdlet {
        Some((_, "sh -c")) if arguments.is_empty() => "sh".into(),
        Some((_, program)) => (*program).into(),
        None if KEYWORDS.split(' ').any(|keyword| keyword == lower) => ":".into(),
        None if first.contains(['$', '/']) => first.clone(),
        None => lower,
    };
    let is_cmdlet = cmdlet.is_some() || ["rm", "cp", "mv", "cat", "ls"].contains(&program.as_str());
    let mut bash = program;
    for argument in arguments {
        match argument.to_ascii_lowercase().as_str() {
            "-recurse" if is_cmdlet => bash += " -r",
            "-force" if is_cmdlet => bash += " -f",
            // Any other parameter name would read as a bundle of flags.
            name if is_cmdlet && name.starts_with('-') && name.len() > 3 => {}
            // `Start-Process` takes all arguments as one string.
            _ if bash.starts_with("exec") => bash.extend([" $(echo ", argument, ")"]),
            _ => bash.extend([" ", argument]),
        }
    }
    bash
}

//! Words and their quotes.

use super::{Parsed, Parser};
use crate::{Error, Source, Word};

/// Where a word stands, which decides what belongs to it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// Before the program, where it may assign.
    Leading,
    /// After the program, where `declare` takes an array.
    Argument,
    /// In an array.
    Element,
    /// After `=~`.
    Regex,
    Plain,
}

/// What is around a piece of text.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Around {
    Nothing,
    DoubleQuotes,
    /// Brackets or a here-document, where shells differ on what quotes hide.
    Other,
}

/// How much of `{a,b}` or `{1..2}` a word has shown.
#[derive(PartialEq)]
enum Braces {
    None,
    Open,
    WithChoices,
}

fn is_special(byte: u8) -> bool {
    matches!(
        byte,
        b' ' | b'\t'
            | b'\n'
            | b';'
            | b'&'
            | b'|'
            | b'('
            | b')'
            | b'<'
            | b'>'
            | b'\\'
            | b'\''
            | b'"'
            | b'$'
            | b'`'
            | b'{'
            | b'}'
            | b'*'
            | b'?'
            | b'['
    )
}

impl Parser<'_> {
    pub(super) fn word(&mut self, role: Role) -> Parsed<Word> {
        self.word_or_assignment(role).map(|(word, _)| word)
    }

    /// Also returns whether the word has the form of an assignment.
    pub(super) fn word_or_assignment(&mut self, role: Role) -> Parsed<(Word, bool)> {
        let start = *self.at.skip_blanks();
        let mut word = Word::default();
        let assigns = self.assignment(role, &mut word)?;
        if assigns || word.text.is_empty() {
            self.tilde(&mut word);
        }
        self.unquoted(role, &mut word)?;
        self.require(!self.at.since(start).is_empty()).map(|()| (word, assigns))
    }

    /// Reads as much of `name[index]=(…)` as is there. Its brackets may hold blanks.
    fn assignment(&mut self, role: Role, word: &mut Word) -> Parsed<bool> {
        let start = self.at;
        let is_named = matches!(role, Role::Leading | Role::Argument) && self.at.eat_name();
        let has_index =
            (is_named && role == Role::Leading || role == Role::Element) && self.at.eat("[");
        if has_index {
            self.bracketed('[', ']')?;
        }
        let assigns = is_named && (self.at.eat("=") || self.at.eat("+="));
        word.text.extend(self.at.since(start).split("\\\n"));
        word.expands = has_index;
        word.globs = has_index;
        if assigns && self.at.sees("(") {
            self.array(word)?;
        }
        Ok(assigns)
    }

    fn array(&mut self, word: &mut Word) -> Parsed {
        let start = self.at;
        self.at.take();
        let mut elements = Vec::new();
        self.skip_lines()?;
        while !self.at.eat(")") {
            elements.push(self.word(Role::Element)?);
            self.skip_lines()?;
        }
        word.push_expansion(self.at.since(start), true, Source::Array(elements));
        Ok(())
    }

    fn tilde(&mut self, word: &mut Word) {
        let start = self.at;
        let is_there = self.at.attempt(|ahead| {
            if !ahead.eat("~") {
                return false;
            }
            ahead.skip(|letter| letter.is_ascii_alphanumeric() || "_+-".contains(letter));
            ahead.sees("/") || ahead.is_between_words()
        });
        if is_there {
            word.push_expansion(&self.at.since(start).replace("\\\n", ""), true, Source::Tilde);
        }
    }

    fn unquoted(&mut self, role: Role, word: &mut Word) -> Parsed {
        let mut braces = Braces::None;
        loop {
            let plain = self.at.take_raw_until(is_special);
            word.text += plain;
            if braces == Braces::Open
                && (plain.contains(',') || plain.contains("..") || plain.ends_with('.'))
            {
                braces = Braces::WithChoices;
            }
            let start = self.at;
            match self.at.peek() {
                // Without `extglob`, bash drops such a line and runs its here-documents as commands.
                Some('(') if role == Role::Element => return Err(Error::TooComplex),
                Some('(')
                    if role == Role::Regex || word.text.ends_with(['?', '*', '+', '@', '!']) =>
                {
                    self.at.take();
                    self.pattern()?;
                    word.text += self.at.since(start);
                    word.globs = true;
                }
                Some('|') if role == Role::Regex => word.text.extend(self.at.take()),
                _ if self.at.is_between_words() => return Ok(()),
                Some('\\') => {
                    self.at.take();
                    word.text.push(self.at.take_raw().ok_or(Error::Incomplete)?);
                }
                Some('\'' | '"' | '$' | '`' | '<' | '>') => self.quote_or_expansion(word)?,
                Some(letter @ ('{' | '}' | '*' | '?' | '[')) => {
                    word.text.extend(self.at.take());
                    match letter {
                        '{' if braces == Braces::None => braces = Braces::Open,
                        '{' => {}
                        '}' => {
                            word.has_braces |= braces == Braces::WithChoices;
                            word.expands |= word.has_braces;
                        }
                        _ => word.globs = true,
                    }
                }
                _ => {}
            }
        }
    }

    fn quote_or_expansion(&mut self, word: &mut Word) -> Parsed {
        if self.at.eat("\"") || self.at.eat("$\"") {
            return self.double_quoted(word, Around::DoubleQuotes);
        }
        match self.single_quoted()? {
            Some((text, true)) => word.push_expansion(text, true, Source::Escapes),
            Some((text, false)) => word.text += text,
            None => self.expansion(word, Around::Nothing)?,
        }
        Ok(())
    }

    /// Reads past the closing quote.
    pub(super) fn double_quoted(&mut self, word: &mut Word, around: Around) -> Parsed {
        self.quoted(word, around, "$`\\\"")?;
        self.at.take().map(drop).ok_or(Error::Incomplete)
    }

    /// Reads `text` as a here-document, in which quotes hide nothing.
    pub(super) fn expanded(&mut self, text: &str) -> Parsed<Word> {
        let mut word = Word::default();
        self.inner(text, |parser| parser.quoted(&mut word, Around::Other, "$`\\")).map(|()| word)
    }

    /// Stops at a `"` if that is among the `special` letters, which a backslash escapes.
    fn quoted(&mut self, word: &mut Word, around: Around, special: &str) -> Parsed {
        loop {
            word.text += self.at.take_raw_until(|byte| special.as_bytes().contains(&byte));
            match self.at.peek() {
                None => return Ok(()),
                Some('"') if special.contains('"') => return Ok(()),
                Some('$' | '`') => self.expansion(word, around)?,
                Some('\\') => {
                    self.at.take();
                    let next = self.at.take_raw();
                    let escapes = next.is_some_and(|letter| special.contains(letter));
                    if !escapes {
                        word.text.push('\\');
                    }
                    word.text.extend(next);
                }
                Some(_) => {}
            }
        }
    }
}

impl<'a> Parser<'a> {
    /// Reads `'…'` or `$'…'` if one is here. Returns its inside, and whether that has escapes.
    pub(super) fn single_quoted(&mut self) -> Parsed<Option<(&'a str, bool)>> {
        let may_escape = self.at.eat("$'");
        if !may_escape && !self.at.eat("'") {
            return Ok(None);
        }
        let text = self.raw_until(b'\'', may_escape)?;
        Ok(Some((text, may_escape && text.contains('\\'))))
    }

    /// Reads past `closer`, and returns what stands before it.
    pub(super) fn raw_until(&mut self, closer: u8, may_escape: bool) -> Parsed<&'a str> {
        let start = self.at;
        loop {
            self.at.take_raw_until(|byte| byte == closer || may_escape && byte == b'\\');
            let text = self.at.since(start);
            if self.at.take_raw().ok_or(Error::Incomplete)? != '\\' {
                return Ok(text);
            }
            self.at.take_raw();
        }
    }
}

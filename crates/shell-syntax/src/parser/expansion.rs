//! Variables, substitutions and arithmetic, and the commands in them.

use super::word::Around;
use super::{Parsed, Parser};
use crate::cursor::Cursor;
use crate::{Error, Word};

/// Keeps the time linear, since each may cover the whole text.
const MAX_SECOND_READINGS: usize = 8;

impl Parser<'_> {
    /// Reads what begins with `$`, `` ` ``, `<(` or `>(`.
    pub(super) fn expansion(&mut self, word: &mut Word, around: Around) -> Parsed {
        let start = self.at;
        word.expands |= match (self.at.take(), self.at.peek()) {
            (Some('`'), _) => self.backquoted(around).map(|()| true)?,
            (Some('$'), Some('(')) if self.arithmetic()? => true,
            (_, Some('(')) if self.at.eat("(") => self.substitution().map(|()| true)?,
            (_, Some('[')) if self.at.eat("[") => self.bracketed('[', ']').map(|()| true)?,
            (_, Some('{')) if self.at.eat("{") => self.parameter().map(|()| true)?,
            (_, Some('@' | '*' | '#' | '?' | '-' | '$' | '!' | '0'..='9')) => {
                self.at.take().is_some()
            }
            _ => self.at.eat_name(),
        };
        word.text += self.at.since(start);
        Ok(())
    }

    /// It has here-documents of its own.
    fn substitution(&mut self) -> Parsed {
        let outer = (
            std::mem::take(&mut self.documents),
            std::mem::replace(&mut self.in_substitution, true),
        );
        self.deeper(Self::list)?;
        self.require(self.documents.is_empty())?;
        (self.documents, self.in_substitution) = outer;
        self.expect_operator(")")
    }

    fn backquoted(&mut self, around: Around) -> Parsed {
        let (mut written, mut text) = (Cursor(self.raw_until(b'`', true)?), String::new());
        while let Some(letter) = written.take() {
            match ((letter == '\\').then(|| written.take_raw()).flatten(), around) {
                (Some('"'), Around::Other) => return Err(Error::TooComplex),
                (Some(next @ '"'), Around::DoubleQuotes) | (Some(next @ ('$' | '`' | '\\')), _) => {
                    text.push(next)
                }
                (next, _) => text.extend([letter].into_iter().chain(next)),
            }
        }
        self.inner(&text, |parser| parser.program()).map(drop)
    }

    /// Reads `((…))`, or returns false: two opening parentheses may also begin commands.
    pub(super) fn arithmetic(&mut self) -> Parsed<bool> {
        let (start, commands) = (self.at, self.found.script.commands.len());
        if !self.at.eat("((") {
            return Ok(false);
        }
        self.bracketed('(', ')')?;
        if self.at.eat(")") {
            return Ok(true);
        }
        self.at = start;
        self.found.script.commands.truncate(commands);
        self.found.second_readings += 1;
        if self.found.second_readings > MAX_SECOND_READINGS {
            Err(Error::TooComplex)
        } else {
            Ok(false)
        }
    }

    /// The inside of `${…}`.
    fn parameter(&mut self) -> Parsed {
        // From bash 5.3 on, these hold commands.
        if matches!(self.at.peek(), Some(' ' | '\t' | '\n' | '|')) {
            return Err(Error::TooComplex);
        }
        self.enclosed(None, '}', true)
    }

    /// The inside of a pattern's parentheses.
    pub(super) fn pattern(&mut self) -> Parsed {
        self.enclosed(Some('('), ')', true)
    }

    /// The inside of arithmetic or of an index, where `<(` compares.
    pub(super) fn bracketed(&mut self, open: char, close: char) -> Parsed {
        self.enclosed(Some(open), close, false)
    }

    /// Reads past the `close` that matches an `open` just passed.
    fn enclosed(&mut self, open: Option<char>, close: char, has_pipes: bool) -> Parsed {
        self.deeper(|parser| {
            let (mut unclosed, unused) = (1, &mut Word::default());
            while unclosed > 0 {
                // Whether these quotes hide anything depends on the operator, and on what is around.
                if let Some((text, _)) = parser.single_quoted()? {
                    parser.expanded(text)?;
                    continue;
                }
                let mut ahead = parser.at;
                match ahead.take().ok_or(Error::Incomplete)? {
                    '$' | '`' => parser.expansion(unused, Around::Other)?,
                    '<' | '>' if has_pipes && ahead.sees("(") => {
                        parser.expansion(unused, Around::Other)?
                    }
                    letter => {
                        parser.at = ahead;
                        match letter {
                            '\\' => _ = parser.at.take_raw(),
                            '"' => parser.double_quoted(unused, Around::Other)?,
                            _ if letter == close => unclosed -= 1,
                            _ => unclosed += usize::from(Some(letter) == open),
                        }
                    }
                }
            }
            Ok(())
        })
    }
}

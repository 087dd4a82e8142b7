//! Variables, substitutions and arithmetic, and the commands in them.

use super::word::Around;
use super::{Parsed, Parser};
use crate::cursor::Cursor;
use crate::{Error, Node, Source, Word};

/// Keeps the time linear, since each may cover the whole text.
const MAX_SECOND_READINGS: usize = 8;

impl Parser<'_> {
    /// Reads what begins with `$`, `` ` ``, `<(` or `>(`.
    pub(super) fn expansion(&mut self, word: &mut Word, around: Around) -> Parsed {
        let start = self.at;
        let source = match (self.at.take(), self.at.peek()) {
            (Some('`'), _) => {
                let body = self.steps(|parser| parser.backquoted(around))?;
                Source::Output(self.push_substitution(body, false))
            }
            (Some('$'), Some('(')) if self.arithmetic()? => Source::Arithmetic,
            (Some(first), Some('(')) => {
                self.at.take();
                let body = self.steps(Self::substitution)?;
                let id = self.push_substitution(body, first == '>');
                if first == '$' { Source::Output(id) } else { Source::Pipe(id) }
            }
            (_, Some('[')) => {
                self.at.take();
                self.bracketed('[', ']')?;
                Source::Arithmetic
            }
            (_, Some('{')) => {
                self.at.take();
                self.parameter()?;
                Source::Parameter
            }
            (_, Some('@' | '*' | '#' | '?' | '-' | '$' | '!' | '0'..='9')) => {
                self.at.take();
                Source::Parameter
            }
            _ if self.at.eat_name() => Source::Parameter,
            _ => {
                word.text.push('$');
                return Ok(());
            }
        };
        word.push_expansion(self.at.since(start), around != Around::Nothing, source);
        Ok(())
    }

    /// Returns its id.
    fn push_substitution(&mut self, body: Vec<Node>, is_reader: bool) -> usize {
        let id = self.found.substitutions;
        self.found.substitutions += 1;
        self.push(Node::Substitution { id, is_reader, body });
        id
    }

    /// It has here-documents of its own.
    fn substitution(&mut self) -> Parsed {
        let outer_documents = std::mem::take(&mut self.documents);
        let was_in_substitution = std::mem::replace(&mut self.in_substitution, true);
        self.deeper(Self::list)?;
        self.require(self.documents.is_empty())?;
        self.documents = outer_documents;
        self.in_substitution = was_in_substitution;
        self.expect_operator(")")
    }

    fn backquoted(&mut self, around: Around) -> Parsed {
        let mut written = Cursor(self.raw_until(b'`', true)?);
        let mut text = String::new();
        while let Some(letter) = written.take() {
            let escaped = if letter == '\\' { written.take_raw() } else { None };
            match (escaped, around) {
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
        let start = self.at;
        let commands = self.found.script.commands.len();
        let functions = self.found.script.functions.len();
        let steps = self.step_count();
        if !self.at.eat("((") {
            return Ok(false);
        }
        self.bracketed('(', ')')?;
        if self.at.eat(")") {
            return Ok(true);
        }
        self.at = start;
        self.found.script.commands.truncate(commands);
        self.found.script.functions.truncate(functions);
        self.found.script.body.truncate(steps);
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
            let mut unclosed = 1;
            let unused = &mut Word::default();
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

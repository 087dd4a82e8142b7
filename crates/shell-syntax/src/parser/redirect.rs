//! Redirections, and the text of here-documents.

use super::word::Role;
use super::{Parsed, Parser};
use crate::cursor::Cursor;
use crate::{Error, Mode, Redirection, Word};

/// The longer ones first.
const OPERATORS: [&str; 12] =
    ["<<<", "<<-", "<<", "<&", "<>", "<", ">>", ">&", ">|", ">", "&>>", "&>"];

pub(super) enum Redirect {
    /// A here-string.
    Text(Word),
    /// Its place among the parser's documents.
    Document(usize),
    File(Redirection),
    /// It copies or closes a descriptor.
    Other,
}

pub(super) struct Document {
    delimiter: String,
    is_literal: bool,
    strips_tabs: bool,
    pub(super) reader: Option<Reader>,
}

/// The command whose input a here-document is.
pub(super) enum Reader {
    /// An index into the script's commands.
    Simple(usize),
    /// An index into the script's inputs.
    Compound(usize),
}

fn operator(at: &mut Cursor<'_>) -> Option<&'static str> {
    let mut ahead = *at;
    let has_descriptor = ahead.skip(|letter| letter.is_ascii_digit())
        || ahead.attempt(|it| it.eat("{") && it.eat_name() && it.eat("}"));
    let may_begin = |first| first == '<' || first == '>' || first == '&' && !has_descriptor;
    if !(ahead.peek().is_some_and(may_begin) && ahead.is_between_words()) {
        return None;
    }
    let operator = OPERATORS.into_iter().find(|operator| ahead.eat(operator))?;
    *at = ahead;
    Some(operator)
}

impl Parser<'_> {
    pub(super) fn redirect(&mut self) -> Parsed<Option<Redirect>> {
        let before = *self.at.skip_blanks();
        let Some(operator) = operator(&mut self.at) else { return Ok(None) };
        let descriptor = self.at.since(before).trim_end_matches(operator);
        let start = *self.at.skip_blanks();
        let copies = operator.ends_with('&');
        // What follows `>&-` is another word, even with no blank between.
        if copies && self.at.eat("-") {
            return Ok(Some(Redirect::Other));
        }
        let target = self.word(Role::Plain)?;
        Ok(Some(match operator {
            "<<<" => Redirect::Text(target),
            "<<" | "<<-" if target.expands => return Err(Error::TooComplex),
            "<<" | "<<-" => {
                self.documents.push(Document {
                    is_literal: self.at.since(start).replace("\\\n", "") != target.text,
                    delimiter: target.text,
                    strips_tabs: operator == "<<-",
                    reader: None,
                });
                Redirect::Document(self.documents.len() - 1)
            }
            _ => {
                // `>&name` writes to a file too.
                let is_number =
                    target.text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
                if copies && is_number {
                    return Ok(Some(Redirect::Other));
                }
                let is_pipe = start.sees("<(") || start.sees(">(");
                self.found.script.redirects_to_file |= !is_pipe;
                let (mode, standard) = match operator {
                    "<" | "<&" => (Mode::Read, "0"),
                    ">>" | "&>>" => (Mode::Append, "1"),
                    _ => (Mode::Write, "1"),
                };
                let is_standard = descriptor.is_empty() || descriptor == standard;
                Redirect::File(Redirection { mode, is_standard, target })
            }
        }))
    }

    pub(super) fn read_documents(&mut self) -> Parsed {
        for document in std::mem::take(&mut self.documents) {
            let text = self.document_text(&document)?;
            let start = self.step_count();
            let input = if document.is_literal {
                Word { text, ..Word::default() }
            } else {
                self.expanded(&text)?
            };
            match document.reader {
                Some(Reader::Simple(index)) => {
                    let steps = self.steps_since(start);
                    let command = &mut self.found.script.commands[index];
                    command.input = Some(input);
                    command.input_steps = steps;
                }
                Some(Reader::Compound(index)) => self.found.script.inputs[index] = input,
                None => {}
            }
        }
        Ok(())
    }

    fn document_text(&mut self, document: &Document) -> Parsed<String> {
        let mut text = String::new();
        loop {
            self.require(!self.at.0.is_empty())?;
            let whole = line(&mut self.at, !document.is_literal);
            let line = if document.strips_tabs { whole.trim_start_matches('\t') } else { &whole };
            match line.strip_prefix(&document.delimiter).or(whole.strip_prefix(&document.delimiter))
            {
                Some("") => return Ok(text),
                // Some versions of bash end the document there.
                Some(rest) if self.in_substitution && rest.contains(')') => {
                    return Err(Error::TooComplex);
                }
                _ => text.extend([line, "\n"]),
            }
        }
    }
}

fn line(at: &mut Cursor<'_>, joins: bool) -> String {
    let mut line = String::new();
    loop {
        let part = at.take_raw_until(|byte| byte == b'\n');
        line += part;
        let backslashes = part.len() - part.trim_end_matches('\\').len();
        if at.take_raw().is_none() || !joins || backslashes.is_multiple_of(2) {
            return line;
        }
        line.pop();
    }
}

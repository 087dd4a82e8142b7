//! A program with its assignments, arguments and redirections.

use super::redirect::{Reader, Redirect};
use super::word::Role;
use super::{Parsed, Parser};
use crate::{Node, SimpleCommand, Word};

impl Parser<'_> {
    pub(super) fn simple(&mut self) -> Parsed {
        let start = self.at;
        let mut command = SimpleCommand::default();
        let mut document = None;
        loop {
            if let Some(text) = self.at.take_plain_word() {
                command.words.push(Word { text: text.into(), ..Word::default() });
            } else if let Some(redirect) = self.redirect()? {
                match redirect {
                    Redirect::Text(text) => {
                        command.input = Some(text);
                        document = None;
                    }
                    Redirect::File(redirection) => command.redirections.push(redirection),
                    Redirect::Document(index) => document = Some(index),
                    Redirect::Other => {}
                }
            } else if self.at.is_between_words() {
                break;
            } else {
                let role = if command.words.is_empty() { Role::Leading } else { Role::Argument };
                match self.word_or_assignment(role)? {
                    (word, true) if role == Role::Leading => command.assignments.push(word),
                    (word, _) => command.words.push(word),
                }
            }
        }
        if command.words.len() == 1 && command.assignments.is_empty() && self.empty_parentheses() {
            return self.function_body(command.words.remove(0).text);
        }
        self.require(!self.at.since(start).is_empty())?;
        let index = self.found.script.commands.len();
        if let Some(document) = document.and_then(|index| self.documents.get_mut(index)) {
            document.reader = Some(Reader::Simple(index));
        }
        self.found.script.commands.push(command);
        self.push(Node::Command(index));
        Ok(())
    }
}

//! Statements and pipelines.

use super::{Parsed, Parser};
use crate::Node;

const CLOSING_WORDS: [&str; 8] = ["}", "do", "done", "elif", "else", "esac", "fi", "then"];

impl Parser<'_> {
    /// Reads statements up to whatever closes them, and returns how many.
    pub(super) fn list(&mut self) -> Parsed<usize> {
        let mut statements = 0;
        self.skip_lines()?;
        while !self.is_at_closer() {
            let start = self.step_count();
            self.statement()?;
            statements += 1;
            if self.is_at_closer() {
                break;
            }
            if self.at.eat("&") {
                let body = self.steps_since(start);
                self.push(Node::Subshell(body));
            } else if !(self.at.eat(";") || self.at.sees("\n")) {
                break;
            }
            self.skip_lines()?;
        }
        Ok(statements)
    }

    /// A list that may not be empty.
    pub(super) fn body(&mut self) -> Parsed {
        self.list().and_then(|statements| self.require(statements > 0))
    }

    fn is_at_closer(&mut self) -> bool {
        let mut ahead = *self.at.skip_blanks();
        match ahead.peek() {
            None | Some(')') => true,
            Some(';') => ahead.sees(";;") || ahead.sees(";&"),
            Some(first) => {
                CLOSING_WORDS.iter().any(|word| word.starts_with(first) && ahead.eat_word(word))
            }
        }
    }

    fn statement(&mut self) -> Parsed {
        self.pipeline()?;
        loop {
            if self.operator("&&") {
                self.optional(Self::conjunction)?;
            } else if self.operator("||") {
                self.skip_lines()?;
                self.optional(Self::pipeline)?;
            } else {
                return Ok(());
            }
        }
    }

    /// Pipelines joined by `&&`. Each runs only after those before it, so they are one branch.
    fn conjunction(&mut self) -> Parsed {
        loop {
            self.skip_lines()?;
            self.pipeline()?;
            if !self.operator("&&") {
                return Ok(());
            }
        }
    }

    fn pipeline(&mut self) -> Parsed {
        while self.keyword("!") || self.time() {
            if matches!(self.at.skip_blanks().peek(), None | Some(';' | '\n')) {
                return Ok(());
            }
        }
        let start = self.step_count();
        self.command()?;
        let mut stages = Vec::new();
        while !self.at.skip_blanks().sees("||") && (self.at.eat("|&") || self.at.eat("|")) {
            self.skip_lines()?;
            stages.push(self.steps_since(start));
            self.command()?;
        }
        if !stages.is_empty() {
            stages.push(self.steps_since(start));
            self.push(Node::Pipeline(stages));
        }
        Ok(())
    }

    /// With other options it is the program of that name, as in `sh`.
    fn time(&mut self) -> bool {
        self.at.attempt(|ahead| {
            ahead.eat_word("time") && {
                ahead.skip_blanks().eat_word("-p");
                ahead.skip_blanks().eat_word("--") || !ahead.sees("-")
            }
        })
    }

    pub(super) fn command(&mut self) -> Parsed {
        let is_there = !self.is_at_closer();
        self.require(is_there)?;
        self.deeper(|parser| if parser.compound()? { Ok(()) } else { parser.simple() })
    }
}

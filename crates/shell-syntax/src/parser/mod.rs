//! bash's grammar by recursive descent. Each step that it passes goes onto one list, and a compound
//! command takes its own steps off the end of that list.
//!
//! It is our own because brush-parser 0.4 and rable 0.2 lose commands around here-documents, and
//! take far more than linear time on nested brackets. A gate can afford neither.

mod compound;
mod expansion;
mod list;
mod redirect;
mod simple;
mod word;

use self::redirect::Document;
use crate::cursor::Cursor;
use crate::{Error, Node, Script};

type Parsed<T = ()> = Result<T, Error>;

/// How deeply commands and expansions may stand in each other, which bounds the stack.
const MAX_DEPTH: usize = 64;

pub(crate) fn script(text: &str) -> Parsed<Script> {
    let mut found = Found::default();
    let statements = Parser::new(text, &mut found).program()?;
    Ok(Script { statements, ..found.script })
}

/// What the parser of a text shares with those of the texts in it.
#[derive(Default)]
struct Found {
    script: Script,
    depth: usize,
    substitutions: usize,
    /// How often `((` has turned out to be no arithmetic.
    second_readings: usize,
}

struct Parser<'a> {
    at: Cursor<'a>,
    found: &'a mut Found,
    /// Those whose text begins with the next line.
    documents: Vec<Document>,
    in_substitution: bool,
}

impl<'a> Parser<'a> {
    fn new(text: &'a str, found: &'a mut Found) -> Self {
        Self { at: Cursor(text), found, documents: Vec::new(), in_substitution: false }
    }

    /// Returns how many statements the text has.
    fn program(&mut self) -> Parsed<usize> {
        let statements = self.list()?;
        let is_whole = self.at.peek().is_none() && self.documents.is_empty();
        self.require(is_whole).map(|()| statements)
    }

    /// Reads a text whose end is known, so that no further line could complete it.
    fn inner<T>(
        &mut self,
        text: &str,
        read: impl FnOnce(&mut Parser<'_>) -> Parsed<T>,
    ) -> Parsed<T> {
        let whole = |error| if error == Error::Incomplete { Error::Invalid } else { error };
        self.deeper(|outer| read(&mut Parser::new(text, outer.found)).map_err(whole))
    }

    fn deeper<T>(&mut self, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.found.depth == MAX_DEPTH {
            return Err(Error::TooComplex);
        }
        self.found.depth += 1;
        let result = read(self);
        self.found.depth -= 1;
        result
    }

    fn step_count(&self) -> usize {
        self.found.script.body.len()
    }

    /// Takes the steps that were found since there were `count`.
    fn steps_since(&mut self, count: usize) -> Vec<Node> {
        self.found.script.body.split_off(count)
    }

    fn push(&mut self, step: Node) {
        self.found.script.body.push(step);
    }

    /// Returns the steps that `read` finds.
    fn steps<T>(&mut self, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<Vec<Node>> {
        let start = self.step_count();
        read(self)?;
        Ok(self.steps_since(start))
    }

    fn optional<T>(&mut self, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed {
        let body = self.steps(read)?;
        self.push(Node::Optional(body));
        Ok(())
    }

    fn require(&mut self, is_there: bool) -> Parsed {
        match (is_there, self.at.peek()) {
            (true, _) => Ok(()),
            (false, None) => Err(Error::Incomplete),
            (false, Some(_)) => Err(Error::Invalid),
        }
    }

    fn operator(&mut self, operator: &str) -> bool {
        self.at.skip_blanks().eat(operator)
    }

    fn keyword(&mut self, keyword: &str) -> bool {
        self.at.skip_blanks().eat_word(keyword)
    }

    fn expect_operator(&mut self, operator: &str) -> Parsed {
        let is_there = self.operator(operator);
        self.require(is_there)
    }

    fn expect_keyword(&mut self, keyword: &str) -> Parsed {
        let is_there = self.keyword(keyword);
        self.require(is_there)
    }

    /// Skips to what follows blanks, comments, line ends and here-documents.
    fn skip_lines(&mut self) -> Parsed {
        while self.operator("\n") {
            self.read_documents()?;
        }
        Ok(())
    }
}

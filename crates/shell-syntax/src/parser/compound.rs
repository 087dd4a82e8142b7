//! Commands that hold other commands, and `[[ … ]]`.

use super::redirect::{Reader, Redirect};
use super::word::Role;
use super::{Parsed, Parser};
use crate::{Function, LoopVariable, Node, Word};

impl Parser<'_> {
    /// Reads one with its redirections, or returns false.
    pub(super) fn compound(&mut self) -> Parsed<bool> {
        let start = self.step_count();
        match self.at.skip_blanks().peek() {
            Some('(') if self.arithmetic()? => {}
            Some('(') if self.at.eat("(") => {
                let body = self.steps(Self::body)?;
                self.expect_operator(")")?;
                self.push(Node::Subshell(body));
            }
            Some('{') if self.keyword("{") => self.body_until("}")?,
            Some('[') if self.keyword("[[") => self.test()?,
            Some('c') if self.keyword("case") => self.case()?,
            Some('c') if self.keyword("coproc") => self.deeper(Self::coprocess)?,
            Some('f') if self.keyword("function") => {
                let name = self.word(Role::Plain)?.text;
                self.empty_parentheses();
                self.function_body(name)?;
            }
            Some('f' | 's') if self.keyword("for") || self.keyword("select") => self.for_loop()?,
            Some('i') if self.keyword("if") => self.branches()?,
            Some('u' | 'w') if self.keyword("until") || self.keyword("while") => {
                self.body_until("do")?;
                self.body_until("done")?;
                let body = self.steps_since(start);
                self.push(Node::Loop { variable: None, body });
            }
            _ => return Ok(false),
        }
        self.redirect_steps(start)?;
        Ok(true)
    }

    /// Reads the redirections of the command whose steps begin at `start`.
    fn redirect_steps(&mut self, start: usize) -> Parsed {
        let body = self.steps_since(start);
        let mut redirections = Vec::new();
        let mut input = None;
        while let Some(redirect) = self.redirect()? {
            match redirect {
                Redirect::File(redirection) => redirections.push(redirection),
                Redirect::Text(text) => input = Some(self.push_input(text)),
                Redirect::Document(document) => {
                    let index = self.push_input(Word::default());
                    self.documents[document].reader = Some(Reader::Compound(index));
                    input = Some(index);
                }
                Redirect::Other => {}
            }
        }
        if input.is_some() || !redirections.is_empty() {
            self.push(Node::Redirected { redirections, input, body });
        } else {
            self.found.script.body.extend(body);
        }
        Ok(())
    }

    fn push_input(&mut self, text: Word) -> usize {
        self.found.script.inputs.push(text);
        self.found.script.inputs.len() - 1
    }

    fn body_until(&mut self, keyword: &str) -> Parsed {
        self.body().and_then(|()| self.expect_keyword(keyword))
    }

    pub(super) fn empty_parentheses(&mut self) -> bool {
        self.at.attempt(|ahead| ahead.skip_blanks().eat("(") && ahead.skip_blanks().eat(")"))
    }

    pub(super) fn function_body(&mut self, name: String) -> Parsed {
        self.skip_lines()?;
        let start = self.step_count();
        let has_body = self.deeper(Self::compound)?;
        self.require(has_body)?;
        let body = self.steps_since(start);
        self.push(Node::Function(self.found.script.functions.len()));
        self.found.script.functions.push(Function { name, body });
        Ok(())
    }

    /// Only a compound command may have a name before it.
    fn coprocess(&mut self) -> Parsed {
        if self.compound()? {
            return Ok(());
        }
        let start = self.at;
        if self.at.eat_name() && self.at.is_between_words() && self.compound()? {
            return Ok(());
        }
        self.at = start;
        self.command()
    }

    fn branches(&mut self) -> Parsed {
        self.body_until("then")?;
        self.optional(Self::body)?;
        while self.keyword("elif") {
            self.optional(|parser| parser.body_until("then"))?;
            self.optional(Self::body)?;
        }
        if self.keyword("else") {
            self.optional(Self::body)?;
        }
        self.expect_keyword("fi")
    }

    fn for_loop(&mut self) -> Parsed {
        self.at.skip_blanks();
        let variable = if self.arithmetic()? { None } else { Some(self.loop_variable()?) };
        self.operator(";");
        self.skip_lines()?;
        let closer = if self.keyword("{") {
            "}"
        } else {
            self.expect_keyword("do")?;
            "done"
        };
        let body = self.steps(|parser| parser.body_until(closer))?;
        self.push(Node::Loop { variable, body });
        Ok(())
    }

    fn loop_variable(&mut self) -> Parsed<LoopVariable> {
        let name = self.word(Role::Plain)?.text;
        self.skip_lines()?;
        if !self.keyword("in") {
            return Ok(LoopVariable { name, words: None });
        }
        let mut words = Vec::new();
        while !self.at.skip_blanks().is_between_words() {
            words.push(self.word(Role::Plain)?);
        }
        Ok(LoopVariable { name, words: Some(words) })
    }

    fn case(&mut self) -> Parsed {
        self.word(Role::Plain)?;
        self.skip_lines()?;
        self.expect_keyword("in")?;
        self.skip_lines()?;
        while !self.keyword("esac") {
            self.operator("(");
            self.word(Role::Plain)?;
            while self.operator("|") {
                self.word(Role::Plain)?;
            }
            self.expect_operator(")")?;
            self.optional(Self::list)?;
            if ![";;&", ";;", ";&"].iter().any(|end| self.operator(end)) {
                return self.expect_keyword("esac");
            }
            self.skip_lines()?;
        }
        Ok(())
    }

    /// Passes some mistakes too, for which bash runs nothing.
    fn test(&mut self) -> Parsed {
        loop {
            self.skip_lines()?;
            if self.keyword("]]") {
                return Ok(());
            }
            if !(["&&", "||", "(", ")"].iter().any(|it| self.operator(it)) || self.keyword("!")) {
                self.comparison()?;
            }
        }
    }

    /// Leaves the operand of `-f` and its like for the next call.
    fn comparison(&mut self) -> Parsed {
        let is_unary = self.at.attempt(|ahead| {
            ahead.eat("-")
                && ahead.take().is_some_and(|letter| "abcdefghknoprstuvwxzGLNORS".contains(letter))
                && ahead.is_between_words()
        });
        self.word(Role::Plain)?;
        let mut ahead = *self.at.skip_blanks();
        if is_unary || ahead.eat_word("]]") {
            return Ok(());
        }
        if self.keyword("=~") {
            return self.word(Role::Regex).map(drop);
        }
        if !self.at.is_between_words() {
            self.word(Role::Plain)?;
        } else if !(self.operator("<") || self.operator(">")) {
            return Ok(());
        }
        self.word(Role::Plain).map(drop)
    }
}

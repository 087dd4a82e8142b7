//! Commands that hold other commands, and `[[ … ]]`.

use super::word::Role;
use super::{Parsed, Parser};

impl Parser<'_> {
    /// Reads one with its redirections, or returns false.
    pub(super) fn compound(&mut self) -> Parsed<bool> {
        match self.at.skip_blanks().peek() {
            Some('(') if self.arithmetic()? => {}
            Some('(') if self.at.eat("(") => {
                self.body().and_then(|()| self.expect_operator(")"))?
            }
            Some('{') if self.keyword("{") => self.body_until("}")?,
            Some('[') if self.keyword("[[") => self.test()?,
            Some('c') if self.keyword("case") => self.case()?,
            Some('c') if self.keyword("coproc") => self.deeper(Self::coprocess)?,
            Some('f') if self.keyword("function") => {
                self.word(Role::Plain)?;
                self.empty_parentheses();
                self.function_body()?
            }
            Some('f' | 's') if self.keyword("for") || self.keyword("select") => self.for_loop()?,
            Some('i') if self.keyword("if") => self.branches()?,
            Some('u' | 'w') if self.keyword("until") || self.keyword("while") => {
                self.body_until("do").and_then(|()| self.body_until("done"))?
            }
            _ => return Ok(false),
        }
        while self.redirect()?.is_some() {}
        Ok(true)
    }

    fn body_until(&mut self, keyword: &str) -> Parsed {
        self.body().and_then(|()| self.expect_keyword(keyword))
    }

    pub(super) fn empty_parentheses(&mut self) -> bool {
        self.at.attempt(|ahead| ahead.skip_blanks().eat("(") && ahead.skip_blanks().eat(")"))
    }

    pub(super) fn function_body(&mut self) -> Parsed {
        self.skip_lines()?;
        self.deeper(Self::compound).and_then(|has_body| self.require(has_body))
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
        loop {
            self.body_until("then")?;
            self.body()?;
            if !self.keyword("elif") {
                return if self.keyword("else") {
                    self.body_until("fi")
                } else {
                    self.expect_keyword("fi")
                };
            }
        }
    }

    fn for_loop(&mut self) -> Parsed {
        self.at.skip_blanks();
        if !self.arithmetic()? {
            self.word(Role::Plain)?;
            self.skip_lines()?;
            if self.keyword("in") {
                while !self.at.skip_blanks().is_between_words() {
                    self.word(Role::Plain)?;
                }
            }
        }
        self.operator(";");
        self.skip_lines()?;
        if self.keyword("{") {
            return self.body_until("}");
        }
        self.expect_keyword("do").and_then(|()| self.body_until("done"))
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
            self.list()?;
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

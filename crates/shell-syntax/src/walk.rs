//! From brush-parser's tree to a flat [`Script`].

use brush_parser::ParserOptions;
use brush_parser::ast::{self, CommandPrefixOrSuffixItem as Item, CompoundCommand, IoRedirect};
use brush_parser::word::{WordPiece, WordPieceWithSource};

use crate::limits::{MAX_DEPTH, check_brackets, check_nesting};
use crate::{Error, Script, SimpleCommand, Word};

type Walked = Result<(), Error>;

pub(crate) fn script(text: &str) -> Result<Script, Error> {
    let mut walk = Walk { script: Script::default(), options: ParserOptions::default(), depth: 0 };
    walk.script.statements = walk.program(text)?;
    Ok(walk.script)
}

struct Walk {
    script: Script,
    options: ParserOptions,
    depth: usize,
}

impl Walk {
    /// Returns how many statements `text` has.
    fn program(&mut self, text: &str) -> Result<usize, Error> {
        use brush_parser::ParseError;
        // The tokenizer never returns from a last line that has a here-document with an empty
        // delimiter, unless that line ends.
        let may_have_document = text.contains("<<") || text.contains("<\\\n");
        if may_have_document && text.ends_with('\\') {
            return Err(Error::Incomplete);
        }
        let text = if may_have_document { &format!("{text}\n\n") } else { text };
        let tokens = brush_parser::uncached_tokenize_str(text, &self.options.tokenizer_options());
        let tokens = tokens.map_err(|error| {
            if error.is_incomplete() { Error::Incomplete } else { Error::Invalid }
        })?;
        check_nesting(&tokens)?;
        let program =
            brush_parser::parse_tokens(&tokens, &self.options).map_err(|error| match error {
                ParseError::ParsingAtEndOfInput => Error::Incomplete,
                _ => Error::Invalid,
            })?;
        program.complete_commands.iter().try_for_each(|list| self.list(list))?;
        Ok(program.complete_commands.iter().map(|list| list.0.len()).sum())
    }

    fn list(&mut self, list: &ast::CompoundList) -> Walked {
        let pipelines = list.0.iter().flat_map(|item| item.0.iter());
        pipelines
            .flat_map(|(_, pipeline)| &pipeline.seq)
            .try_for_each(|command| self.command(command))
    }

    fn command(&mut self, command: &ast::Command) -> Walked {
        let redirects = match command {
            ast::Command::Simple(simple) => return self.simple(simple),
            ast::Command::Compound(compound, redirects)
            | ast::Command::Function(ast::FunctionDefinition {
                body: ast::FunctionBody(compound, redirects),
                ..
            }) => {
                self.compound(compound)?;
                redirects
            }
            ast::Command::ExtendedTest(test, redirects) => {
                self.test(&test.expr)?;
                redirects
            }
        };
        redirects
            .iter()
            .flat_map(|list| &list.0)
            .try_for_each(|redirect| self.redirect(redirect).map(drop))
    }

    fn compound(&mut self, compound: &CompoundCommand) -> Walked {
        match compound {
            CompoundCommand::Arithmetic(command) => self.embedded(&command.expr.value).map(drop),
            CompoundCommand::ArithmeticForClause(clause) => {
                for part in
                    [&clause.initializer, &clause.condition, &clause.updater].into_iter().flatten()
                {
                    self.embedded(&part.value)?;
                }
                self.list(&clause.body.list)
            }
            CompoundCommand::BraceGroup(group) => self.list(&group.list),
            CompoundCommand::Subshell(subshell) => self.list(&subshell.list),
            CompoundCommand::ForClause(clause) => {
                self.words(clause.values.iter().flatten())?;
                self.list(&clause.body.list)
            }
            CompoundCommand::CaseClause(clause) => {
                self.words(
                    clause.cases.iter().flat_map(|case| &case.patterns).chain([&clause.value]),
                )?;
                clause.cases.iter().flat_map(|case| &case.cmd).try_for_each(|list| self.list(list))
            }
            CompoundCommand::IfClause(clause) => {
                let elses = clause.elses.iter().flatten();
                let elses = elses.flat_map(|branch| branch.condition.iter().chain([&branch.body]));
                [&clause.condition, &clause.then]
                    .into_iter()
                    .chain(elses)
                    .try_for_each(|list| self.list(list))
            }
            CompoundCommand::WhileClause(clause) | CompoundCommand::UntilClause(clause) => {
                self.list(&clause.0)?;
                self.list(&clause.1.list)
            }
            CompoundCommand::Coprocess(coprocess) => self.command(&coprocess.body),
        }
    }

    fn test(&mut self, test: &ast::ExtendedTestExpr) -> Walked {
        use ast::ExtendedTestExpr::{And, BinaryTest, Not, Or, Parenthesized, UnaryTest};
        match test {
            And(left, right) | Or(left, right) => self.test(left).and_then(|()| self.test(right)),
            Not(inner) | Parenthesized(inner) => self.test(inner),
            UnaryTest(_, word) => self.words([word]),
            BinaryTest(_, left, right) => self.words([left, right]),
        }
    }

    fn simple(&mut self, simple: &ast::SimpleCommand) -> Walked {
        let mut command = SimpleCommand::default();
        for item in simple.prefix.iter().flat_map(|prefix| &prefix.0) {
            let word = self.item(item, &mut command.input)?;
            command.assignments.extend(word);
        }
        command.words.extend(simple.word_or_name.as_ref().map(|name| self.word(name)).transpose()?);
        for item in simple.suffix.iter().flat_map(|suffix| &suffix.0) {
            let word = self.item(item, &mut command.input)?;
            command.words.extend(word);
        }
        self.script.commands.push(command);
        Ok(())
    }

    fn item(&mut self, item: &Item, input: &mut Option<Word>) -> Result<Option<Word>, Error> {
        match item {
            Item::Word(word) | Item::AssignmentWord(_, word) => self.word(word).map(Some),
            Item::ProcessSubstitution(_, subshell) => {
                self.list(&subshell.list)?;
                Ok(Some(Word { text: item.to_string(), expands: true, globs: false }))
            }
            Item::IoRedirect(redirect) => {
                *input = self.redirect(redirect)?.or(input.take());
                Ok(None)
            }
        }
    }

    /// Returns the text of a here-document or here-string.
    fn redirect(&mut self, redirect: &IoRedirect) -> Result<Option<Word>, Error> {
        use ast::IoFileRedirectTarget::{Duplicate, Fd, Filename, ProcessSubstitution};
        match redirect {
            IoRedirect::HereString(_, word) => return self.word(word).map(Some),
            IoRedirect::HereDocument(_, here) if here.requires_expansion => {
                return self.embedded(&here.doc.value).map(Some);
            }
            IoRedirect::HereDocument(_, here) => {
                return Ok(Some(Word { text: here.doc.value.clone(), ..Word::default() }));
            }
            IoRedirect::File(_, _, Fd(_)) => {}
            IoRedirect::File(_, _, ProcessSubstitution(_, subshell)) => {
                self.list(&subshell.list)?
            }
            // `>&name` writes to a file too.
            IoRedirect::File(_, _, Duplicate(word))
                if word.value.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-') => {}
            IoRedirect::File(_, _, Filename(word) | Duplicate(word))
            | IoRedirect::OutputAndError(word, _) => {
                self.script.redirects_to_file = true;
                self.word(word)?;
            }
        }
        Ok(None)
    }

    fn words<'a>(&mut self, words: impl IntoIterator<Item = &'a ast::Word>) -> Walked {
        words.into_iter().try_for_each(|word| self.word(word).map(drop))
    }

    fn word(&mut self, word: &ast::Word) -> Result<Word, Error> {
        let (source, mut word) = (&word.value, Word::default());
        if source.contains(['\'', '"', '\\', '$', '`']) {
            check_brackets(source)?;
            let pieces =
                brush_parser::word::parse(source, &self.options).map_err(|_| Error::Invalid)?;
            self.pieces(source, &pieces, false, &mut word)?;
        } else {
            push_unquoted(source, &mut word);
        }
        Ok(word)
    }

    /// Text in which quotes hide nothing: a here-document, arithmetic, or the inside of `${…}`.
    fn embedded(&mut self, source: &str) -> Result<Word, Error> {
        check_brackets(source)?;
        let pieces =
            brush_parser::word::parse_heredoc(source, &self.options).map_err(|_| Error::Invalid)?;
        let mut word = Word::default();
        self.pieces(source, &pieces, true, &mut word)?;
        Ok(word)
    }

    fn pieces(
        &mut self,
        source: &str,
        pieces: &[WordPieceWithSource],
        quoted: bool,
        word: &mut Word,
    ) -> Walked {
        for piece in pieces {
            let written = source.get(piece.start_index..piece.end_index).ok_or(Error::Invalid)?;
            match &piece.piece {
                // The parser passes over an expansion that it cannot read.
                WordPiece::Text(_)
                    if opens_expansion(&source[piece.start_index..], written.len()) =>
                {
                    return Err(Error::Invalid);
                }
                WordPiece::Text(text) if !quoted => push_unquoted(text, word),
                WordPiece::Text(text) | WordPiece::SingleQuotedText(text) => word.text += text,
                WordPiece::EscapeSequence(escape) => {
                    word.text.extend(escape.chars().skip(1).filter(|&c| c != '\n'))
                }
                WordPiece::AnsiCQuotedText(text) => {
                    word.text += text;
                    word.expands |= text.contains('\\');
                }
                WordPiece::DoubleQuotedSequence(inner)
                | WordPiece::GettextDoubleQuotedSequence(inner) => {
                    self.pieces(source, inner, true, word)?;
                }
                WordPiece::TildeExpansion(_) => word.text += written,
                expansion => {
                    word.text += written;
                    word.expands = true;
                    self.expansion(expansion, written)?;
                }
            }
        }
        Ok(())
    }

    fn expansion(&mut self, piece: &WordPiece, written: &str) -> Walked {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(Error::TooComplex);
        }
        // What is inside has its closing bracket, so no further line can complete it.
        let whole = |error| if error == Error::Incomplete { Error::Invalid } else { error };
        match piece {
            WordPiece::CommandSubstitution(text)
            | WordPiece::BackquotedCommandSubstitution(text) => {
                self.program(text).map_err(whole)?;
            }
            // bash runs `<(…)` inside `${…}` too, where the parser sees only text.
            _ if written.starts_with("${")
                && (written.contains("<(") || written.contains(">(")) =>
            {
                return Err(Error::TooComplex);
            }
            _ => drop(self.embedded(&written[1..])?),
        }
        self.depth -= 1;
        Ok(())
    }
}

/// Whether one begins in the first `len` bytes of `source`.
fn opens_expansion(source: &str, len: usize) -> bool {
    let reach = &source[..source.ceil_char_boundary(len + 1)];
    reach[..len].contains('`') || reach.contains("$(") || reach.contains("${")
}

fn push_unquoted(text: &str, word: &mut Word) {
    word.text += text;
    word.globs |= text.contains(['*', '?', '[']);
    let has_choices = |(_, rest): (_, &str)| rest.contains(',') || rest.contains("..");
    word.expands =
        word.expands || text.contains('}') && word.text.split_once('{').is_some_and(has_choices);
}

//! A place in the text. A backslash before a line's end joins two lines, even within an operator.

#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a>(pub(crate) &'a str);

impl<'a> Cursor<'a> {
    pub(crate) fn peek(&mut self) -> Option<char> {
        while let Some(rest) = self.0.strip_prefix("\\\n") {
            self.0 = rest;
        }
        self.0.chars().next()
    }

    pub(crate) fn take(&mut self) -> Option<char> {
        self.peek().and_then(|_| self.take_raw())
    }

    /// Joins no lines.
    pub(crate) fn take_raw(&mut self) -> Option<char> {
        let letter = self.0.chars().next()?;
        self.0 = &self.0[letter.len_utf8()..];
        Some(letter)
    }

    /// Joins no lines. `stops` must be about ASCII alone.
    pub(crate) fn take_raw_until(&mut self, stops: impl Fn(u8) -> bool) -> &'a str {
        let (taken, rest) = self.0.split_at(self.0.bytes().position(stops).unwrap_or(self.0.len()));
        self.0 = rest;
        taken
    }

    /// Returns whether there were any.
    pub(crate) fn skip(&mut self, wanted: impl Fn(char) -> bool) -> bool {
        let mut has_moved = false;
        while self.peek().is_some_and(&wanted) {
            self.take_raw();
            has_moved = true;
        }
        has_moved
    }

    /// Moves as far as `step` does, or not at all if that fails.
    pub(crate) fn attempt(&mut self, step: impl FnOnce(&mut Self) -> bool) -> bool {
        let mut ahead = *self;
        let has_succeeded = step(&mut ahead);
        if has_succeeded {
            *self = ahead;
        }
        has_succeeded
    }

    pub(crate) fn eat(&mut self, text: &str) -> bool {
        let first = self.0.bytes().next();
        if first != text.bytes().next() && first != Some(b'\\') {
            return false;
        }
        self.attempt(|ahead| text.chars().all(|letter| ahead.take() == Some(letter)))
    }

    pub(crate) fn sees(mut self, text: &str) -> bool {
        self.eat(text)
    }

    /// Eats `word` if it stands alone and unquoted.
    pub(crate) fn eat_word(&mut self, word: &str) -> bool {
        self.attempt(|ahead| ahead.eat(word) && ahead.is_between_words())
    }

    /// Eats the name of a variable.
    pub(crate) fn eat_name(&mut self) -> bool {
        !self.peek().is_some_and(|first| first.is_ascii_digit())
            && self.skip(|letter| letter.is_ascii_alphanumeric() || letter == '_')
    }

    /// Takes the next word if nothing in it is special, as most are. This only saves time.
    pub(crate) fn take_plain_word(&mut self) -> Option<&'a str> {
        let mut ahead = *self;
        ahead.take_raw_until(|byte| byte != b' ');
        let word =
            ahead.take_raw_until(|byte| !byte.is_ascii_alphanumeric() && !b"-_./".contains(&byte));
        if word.is_empty() || !matches!(ahead.0.bytes().next(), None | Some(b' ' | b';' | b'\n')) {
            return None;
        }
        *self = ahead;
        Some(word)
    }

    /// Skips blanks and a comment.
    pub(crate) fn skip_blanks(&mut self) -> &mut Self {
        self.skip(|letter| letter == ' ' || letter == '\t');
        if self.peek() == Some('#') {
            self.take_raw_until(|byte| byte == b'\n');
        }
        self
    }

    pub(crate) fn is_between_words(mut self) -> bool {
        match self.take() {
            Some('<' | '>') => !self.sees("("),
            next => matches!(next, None | Some(' ' | '\t' | '\n' | ';' | '&' | '|' | '(' | ')')),
        }
    }

    /// What has been passed since `start`.
    pub(crate) fn since(self, start: Self) -> &'a str {
        &start.0[..start.0.len() - self.0.len()]
    }
}

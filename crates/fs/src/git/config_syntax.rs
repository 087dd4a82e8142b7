//! The syntax of git's configuration files. See git-config(1).

use std::io;

use super::{invalid, without_bom};

/// One setting. The names of the section and the key are in lower case.
pub(super) struct Setting<'a> {
    pub(super) section: &'a str,
    pub(super) subsection: Option<&'a [u8]>,
    pub(super) key: String,
    /// `None` for a key without `=`.
    pub(super) value: Option<Vec<u8>>,
}

pub(super) struct Parser<'a> {
    rest: &'a [u8],
    line: usize,
    section: String,
    subsection: Option<Vec<u8>>,
}

impl<'a> Parser<'a> {
    pub(super) fn new(text: &'a [u8]) -> Self {
        Self { rest: without_bom(text), line: 1, section: String::new(), subsection: None }
    }

    pub(super) fn next_setting(&mut self) -> io::Result<Option<Setting<'_>>> {
        loop {
            match self.peek() {
                None => return Ok(None),
                Some(b' ' | b'\t' | b'\r' | b'\n') => self.advance(),
                Some(b'#' | b';') => self.skip_comment(),
                Some(b'[') => self.read_header()?,
                Some(byte) if byte.is_ascii_alphabetic() => return self.read_setting().map(Some),
                Some(_) => return Err(self.malformed()),
            }
        }
    }

    fn read_header(&mut self) -> io::Result<()> {
        self.expect(b'[')?;
        self.section = self.read_name(b"-.");
        self.subsection = None;
        if self.section.is_empty() {
            return Err(self.malformed());
        }
        if self.peek() != Some(b']') {
            self.skip_blanks();
            self.subsection = Some(self.read_subsection()?);
        }
        self.expect(b']')
    }

    fn read_subsection(&mut self) -> io::Result<Vec<u8>> {
        self.expect(b'"')?;
        let mut name = Vec::new();
        loop {
            let byte = match self.next_in_line() {
                Some(b'"') => return Ok(name),
                Some(b'\\') => self.next_in_line(),
                other => other,
            };
            name.push(byte.ok_or_else(|| self.malformed())?);
        }
    }

    fn read_setting(&mut self) -> io::Result<Setting<'_>> {
        let key = self.read_name(b"-");
        self.skip_blanks();
        let value = match self.next_in_line() {
            None => None,
            Some(b'=') => Some(self.read_value()?),
            Some(_) => return Err(self.malformed()),
        };
        Ok(Setting { section: &self.section, subsection: self.subsection.as_deref(), key, value })
    }

    fn read_value(&mut self) -> io::Result<Vec<u8>> {
        let mut value = Vec::new();
        let mut trimmed_length = 0;
        let mut quoted = false;
        while let Some(byte) = self.next_in_line() {
            match byte {
                b' ' | b'\t' | b'\r' if !quoted => {
                    if !value.is_empty() {
                        value.push(byte);
                    }
                    continue;
                }
                b'#' | b';' if !quoted => {
                    self.skip_comment();
                    break;
                }
                b'"' => quoted = !quoted,
                b'\\' => value.extend(self.read_escape()?),
                _ => value.push(byte),
            }
            trimmed_length = value.len();
        }
        if quoted {
            return Err(self.malformed());
        }
        value.truncate(trimmed_length);
        Ok(value)
    }

    /// What follows a backslash. `None` where it continues the value on the next line.
    fn read_escape(&mut self) -> io::Result<Option<u8>> {
        let escaped = match self.peek() {
            None | Some(b'\n') => None,
            Some(b'n') => Some(b'\n'),
            Some(b't') => Some(b'\t'),
            Some(b'b') => Some(b'\x08'),
            Some(byte @ (b'"' | b'\\')) => Some(byte),
            Some(_) => return Err(self.malformed()),
        };
        self.advance();
        Ok(escaped)
    }

    fn read_name(&mut self, punctuation: &[u8]) -> String {
        let mut name = String::new();
        while let Some(byte) = self.peek()
            && (byte.is_ascii_alphanumeric() || punctuation.contains(&byte))
        {
            name.push(byte.to_ascii_lowercase().into());
            self.advance();
        }
        name
    }

    fn skip_blanks(&mut self) {
        while matches!(self.peek(), Some(b' ' | b'\t')) {
            self.advance();
        }
    }

    fn skip_comment(&mut self) {
        while self.next_in_line().is_some() {}
    }

    fn expect(&mut self, byte: u8) -> io::Result<()> {
        if self.next_in_line() == Some(byte) { Ok(()) } else { Err(self.malformed()) }
    }

    fn next_in_line(&mut self) -> Option<u8> {
        let byte = self.peek().filter(|&byte| byte != b'\n')?;
        self.advance();
        Some(byte)
    }

    /// CRLF reads as one newline.
    fn peek(&self) -> Option<u8> {
        if self.rest.starts_with(b"\r\n") { Some(b'\n') } else { self.rest.first().copied() }
    }

    fn advance(&mut self) {
        match self.rest {
            [b'\r', b'\n', rest @ ..] | [b'\n', rest @ ..] => {
                self.line += 1;
                self.rest = rest;
            }
            [_, rest @ ..] => self.rest = rest,
            [] => {}
        }
    }

    fn malformed(&self) -> io::Error {
        invalid(format!("line {} is not valid git configuration", self.line))
    }
}

/// A key without a value is true.
pub(super) fn parse_bool(value: Option<&[u8]>) -> io::Result<bool> {
    let Some(value) = value else { return Ok(true) };
    match String::from_utf8_lossy(value).to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" => Ok(true),
        "false" | "no" | "off" | "" => Ok(false),
        other => match other.parse::<i64>() {
            Ok(number) => Ok(number != 0),
            Err(_) => Err(invalid("a setting must be true or false, and is neither")),
        },
    }
}

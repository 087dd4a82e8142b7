//! Names that are not UTF-8, between two sandwire ends.
//!
//! Each stray byte is written as a NUL and two hex digits. No real name holds a NUL, so nothing is
//! ambiguous, and any other server refuses such a path without touching a file.

use std::fmt::Write;

/// The text for the name `bytes`.
pub fn escape(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text += chunk.valid();
        for byte in chunk.invalid() {
            _ = write!(text, "\0{byte:02x}");
        }
    }
    text
}

/// The name that [`escape`] writes as `text`, if there is one.
pub fn unescape(text: &str) -> Option<Vec<u8>> {
    let mut pieces = text.split('\0');
    let mut bytes = Vec::from(pieces.next()?);
    for piece in pieces {
        let (digits, rest) = piece.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(digits, 16).ok()?);
        bytes.extend_from_slice(rest.as_bytes());
    }
    // Or `\0` `2f` would be a slash that no check has seen.
    (bytes.len() == text.len() || escape(&bytes) == text).then_some(bytes)
}

/// `text` for people, with `\xff` for a stray byte.
pub fn display(text: &str) -> String {
    text.replace('\0', "\\x")
}

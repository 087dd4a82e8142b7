//! Compact JSON with the escapes of Go's `encoding/json`.

use std::io::{self, Write};

use bytes::{BufMut, BytesMut};
use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

/// Appends `value` and a newline to `output`. On failure `output` stays as it was.
///
/// Beyond what JSON demands, `<`, `>`, `&`, U+2028 and U+2029 are escaped.
pub fn write_line(value: &impl Serialize, output: &mut BytesMut) -> serde_json::Result<()> {
    let start = output.len();
    let written = value.serialize(&mut Serializer::with_formatter(output.writer(), GoEscapes));
    match written {
        Ok(()) => output.put_u8(b'\n'),
        Err(_) => output.truncate(start),
    }
    written
}

struct GoEscapes;

impl Formatter for GoEscapes {
    fn write_string_fragment<W>(&mut self, writer: &mut W, fragment: &str) -> io::Result<()>
    where
        W: Write + ?Sized,
    {
        let mut plain_from = 0;
        for (at, character) in fragment.char_indices() {
            if matches!(character, '<' | '>' | '&' | '\u{2028}' | '\u{2029}') {
                write!(writer, "{}\\u{:04x}", &fragment[plain_from..at], u32::from(character))?;
                plain_from = at + character.len_utf8();
            }
        }
        writer.write_all(&fragment.as_bytes()[plain_from..])
    }
}

/// The same compact JSON without the characters that it may hold raw, but that terminals obey or at
/// which some readers end a line.
pub fn escape_controls(json: String) -> String {
    let is_special = |letter: char| matches!(letter, '\u{7f}'..='\u{9f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let escape = |letter: char| {
        if is_special(letter) { format!("\\u{:04x}", u32::from(letter)) } else { letter.into() }
    };
    if json.contains(is_special) { json.chars().map(escape).collect() } else { json }
}

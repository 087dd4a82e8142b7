//! Text files as editors save them.

/// The bytes are not valid in this encoding.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Malformed {
    /// Its name, such as `UTF-8`.
    pub encoding: &'static str,
}

/// Decodes UTF-8, or UTF-16 with a byte-order mark. Any kind of line end becomes `\n`.
pub fn decode(bytes: &[u8]) -> Result<String, Malformed> {
    // By the standard library, since encoding_rs would add 150 kB of tables to the agent.
    let (encoding, text) = match bytes {
        [0xFF, 0xFE, rest @ ..] => ("UTF-16LE", from_utf16(rest, u16::from_le_bytes)),
        [0xFE, 0xFF, rest @ ..] => ("UTF-16BE", from_utf16(rest, u16::from_be_bytes)),
        [0xEF, 0xBB, 0xBF, rest @ ..] | rest => ("UTF-8", String::from_utf8(rest.into()).ok()),
    };
    let text = text.ok_or(Malformed { encoding })?;
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

fn from_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Option<String> {
    let (pairs, []) = bytes.as_chunks() else { return None };
    char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<_, _>>().ok()
}

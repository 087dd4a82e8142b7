//! Values and files as people type and save them.

use std::path::Path;
use std::time::Duration;

use anyhow::Context;

/// A duration such as `30s` or `1h 30m`. A bare number is seconds.
pub fn duration(text: &str) -> Result<Duration, humantime::DurationError> {
    let unit = if text.parse::<f64>().is_ok() { "s" } else { "" };
    humantime::parse_duration(&format!("{text}{unit}"))
}

/// A text file: UTF-8, or UTF-16 with a byte-order mark. Any kind of line end becomes `\n`.
pub fn read_text(path: &Path) -> anyhow::Result<String> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    sandwire_framing::text::decode(&bytes).map_err(|malformed| {
        anyhow::anyhow!("{} is not valid {}", path.display(), malformed.encoding)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_reads_the_same_in_each_encoding() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let read = |bytes: &[u8]| {
            std::fs::write(&file, bytes).unwrap();
            read_text(file.path()).ok()
        };
        let marked = "\u{feff}A=é🦀\r\n";
        let little: Vec<_> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<_> = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [marked.as_bytes(), &marked.as_bytes()[3..], &little, &big] {
            assert_eq!(read(bytes).as_deref(), Some("A=é🦀\n"));
        }
        assert_eq!([read(&little[..5]), read(&little[..10]), read(b"\xE9")], [None, None, None]);
    }
}

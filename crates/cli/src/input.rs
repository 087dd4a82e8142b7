//! Values and files as people type and save them.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, ensure};

/// A duration such as `30s` or `1h 30m`. A bare number is seconds.
pub fn duration(text: &str) -> Result<Duration, humantime::DurationError> {
    let unit = if text.parse::<f64>().is_ok() { "s" } else { "" };
    humantime::parse_duration(&format!("{text}{unit}"))
}

/// A text file: UTF-8, or UTF-16 with a byte-order mark. Any kind of line end becomes `\n`.
pub fn read_text(path: &Path) -> anyhow::Result<String> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let (text, encoding, malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!malformed, "{} is not valid {}", path.display(), encoding.name());
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

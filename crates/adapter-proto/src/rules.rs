//! What each kind of value must be. Lengths count bytes.

use crate::Error;

pub(crate) type Checked = Result<(), Error>;

pub(crate) fn check(holds: bool, field: &'static str, rule: &'static str) -> Checked {
    if holds { Ok(()) } else { Err(Error::Invalid { field, rule }) }
}

fn is_segment(text: &str, most: usize) -> bool {
    text.len() <= most
        && text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}

pub(crate) fn segment(field: &'static str, text: &str) -> Checked {
    check(is_segment(text, 128), field, "a letter or digit, and then up to 127 of those or . _ -")
}

pub(crate) fn short_segment(field: &'static str, text: &str) -> Checked {
    check(is_segment(text, 96), field, "a letter or digit, and then up to 95 of those or . _ -")
}

pub(crate) fn hash(field: &'static str, text: &str) -> Checked {
    let holds =
        text.len() == 64 && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
    check(holds, field, "64 lower-case hex digits")
}

pub(crate) fn workflow_id(field: &'static str, text: &str) -> Checked {
    let holds = (1..=255).contains(&text.len())
        && !text.contains(['\0', '\n', '\r', '\t'])
        && text.trim() == text;
    check(holds, field, "1 to 255 bytes on one line, without tabs or space at its ends")
}

pub(crate) fn uri(field: &'static str, text: &str) -> Checked {
    let holds = text.split_once(':').is_some_and(|(scheme, rest)| {
        ["bead", "file", "git", "https", "s3"].contains(&scheme)
            && !rest.is_empty()
            && !rest.contains([' ', '\t', '\n', '\x0c', '\r'])
    });
    check(
        holds && text.len() <= 512,
        field,
        "a bead, file, git, https or s3 URI of up to 512 bytes, without space",
    )
}

pub(crate) fn time(field: &'static str, text: &str) -> Checked {
    /// 0001-01-01, which to Go means "not set".
    const ZERO_TIME: (i64, u32) = (-62_135_596_800, 0);
    let parsed = chrono::DateTime::parse_from_rfc3339(text)
        .ok()
        .filter(|_| text.contains('T') && !text.ends_with('z'));
    check(
        parsed.is_some_and(|time| (time.timestamp(), time.timestamp_subsec_nanos()) != ZERO_TIME),
        field,
        "an RFC 3339 time",
    )
}

pub(crate) fn positive(field: &'static str, number: i64) -> Checked {
    check(number > 0, field, "above 0")
}

pub(crate) fn filled(field: &'static str, text: &str) -> Checked {
    check(!text.is_empty(), field, "present")
}

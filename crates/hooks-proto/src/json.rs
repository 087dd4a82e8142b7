//! JSON read in place. No tree is built, so neither depth nor width costs memory.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// The text of a value, or none: absent and `null` are alike.
#[derive(Clone, Copy, Default)]
pub(crate) struct Json<'a>(pub(crate) Option<&'a str>);

impl<'a> Json<'a> {
    pub(crate) fn of(value: Option<&'a RawValue>) -> Self {
        Self(value.map(RawValue::get))
    }

    pub(crate) fn raw(self) -> Option<&'a RawValue> {
        self.parse()
    }

    pub(crate) fn members<const N: usize>(self, names: [&str; N]) -> [Self; N] {
        self.0.map_or([Self(None); N], |value| pick(value, names))
    }

    pub(crate) fn get(self, name: &str) -> Self {
        self.members([name])[0]
    }

    pub(crate) fn or(self, other: Self) -> Self {
        Self(self.0.filter(|value| *value != r#""""#).or(other.0))
    }

    pub(crate) fn parse<T: Deserialize<'a>>(self) -> Option<T> {
        serde_json::from_str(self.0?).ok()
    }

    /// Empty unless it is a string.
    pub(crate) fn text(self) -> String {
        self.string().unwrap_or_default()
    }

    pub(crate) fn string(self) -> Option<String> {
        unquote(self.0?).map(Cow::into_owned)
    }

    /// A string's text, or any other value's JSON.
    pub(crate) fn described(self) -> String {
        self.parse().or_else(|| Some(self.0?.to_owned())).unwrap_or_default()
    }

    pub(crate) fn items(self) -> impl Iterator<Item = Self> {
        self.parse::<Vec<_>>().unwrap_or_default().into_iter().map(Self::of)
    }

    /// A list's items, or else the value itself.
    pub(crate) fn one_or_many(self) -> Vec<Self> {
        if self.is_none_or(&['[']) { self.items().collect() } else { vec![self] }
    }

    /// The values at a path of names and dots, through every item of a list on the way.
    pub(crate) fn descend(self, path: &str) -> Vec<Self> {
        path.split('.').fold(vec![self], |values, name| {
            values.into_iter().flat_map(Self::one_or_many).map(|value| value.get(name)).collect()
        })
    }

    /// Whether it is absent, or begins with one of `openers`.
    pub(crate) fn is_none_or(self, openers: &[char]) -> bool {
        self.0.is_none_or(|value| value.starts_with(openers))
    }

    pub(crate) fn owned(self) -> Option<Box<RawValue>> {
        RawValue::from_string(self.0?.into()).ok()
    }
}

pub(crate) fn is_object(text: &str) -> bool {
    text.starts_with('{') && serde_json::from_str::<IgnoredAny>(text).is_ok()
}

/// Some members of an object. A name in another case counts only while the exact one is missing.
///
/// It only finds where values end, and checks nothing: [`is_object`] does that once for a frame,
/// where serde would check each level again for every look at it. In a broken text it finds what
/// stands before the fault.
pub(crate) fn pick<'a, const N: usize>(text: &'a str, names: [&str; N]) -> [Json<'a>; N] {
    let mut found = [Json(None); N];
    let mut rest = text.trim_ascii_start().strip_prefix('{');
    while let Some((key, value, after)) = rest.and_then(split_member) {
        for (name, slot) in names.iter().zip(&mut found) {
            if key.eq_ignore_ascii_case(name) && (slot.0.is_none() || key == *name) {
                *slot = Json((value != "null").then_some(value));
            }
        }
        rest = after.strip_prefix(',');
    }
    found
}

/// The key and the value that `text` starts with, and what follows them.
fn split_member(text: &str) -> Option<(Cow<'_, str>, &str, &str)> {
    let (key, rest) = split_value(text)?;
    let (value, rest) = split_value(rest.strip_prefix(':')?)?;
    Some((unquote(key)?, value, rest))
}

fn unquote(text: &str) -> Option<Cow<'_, str>> {
    match text.strip_prefix('"')?.strip_suffix('"')? {
        plain if !plain.as_bytes().contains(&b'\\') => Some(plain.into()),
        _ => serde_json::from_str::<String>(text).ok().map(Cow::Owned),
    }
}

fn split_value(text: &str) -> Option<(&str, &str)> {
    let text = text.trim_ascii_start();
    let bytes = text.as_bytes();
    let mut depth = 0_usize;
    let mut at = 0;
    while let Some(byte) = bytes.get(at) {
        match byte {
            b',' | b':' | b'}' | b']' if depth == 0 => break,
            b'"' => at = closing_quote(bytes, at)?,
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        at += 1;
    }
    (depth == 0).then(|| (text[..at].trim_ascii_end(), &text[at..]))
}

fn closing_quote(bytes: &[u8], opening: usize) -> Option<usize> {
    let mut at = opening;
    loop {
        at += 1 + memchr::memchr(b'"', &bytes[at + 1..])?;
        let backslashes = bytes[..at].iter().rev().take_while(|byte| **byte == b'\\').count();
        if backslashes.is_multiple_of(2) {
            return Some(at);
        }
    }
}

/// Puts U+FFFD for invalid UTF-8 and for the lone surrogates that JavaScript writes.
pub(crate) fn repair(bytes: &[u8]) -> Cow<'_, str> {
    let mut text =
        str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed);
    let unit = |text: &str, at: usize| {
        u16::from_str_radix(text.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok()
    };
    let mut at = 0;
    while let Some(offset) = text.as_bytes().get(at..).and_then(|rest| memchr::memchr(b'\\', rest))
    {
        at += offset;
        match unit(&text, at) {
            Some(0xD800..0xDC00) if matches!(unit(&text, at + 6), Some(0xDC00..0xE000)) => at += 6,
            Some(0xD800..0xE000) => text.to_mut().replace_range(at + 2..at + 6, "fffd"),
            _ => {}
        }
        at += 2;
    }
    text
}

pub(crate) fn is_deeper_than(text: &str, limit: usize) -> bool {
    if memchr::memchr2_iter(b'[', b'{', text.as_bytes()).nth(limit).is_none() {
        return false;
    }
    let mut depth = 0_usize;
    let mut quoted = false;
    let mut bytes = text.bytes();
    while let Some(byte) = bytes.next().filter(|_| depth <= limit) {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => quoted = !quoted,
            b'[' | b'{' if !quoted => depth += 1,
            b']' | b'}' if !quoted => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    depth > limit
}

/// The object `base` with the members of `changes` put over its own, as JavaScript spreads them.
pub(crate) fn merged(base: &RawValue, changes: &RawValue) -> Member {
    let changes = repair(changes.get().as_bytes());
    let mut members: BTreeMap<String, &RawValue> = serde_json::from_str(base.get()).ok()?;
    members.append(&mut serde_json::from_str(&changes).ok()?);
    value(members)
}

/// A member to write, unless it is none.
pub(crate) type Member = Option<Box<RawValue>>;

pub(crate) fn value(value: impl Serialize) -> Member {
    serde_json::value::to_raw_value(&value).ok()
}

/// The members that are there, sorted as upstream sorts them. None if there are none.
pub(crate) fn object<const N: usize>(members: [(&str, Member); N]) -> Member {
    let members: BTreeMap<_, _> =
        members.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
    if members.is_empty() { None } else { value(members) }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::Value;

    use super::*;

    fn any_value() -> impl Strategy<Value = Value> {
        let text = || r#"[a"\\{}\[\],:é\n ]{0,6}"#;
        let leaf = prop_oneof![
            Just(Value::Null),
            any::<i32>().prop_map(Value::from),
            text().prop_map(Value::from)
        ];
        leaf.prop_recursive(3, 16, 4, move |inner| {
            let members = prop::collection::vec((text(), inner.clone()), 0..4);
            prop_oneof![
                prop::collection::vec(inner, 0..4).prop_map(Value::from),
                members.prop_map(Value::from_iter)
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn pick_finds_what_serde_does_and_survives_a_cut(values in [any_value(), any_value(), any_value()]) {
            let names = ["a", "b\"\\", "c"];
            let object = Value::from_iter(names.into_iter().zip(values.clone()));
            for text in [format!("{object}"), format!("{object:#}")] {
                let picked = pick(&text, names).map(|json| json.parse::<Value>().unwrap_or_default());
                prop_assert_eq!(&picked, &values);
                for (cut, _) in text.char_indices() {
                    prop_assert!(!is_object(&text[..cut]));
                    pick(&text[..cut], names);
                }
            }
        }
    }
}

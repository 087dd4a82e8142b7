//! JSON read in place. No tree is built, so neither depth nor width costs memory.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use serde::de::{Deserializer as _, MapAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// A value, or none: absent and `null` are alike.
#[derive(Clone, Copy, Default)]
pub(crate) struct Json<'a>(pub(crate) Option<&'a RawValue>);

impl<'a> Json<'a> {
    pub(crate) fn members<const N: usize>(self, names: [&str; N]) -> [Self; N] {
        self.0.map_or([Self(None); N], |value| pick(value.get(), names).0)
    }

    pub(crate) fn get(self, name: &str) -> Self {
        self.members([name])[0]
    }

    pub(crate) fn or(self, other: Self) -> Self {
        Self(self.0.filter(|value| value.get() != r#""""#).or(other.0))
    }

    pub(crate) fn parse<T: Deserialize<'a>>(self) -> Option<T> {
        serde_json::from_str(self.0?.get()).ok()
    }

    /// Empty unless it is a string.
    pub(crate) fn text(self) -> String {
        self.parse().unwrap_or_default()
    }

    /// A string's text, or any other value's JSON.
    pub(crate) fn described(self) -> String {
        self.parse().or_else(|| Some(self.0?.get().to_owned())).unwrap_or_default()
    }

    pub(crate) fn items(self) -> impl Iterator<Item = Self> {
        self.parse::<Vec<_>>().unwrap_or_default().into_iter().map(Self)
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
        self.0.is_none_or(|value| value.get().starts_with(openers))
    }

    pub(crate) fn owned(self) -> Option<Box<RawValue>> {
        self.0.map(ToOwned::to_owned)
    }
}

/// Some members of an object, and whether all of `text` was sound. What stands before a fault is
/// found all the same. A name in another case counts only while the exact one is missing.
pub(crate) fn pick<'a, const N: usize>(text: &'a str, names: [&str; N]) -> ([Json<'a>; N], bool) {
    #[derive(Deserialize)]
    struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

    struct Picker<'a, 'b>(&'b [&'b str], &'b mut [Json<'a>]);

    impl<'a> Visitor<'a> for Picker<'a, '_> {
        type Value = ();

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("an object")
        }

        fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<(), M::Error> {
            while let Some((Key(key), value)) = map.next_entry()? {
                for (name, slot) in self.0.iter().zip(&mut *self.1) {
                    if key == *name || slot.0.is_none() && key.eq_ignore_ascii_case(name) {
                        *slot = Json(value);
                    }
                }
            }
            Ok(())
        }
    }

    let (mut found, mut parser) = ([Json(None); N], serde_json::Deserializer::from_str(text));
    let sound =
        parser.deserialize_map(Picker(&names, &mut found)).and_then(|()| parser.end()).is_ok();
    (found, sound)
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
    let (mut depth, mut quoted, mut bytes) = (0_usize, false, text.bytes());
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

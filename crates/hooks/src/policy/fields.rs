//! Deserializers for the fields that several of a policy's tables have.

use std::marker::PhantomData;
use std::time::Duration;

use serde::de::value::{SeqAccessDeserializer, StrDeserializer};
use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

pub(super) fn duration<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Duration>, D::Error> {
    let parsed = humantime::parse_duration(&String::deserialize(input)?);
    parsed.map(Some).map_err(|_| D::Error::custom("expected a duration such as \"5s\""))
}

/// A string, or a list of at least one.
pub(super) fn one_or_more<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    input: D,
) -> Result<Vec<T>, D::Error> {
    struct OneOrMore<T>(PhantomData<T>);

    impl<'de, T: Deserialize<'de>> Visitor<'de> for OneOrMore<T> {
        type Value = Vec<T>;

        fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
            formatter.write_str("a string, or a list of at least one")
        }

        fn visit_str<E: Error>(self, text: &str) -> Result<Vec<T>, E> {
            Ok(vec![T::deserialize(StrDeserializer::new(text))?])
        }

        fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Vec<T>, A::Error> {
            let items = Vec::deserialize(SeqAccessDeserializer::new(items))?;
            if items.is_empty() { Err(Error::invalid_length(0, &self)) } else { Ok(items) }
        }
    }

    input.deserialize_any(OneOrMore(PhantomData))
}

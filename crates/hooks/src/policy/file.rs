//! The TOML, and its mistakes.

use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::value::{SeqAccessDeserializer, StrDeserializer};
use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use toml::Spanned;

use super::program::Program;
use super::rule::{Rule, Rules};
use crate::Fail;

const VERSION: u32 = 1;

/// A mistake in a policy file.
#[derive(Debug, thiserror::Error)]
#[error("{}:{line}: {}", path.display(), cause.message())]
pub struct PolicyError {
    path: PathBuf,
    line: usize,
    cause: Box<toml::de::Error>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct File {
    #[serde(deserialize_with = "version")]
    version: (),
    pub(super) fail: Fail,
    #[serde(deserialize_with = "duration")]
    pub(super) timeout: Option<Duration>,
    pub(super) audit: Option<PathBuf>,
    rule: Vec<Spanned<Rule>>,
    pub(super) handler: Vec<Program>,
}

pub(super) fn parse(text: &str, path: &Path) -> Result<(File, Rules), PolicyError> {
    let ends: Vec<_> = memchr::memchr_iter(b'\n', text.as_bytes()).collect();
    let line = |offset| ends.partition_point(|end| *end < offset) + 1;
    let error = |offset, cause| PolicyError {
        path: path.into(),
        line: line(offset),
        cause: Box::new(cause),
    };
    let mut file: File = toml::from_str(text)
        .map_err(|cause| error(cause.span().map_or(0, |span| span.start), cause))?;
    let rules = file.rule.drain(..).map(|rule| {
        let start = rule.span().start;
        rule.into_inner().placed(line(start)).map_err(|cause| error(start, cause))
    });
    let rules = Rules::new(rules.collect::<Result<_, _>>()?);
    Ok((file, rules))
}

fn version<'de, D: Deserializer<'de>>(input: D) -> Result<(), D::Error> {
    match u32::deserialize(input)? {
        VERSION => Ok(()),
        other => Err(D::Error::custom(format!(
            "version {other} is unknown; this sandwire reads version {VERSION}"
        ))),
    }
}

pub(super) fn duration<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Duration>, D::Error> {
    let parsed = humantime::parse_duration(&String::deserialize(input)?);
    parsed.map(Some).map_err(|_| D::Error::custom("expected a duration such as \"5s\""))
}

/// A string, or a list of at least one.
pub(super) fn some<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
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

//! The TOML, and its mistakes.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::Error;
use serde::{Deserialize, Deserializer};
use toml::Spanned;

use super::fields::duration;
use super::program::Program;
use super::rule::Rule;
use super::rules::{OnDoubt, Rules};
use crate::Fail;
use crate::shell::Runner;

const VERSION: u32 = 1;

/// A policy file that cannot be read, or a mistake in one.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct PolicyError(Box<Fault>);

#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: std::io::Error },
    #[error("{} is not valid {encoding}", path.display())]
    Malformed { path: PathBuf, encoding: &'static str },
    #[error("{} is empty; for a policy with no rules, write `version = 1`", path.display())]
    Empty { path: PathBuf },
    #[error("{}:{line}: {}", path.display(), cause.message())]
    Mistake { path: PathBuf, line: usize, cause: toml::de::Error },
}

impl From<Fault> for PolicyError {
    fn from(fault: Fault) -> Self {
        Self(Box::new(fault))
    }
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
    doubt: OnDoubt,
    rule: Vec<Spanned<Rule>>,
    runner: Vec<Runner>,
    pub(super) handler: Vec<Program>,
}

/// The text of a file as editors save it: perhaps with a byte order mark, and with any line ends.
pub(super) fn read(path: &Path) -> Result<String, PolicyError> {
    let bytes =
        std::fs::read(path).map_err(|cause| Fault::Unreadable { path: path.into(), cause })?;
    sandwire_framing::text::decode(&bytes).map_err(|malformed| {
        Fault::Malformed { path: path.into(), encoding: malformed.encoding }.into()
    })
}

pub(super) fn parse(text: &str, path: &Path, folder: &Path) -> Result<(File, Rules), PolicyError> {
    // An empty file is far more often a failed save than a wish to let everything pass.
    let is_blank = |line: &str| line.trim().is_empty() || line.trim().starts_with('#');
    if text.trim_start_matches('\u{feff}').lines().all(is_blank) {
        return Err(Fault::Empty { path: path.into() }.into());
    }
    let ends: Vec<_> = memchr::memchr_iter(b'\n', text.as_bytes()).collect();
    let line = |offset| ends.partition_point(|end| *end < offset) + 1;
    let error = |offset, cause| Fault::Mistake { path: path.into(), line: line(offset), cause };
    let mut file: File = toml::from_str(text)
        .map_err(|cause| error(cause.span().map_or(0, |span| span.start), cause))?;
    let rules = file.rule.drain(..).map(|rule| {
        let start = rule.span().start;
        rule.into_inner().placed(line(start)).map_err(|cause| error(start, cause))
    });
    let rules = rules.collect::<Result<_, _>>()?;
    let runners = std::mem::take(&mut file.runner);
    let folder = crate::access::resolve("/", &folder.to_string_lossy());
    let rules = Rules::new(rules, runners, file.doubt, folder);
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

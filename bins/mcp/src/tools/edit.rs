//! `edit`.

use sandwire::fs::{self, ContentHash, Edited};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Answer, Call, Effect, Tool, parse_hash};
use crate::error::Error;
use crate::place::Place;

const MAX_LISTED_LINES: usize = 50;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Edit {
    /// The file.
    path: String,
    /// The exact text to replace, with its whitespace and without line numbers.
    #[serde(skip_serializing_if = "Option::is_none")]
    old: Option<String>,
    /// What replaces it.
    #[serde(skip_serializing_if = "Option::is_none")]
    new: Option<String>,
    /// Replace every occurrence. Otherwise `old` must occur exactly once.
    #[serde(default)]
    all: bool,
    /// Several replacements, instead of `old` and `new`. Each applies to the result of the one
    /// before, and either all are made or none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    edits: Vec<Replacement>,
    /// Edit only if the whole file has this hash.
    #[serde(skip_serializing_if = "Option::is_none")]
    if_hash: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Replacement {
    old: String,
    new: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    all: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Changed {
    path: String,
    /// How many occurrences were replaced.
    replaced: u64,
    /// The lines on which the first of them began.
    lines: Vec<u64>,
    /// Of the new content.
    hash: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
}

impl Tool for Edit {
    const NAME: &str = "edit";
    const TITLE: &str = "Edit a file";
    const DESCRIPTION: &str = "Replaces exact text in a file in the sandbox, in one place or in \
        several. If a text is absent or not unique, nothing is changed. The rest of the file, its \
        line ends and its mode are kept.";
    const EFFECT: Effect = Effect::Changes;
    type Answer = Changed;

    fn normalize(&mut self, place: &Place) {
        self.path = place.resolve(&self.path);
    }

    async fn call(self, call: Call) -> Result<Changed, Error> {
        let edits = self.edits()?;
        let given = parse_hash(self.if_hash.as_deref())?;
        let mut seen = call.workspace.memory.seen_hash(&self.path).await;
        let mut notes = Vec::new();
        let edited = match apply(&call, &self.path, &edits, given.or(*seen)).await {
            // Exact text overwrites nothing unseen. The old hash stays, so that `write` still fails.
            Err(Error::Files(fs::Error::Stale { .. })) if given.is_none() => {
                notes.push("other parts of the file have changed since you read it".into());
                apply(&call, &self.path, &edits, None).await?
            }
            edited => {
                let edited = edited?;
                *seen = Some(edited.hash);
                edited
            }
        };
        let lines = edited.replaced.iter().flat_map(|found| found.lines.iter().copied());
        Ok(Changed {
            path: self.path,
            replaced: edited.replaced.iter().map(|found| found.count).fold(0, u64::saturating_add),
            lines: lines.take(MAX_LISTED_LINES).collect(),
            hash: edited.hash.to_string(),
            notes,
        })
    }
}

impl Edit {
    fn edits(&self) -> Result<Vec<fs::Edit>, Error> {
        let edit = |old: &str, new: &str, all| fs::Edit { old: old.into(), new: new.into(), all };
        let old = self.old.as_deref().filter(|old| !old.is_empty());
        match (old, &self.new, &self.edits[..]) {
            (Some(old), Some(new), []) => Ok(vec![edit(old, new, self.all)]),
            (None, _, several @ [_, ..]) => Ok(several
                .iter()
                .map(|it| edit(&it.old, &it.new, it.all.unwrap_or(self.all)))
                .collect()),
            _ => Err(Error::NoEdit),
        }
    }
}

/// After a lost link, only a hash keeps an edit that is sent again from being made twice.
async fn apply(
    call: &Call,
    path: &str,
    edits: &[fs::Edit],
    expected: Option<ContentHash>,
) -> Result<Edited, Error> {
    let files = call.workspace.files().await?;
    let mut retry = call.workspace.retry();
    loop {
        match files.edit(path, edits, expected).await {
            Err(fs::Error::Link(cause)) if expected.is_some() || cause.never_started() => {
                match retry.pause_after(cause).await {
                    Ok(()) => {}
                    Err(_) if retry.may_have_run() => return Err(Error::EditUnconfirmed),
                    Err(cause) => return Err(fs::Error::Link(cause).into()),
                }
            }
            Err(fs::Error::Link(_)) => return Err(Error::EditUnconfirmed),
            Err(fs::Error::Stale { .. }) if retry.may_have_run() => {
                return Err(Error::EditUnconfirmed);
            }
            outcome => return Ok(outcome?),
        }
    }
}

impl Answer for Changed {
    fn text(&self) -> String {
        let mut lines: Vec<_> = self.lines.iter().map(u64::to_string).collect();
        lines.dedup();
        let Self { path, replaced, hash, .. } = self;
        let occurrences = if *replaced == 1 { "occurrence" } else { "occurrences" };
        let more = if *replaced > self.lines.len() as u64 { " and later" } else { "" };
        let noun = if lines.len() == 1 { "line" } else { "lines" };
        let body = format!(
            "Replaced {replaced} {occurrences} in {path}, at {noun} {}{more}.",
            lines.join(", ")
        );
        super::with_notes(&body, self.notes.iter().chain([&format!("hash {hash}")]))
    }
}

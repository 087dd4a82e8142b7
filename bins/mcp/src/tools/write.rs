//! `write`.

use sandwire::Bytes;
use sandwire::fs::{self, ContentHash, WriteOptions};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Answer, Call, Effect, Tool, parse_hash};
use crate::error::Error;
use crate::place::Place;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Write {
    /// The file.
    path: String,
    /// All of its new content.
    content: String,
    /// Write only if the file has this hash. By default, the hash that it had when you last read
    /// or wrote it.
    #[serde(skip_serializing_if = "Option::is_none")]
    if_hash: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Written {
    path: String,
    /// In bytes.
    size: usize,
    hash: String,
}

impl Tool for Write {
    const NAME: &str = "write";
    const TITLE: &str = "Write a file";
    const DESCRIPTION: &str = "Creates or replaces a whole file in the sandbox, and makes its \
        directories. It fails if the file has changed since you read it. To change a part of a \
        file, use `edit`.";
    const EFFECT: Effect = Effect::Changes;
    type Answer = Written;

    fn normalize(&mut self, place: &Place) {
        self.path = place.resolve(&self.path);
    }

    async fn call(self, call: Call) -> Result<Written, Error> {
        let Self { path, content, if_hash } = self;
        let content = Bytes::from(content);
        let given = parse_hash(if_hash.as_deref())?;
        let mut seen = call.workspace.memory.seen_hash(&path).await;
        let hash = match save(&call, &path, &content, given.or(*seen)).await {
            // No content is overwritten where the file has been removed.
            Err(Error::Files(fs::Error::Stale { hash: None, .. })) if given.is_none() => {
                save(&call, &path, &content, None).await?
            }
            saved => saved?,
        };
        *seen = Some(hash);
        Ok(Written { path, size: content.len(), hash: hash.to_string() })
    }
}

async fn save(
    call: &Call,
    path: &str,
    content: &Bytes,
    expected: Option<ContentHash>,
) -> Result<ContentHash, Error> {
    let mut options = WriteOptions::new();
    options.if_hash(expected).create_parents(true).require_writable(true);
    let saved =
        call.workspace.with_files(|files| files.write_with(path, content.clone(), &options));
    match saved.await {
        // So it is after an attempt whose answer was lost with the link.
        Err(Error::Files(fs::Error::Stale { hash: Some(hash), .. }))
            if hash == fs::hash_of(content) =>
        {
            Ok(hash)
        }
        saved => saved,
    }
}

impl Answer for Written {
    fn text(&self) -> String {
        format!("Wrote {} bytes to {}.\n[hash {}]", self.size, self.path, self.hash)
    }
}

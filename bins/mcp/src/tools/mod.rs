//! The tools. Each is the type of its arguments, whose doc comments the model reads.

mod edit;
mod find;
mod grep;
mod jobs;
mod read;
mod report;
mod run;
mod search;
mod write;

use std::sync::Arc;

use rmcp::model::{self, ContentBlock, ToolAnnotations};
use sandwire::fs::ContentHash;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio_util::sync::CancellationToken;

pub(crate) use self::edit::Edit;
pub(crate) use self::find::Find;
pub(crate) use self::grep::Grep;
pub(crate) use self::jobs::{JobInput, JobKill, JobOutput, JobWait, Jobs};
pub(crate) use self::read::Read;
pub(crate) use self::run::Run;
pub(crate) use self::write::Write;
use crate::error::Error;
use crate::place::Place;
use crate::policy::Clearance;
use crate::schema;
use crate::workspace::Workspace;

/// The most text in one answer: about 8,000 tokens, which no common host cuts short.
const ANSWER_BYTES: usize = 30_000;

pub(crate) trait Tool: Serialize + DeserializeOwned + JsonSchema + Send + Sync {
    const NAME: &str;
    const TITLE: &str;
    const DESCRIPTION: &str;
    const EFFECT: Effect;
    type Answer: Answer;

    /// Puts the arguments into the form in which they are both judged and used. A second time
    /// changes nothing.
    fn normalize(&mut self, _place: &Place) {}

    /// The job that the call types into.
    fn types_into(&self) -> Option<&str> {
        None
    }

    /// The future is dropped if the host cancels the call.
    fn call(self, call: Call) -> impl Future<Output = Result<Self::Answer, Error>> + Send;
}

/// Some hosts show their model the structure and others the content, so each says everything.
pub(crate) trait Answer: Serialize + JsonSchema {
    fn text(&self) -> String;

    fn content(&self) -> Vec<ContentBlock> {
        vec![ContentBlock::text(self.text())]
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effect {
    None,
    /// It changes files or ends processes, within the sandbox.
    Changes,
    /// It does whatever a program can, on the network too.
    Anything,
}

/// What a tool works with.
pub(crate) struct Call {
    pub(crate) workspace: Arc<Workspace>,
    pub(crate) place: Place,
    pub(crate) cancelled: CancellationToken,
    pub(crate) clearance: Clearance,
}

pub(crate) fn describe_all() -> Vec<model::Tool> {
    vec![
        describe::<Run>(),
        describe::<Jobs>(),
        describe::<JobOutput>(),
        describe::<JobWait>(),
        describe::<JobInput>(),
        describe::<JobKill>(),
        describe::<Read>(),
        describe::<Write>(),
        describe::<Edit>(),
        describe::<Grep>(),
        describe::<Find>(),
    ]
}

fn describe<T: Tool>() -> model::Tool {
    let annotations = ToolAnnotations::new()
        .read_only(T::EFFECT == Effect::None)
        .destructive(T::EFFECT != Effect::None)
        .open_world(T::EFFECT == Effect::Anything);
    model::Tool::new(T::NAME, T::DESCRIPTION, schema::of_arguments::<T>())
        .with_title(T::TITLE)
        .with_raw_output_schema(schema::of_result::<T::Answer>())
        .with_annotations(annotations)
}

/// Models that must fill in every argument give empty text for those that they do not want.
fn parse_hash(text: Option<&str>) -> Result<Option<ContentHash>, Error> {
    Ok(text.filter(|text| !text.is_empty()).map(str::parse).transpose()?)
}

/// `body`, and then each note in brackets on a line of its own.
fn with_notes<'a>(body: &str, notes: impl IntoIterator<Item = &'a String>) -> String {
    let mut text = body.to_owned();
    for note in notes {
        end_line(&mut text);
        text += &format!("[{note}]");
    }
    text
}

fn end_line(text: &mut String) {
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
}

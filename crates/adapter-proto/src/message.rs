use serde::{Deserialize, Serialize};

use crate::json::{self, is_default};
use crate::{Artifact, Error, rules};

/// One line of an adapter's stdout.
#[derive(Debug, Clone, PartialEq, Eq, strum::EnumDiscriminants)]
#[strum_discriminants(
    name(MessageType),
    doc = "The `type` of a [`Message`].",
    derive(Serialize, Deserialize, strum::Display, strum::VariantArray),
    serde(rename_all = "lowercase"),
    strum(serialize_all = "lowercase")
)]
pub enum Message {
    /// Answers resolve.
    Resolved {
        /// The work's session.
        session_id: String,
    },
    /// The work goes on.
    Progress(Progress),
    /// The work has ended.
    Result(Report),
    /// Answers cancel.
    Canceled,
}

/// How far the work has come.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Progress {
    /// The request's.
    pub session_id: String,
    /// It never falls, and one number always has the same content.
    pub sequence: i64,
    /// A name for this stage.
    pub phase: String,
    /// All so far.
    #[serde(skip_serializing_if = "is_default")]
    pub artifact_refs: Vec<Artifact>,
}

/// How the work has ended.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Report {
    /// The request's, or empty.
    pub session_id: String,
    /// An [`Outcome`], or any other word for a failure.
    pub outcome: String,
    /// What it has made.
    #[serde(skip_serializing_if = "is_default")]
    pub artifact_refs: Vec<Artifact>,
}

/// The outcomes that sandwire's adapter gives. Upstream defines only the first.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantArray,
)]
#[strum(serialize_all = "lowercase")]
pub enum Outcome {
    /// The job exited with 0.
    Completed,
    /// It ended in any other way.
    Failed,
    /// It was canceled.
    Canceled,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Line {
    r#type: MessageType,
    #[serde(default, skip_serializing_if = "is_default")]
    session_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    progress: Option<Progress>,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<Report>,
}

impl Message {
    /// Reads one line. An unknown field at any depth is an error.
    pub fn parse(line: &[u8]) -> Result<Self, Error> {
        let Line { r#type, session_id, progress, result } = json::read(line)?;
        let missing = |field| Error::Invalid { field, rule: "present" };
        match r#type {
            MessageType::Resolved => {
                rules::segment("session_id", &session_id).map(|()| Self::Resolved { session_id })
            }
            MessageType::Progress => progress.map(Self::Progress).ok_or(missing("progress")),
            MessageType::Result => result.map(Self::Result).ok_or(missing("result")),
            MessageType::Canceled => Ok(Self::Canceled),
        }
    }

    /// Its line, with the newline.
    pub fn to_line(&self) -> Vec<u8> {
        let bare =
            Line { r#type: self.into(), session_id: String::new(), progress: None, result: None };
        json::line(&match self.clone() {
            Self::Resolved { session_id } => Line { session_id, ..bare },
            Self::Progress(progress) => Line { progress: Some(progress), ..bare },
            Self::Result(report) => Line { result: Some(report), ..bare },
            Self::Canceled => bare,
        })
    }
}

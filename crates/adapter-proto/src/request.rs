use std::fmt;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::json::{self, is_default};
use crate::rules::{self, Checked, check};
use crate::{Error, PHASE_ATTACHED};

/// What an adapter is asked to do: its one argument.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Operation {
    /// Names the session of some work, and starts nothing.
    Resolve,
    /// Starts the work or attaches to it, and reports to its end.
    Execute,
    /// Ends the work.
    Cancel,
}

/// What an adapter reads from its stdin.
#[derive(Debug, Clone, PartialEq, Eq)]
#[allow(missing_docs, reason = "see Operation")]
pub enum Request {
    Resolve(Execution),
    Execute(Execution),
    Cancel(Cancellation),
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Envelope {
    operation: Operation,
    #[serde(skip_serializing_if = "Option::is_none")]
    execution: Option<Execution>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cancellation: Option<Cancellation>,
}

impl Request {
    /// Reads and validates a request.
    pub fn parse(text: &[u8]) -> Result<Self, Error> {
        let Envelope { operation, execution, cancellation } = json::read(text)?;
        let request = match (operation, execution, cancellation) {
            (Operation::Resolve, Some(execution), None) => Self::Resolve(execution),
            (Operation::Execute, Some(execution), None) => Self::Execute(execution),
            (Operation::Cancel, None, Some(cancellation)) => Self::Cancel(cancellation),
            _ => {
                return Err(Error::Invalid {
                    field: "the body",
                    rule: "the one that its operation takes",
                });
            }
        };
        request.validate().map(|()| request)
    }

    /// Validates the request, and writes it with its newline.
    pub fn to_line(&self) -> Result<Vec<u8>, Error> {
        self.validate()?;
        let (execution, cancellation) = match self.clone() {
            Self::Resolve(execution) | Self::Execute(execution) => (Some(execution), None),
            Self::Cancel(cancellation) => (None, Some(cancellation)),
        };
        Ok(json::line(&Envelope { operation: self.operation(), execution, cancellation }))
    }

    /// Its operation.
    pub fn operation(&self) -> Operation {
        match self {
            Self::Resolve(_) => Operation::Resolve,
            Self::Execute(_) => Operation::Execute,
            Self::Cancel(_) => Operation::Cancel,
        }
    }

    /// Its secret, to keep out of logs.
    pub fn claim_token(&self) -> &str {
        match self {
            Self::Resolve(execution) | Self::Execute(execution) => &execution.claim_token,
            Self::Cancel(cancellation) => &cancellation.claim_token,
        }
    }

    fn validate(&self) -> Checked {
        rules::filled("claim_token", self.claim_token())?;
        match self {
            Self::Resolve(execution) => {
                check(
                    execution.session_id.is_empty() && execution.resume_from.is_none(),
                    "a resolve",
                    "without session_id and resume_from",
                )?;
                execution.event.validate()
            }
            Self::Execute(execution) => {
                execution.event.validate()?;
                rules::segment("session_id", &execution.session_id)?;
                execution.resume_from.as_ref().map_or(Ok(()), |resumed| {
                    let own = Checkpoint::attached(execution);
                    let identity = |it: &Checkpoint| {
                        (
                            it.bead_id.clone(),
                            it.generation,
                            it.claim_token.clone(),
                            it.session_id.clone(),
                        )
                    };
                    resumed.validate().and(check(
                        identity(resumed) == identity(&own),
                        "resume_from",
                        "of this same claim and session",
                    ))
                })
            }
            Self::Cancel(cancellation) => {
                rules::filled("bead_id", &cancellation.bead_id)?;
                rules::positive("generation", cancellation.generation)?;
                rules::filled("session_id", &cancellation.session_id)
            }
        }
    }
}

/// One attempt at some work.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Execution {
    /// The work.
    pub event: Event,
    /// The same for every attempt at this generation.
    pub claim_token: String,
    /// What resolve has answered; empty until then.
    #[serde(skip_serializing_if = "is_default")]
    pub session_id: String,
    /// The last checkpoint of an earlier attempt.
    #[serde(skip_serializing_if = "is_default")]
    pub resume_from: Option<Checkpoint>,
}

/// Which work to end.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[allow(missing_docs, reason = "as in the Execution")]
pub struct Cancellation {
    pub bead_id: String,
    pub generation: i64,
    pub claim_token: String,
    pub session_id: String,
}

impl From<&Execution> for Cancellation {
    fn from(execution: &Execution) -> Self {
        let Checkpoint { bead_id, generation, claim_token, session_id, .. } =
            Checkpoint::attached(execution);
        Self { bead_id, generation, claim_token, session_id }
    }
}

/// A unit of work, a *bead*, has become ready.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Event {
    /// 1.
    pub contract_version: i64,
    /// [`derived_id`](Self::derived_id).
    pub event_id: String,
    /// The installation.
    pub city_id: String,
    /// The run.
    pub run_id: String,
    /// The work.
    pub bead_id: String,
    /// Grows each time the work is made ready anew.
    pub generation: i64,
    /// The recipe.
    pub formula: Formula,
    /// In RFC 3339.
    pub ready_at: String,
    /// Its inputs.
    #[serde(skip_serializing_if = "is_default")]
    pub artifacts: Vec<Artifact>,
}

impl Event {
    /// The id that follows from its other fields.
    pub fn derived_id(&self) -> String {
        let joined =
            ["1", &self.city_id, &self.run_id, &self.bead_id, &self.generation.to_string()]
                .join("\0");
        Sha256::digest(joined)[..16]
            .iter()
            .fold("evt-".into(), |id, byte| format!("{id}{byte:02x}"))
    }

    fn validate(&self) -> Checked {
        check(self.contract_version == 1, "contract_version", "1")?;
        rules::segment("city_id", &self.city_id)?;
        rules::segment("run_id", &self.run_id)?;
        rules::segment("bead_id", &self.bead_id)?;
        rules::positive("generation", self.generation)?;
        check(self.event_id == self.derived_id(), "event_id", "derived from the other ids")?;
        self.formula.validate()?;
        rules::time("ready_at", &self.ready_at)?;
        self.artifacts.iter().try_for_each(Artifact::validate)
    }
}

/// Which step of which recipe some work is.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[allow(missing_docs, reason = "they mean something only to the caller and the job")]
pub struct Formula {
    pub name: String,
    pub hash: String,
    pub version: String,
    pub root_id: String,
    pub step_key: String,
    pub rig: String,
    #[serde(skip_serializing_if = "is_default")]
    pub parent_workflow_id: String,
    #[serde(skip_serializing_if = "is_default")]
    pub parent_run_id: String,
}

impl Formula {
    fn validate(&self) -> Checked {
        rules::short_segment("formula.name", &self.name)?;
        rules::hash("formula.hash", &self.hash)?;
        rules::short_segment("formula.version", &self.version)?;
        rules::short_segment("formula.root_id", &self.root_id)?;
        rules::short_segment("formula.step_key", &self.step_key)?;
        rules::short_segment("formula.rig", &self.rig)?;
        if !self.parent_run_id.is_empty() {
            rules::segment("formula.parent_run_id", &self.parent_run_id)?;
        } else if self.parent_workflow_id.is_empty() {
            return Ok(());
        }
        rules::workflow_id("formula.parent_workflow_id", &self.parent_workflow_id)
    }
}

/// Something that work takes or makes.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Artifact {
    /// `commit`, `patch`, `review-record` or `test-report`.
    pub kind: String,
    /// Where it is.
    pub uri: String,
    /// Its hash, in hex.
    pub sha256: String,
}

impl Artifact {
    /// Checks its three fields.
    pub fn validate(&self) -> Result<(), Error> {
        let kinds = ["commit", "patch", "review-record", "test-report"];
        check(
            kinds.contains(&self.kind.as_str()),
            "an artifact's kind",
            "commit, patch, review-record or test-report",
        )?;
        rules::uri("an artifact's uri", &self.uri)?;
        rules::hash("an artifact's sha256", &self.sha256)
    }
}

/// How far an attempt has come. A caller saves it, and a later attempt resumes from it.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[allow(missing_docs, reason = "as in the Execution and the Progress")]
pub struct Checkpoint {
    pub bead_id: String,
    pub generation: i64,
    pub claim_token: String,
    pub session_id: String,
    pub sequence: i64,
    pub phase: String,
    #[serde(skip_serializing_if = "is_default")]
    pub artifact_refs: Vec<Artifact>,
    #[serde(skip_serializing_if = "is_default")]
    pub artifact_refs_truncated: bool,
}

impl Checkpoint {
    /// Where `execution` begins.
    pub fn attached(execution: &Execution) -> Self {
        Self {
            bead_id: execution.event.bead_id.clone(),
            generation: execution.event.generation,
            claim_token: execution.claim_token.clone(),
            session_id: execution.session_id.clone(),
            phase: PHASE_ATTACHED.into(),
            ..Self::default()
        }
    }

    /// Checks every field.
    pub fn validate(&self) -> Result<(), Error> {
        rules::segment("bead_id", &self.bead_id)?;
        rules::positive("generation", self.generation)?;
        rules::segment("claim_token", &self.claim_token)?;
        rules::segment("session_id", &self.session_id)?;
        rules::segment("phase", &self.phase)?;
        let is_beginning =
            self.sequence == 0 && self.phase == PHASE_ATTACHED && self.artifact_refs.is_empty();
        check(
            self.sequence > 0 || is_beginning,
            "sequence",
            "above 0, but for the first attachment",
        )?;
        self.artifact_refs.iter().try_for_each(Artifact::validate)
    }
}

macro_rules! debug_without_token {
    ($($name:ident: $($field:ident)*;)*) => {$(
        impl fmt::Debug for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.debug_struct(stringify!($name))$(.field(stringify!($field), &self.$field))*.finish_non_exhaustive()
            }
        }
    )*};
}

debug_without_token! {
    Execution: event session_id resume_from;
    Cancellation: bead_id generation session_id;
    Checkpoint: bead_id generation session_id sequence phase artifact_refs;
}

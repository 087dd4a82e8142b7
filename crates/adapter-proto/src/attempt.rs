use serde::{Deserialize, Serialize};

use crate::rules::check;
use crate::{
    Artifact, Checkpoint, Error, Execution, MAX_ARTIFACTS, Message, MessageType, Outcome,
    PHASE_COMPLETE, Report,
};

/// A caller's judgement of one `execute`, message by message.
#[derive(Debug, Clone)]
pub struct Attempt {
    last: Checkpoint,
    report: Option<Report>,
}

/// Work that has completed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Completion {
    /// Its session.
    pub session_id: String,
    /// The first 64 of what it has made.
    pub artifact_refs: Vec<Artifact>,
    /// Whether there were more.
    pub artifact_refs_truncated: bool,
}

impl From<Checkpoint> for Completion {
    fn from(
        Checkpoint { session_id, artifact_refs, artifact_refs_truncated, .. }: Checkpoint,
    ) -> Self {
        Self { session_id, artifact_refs, artifact_refs_truncated }
    }
}

impl Attempt {
    /// An attempt that begins where `execution` does.
    pub fn new(execution: &Execution) -> Self {
        Self {
            last: execution.resume_from.clone().unwrap_or_else(|| Checkpoint::attached(execution)),
            report: None,
        }
    }

    /// Takes the next message, and returns the new checkpoint if it makes one.
    pub fn accept(&mut self, message: Message) -> Result<Option<&Checkpoint>, Error> {
        let progress = match message {
            Message::Progress(progress) => progress,
            Message::Result(report) if self.report.is_none() => {
                self.report = Some(report);
                return Ok(None);
            }
            other => return Err(Error::Unexpected((&other).into())),
        };
        check(progress.session_id == self.last.session_id, "session_id", "the request's")?;
        // A retry would take it for proof of success.
        check(progress.phase != PHASE_COMPLETE, "phase", "other than agent-complete")?;
        let sequence = progress.sequence;
        let phase = progress.phase;
        let artifact_refs = progress.artifact_refs;
        let next = Checkpoint {
            sequence,
            phase,
            artifact_refs,
            artifact_refs_truncated: false,
            ..self.last.clone()
        };
        next.validate()?;
        if next.sequence > self.last.sequence {
            self.last = next;
            return Ok(Some(&self.last));
        }
        let is_repeat = next == Checkpoint { artifact_refs_truncated: false, ..self.last.clone() };
        check(is_repeat, "sequence", "higher than the last, unless nothing has changed")
            .map(|()| None)
    }

    /// The adapter has exited with 0. Returns the checkpoint that records the completion.
    pub fn finish(self) -> Result<Checkpoint, Error> {
        let Report { session_id, outcome, mut artifact_refs } =
            self.report.ok_or(Error::Missing(MessageType::Result))?;
        if outcome.parse() != Ok(Outcome::Completed) {
            return Err(Error::NotCompleted(outcome));
        }
        let artifact_refs_truncated = artifact_refs.len() > MAX_ARTIFACTS;
        artifact_refs.truncate(MAX_ARTIFACTS);
        check(
            session_id.is_empty() || session_id == self.last.session_id,
            "session_id",
            "the request's",
        )
        .and_then(|()| artifact_refs.iter().try_for_each(Artifact::validate))
        .map_err(|error| Error::BadResult(error.into()))?;
        let sequence = self.last.sequence.saturating_add(1);
        Ok(Checkpoint {
            sequence,
            phase: PHASE_COMPLETE.into(),
            artifact_refs,
            artifact_refs_truncated,
            ..self.last
        })
    }
}

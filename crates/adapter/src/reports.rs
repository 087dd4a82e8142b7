//! From the lines that a job reports to progress. Every attachment reads them all from the start,
//! so each sequence number has the same content for all.

use crate::proto::{self, Artifact, Checkpoint, PHASE_ATTACHED, PHASE_COMPLETE};

/// More than a caller keeps, and few enough to fit a line.
const MAX_ARTIFACTS: usize = 256;

pub(crate) struct Reports {
    pub(crate) latest: Checkpoint,
}

impl Reports {
    /// The job has started.
    pub(crate) fn new(attached: Checkpoint) -> Self {
        // Any segment will do for the token, which only has to pass validation here.
        Self {
            latest: Checkpoint {
                sequence: 1,
                phase: "running".into(),
                claim_token: "t".into(),
                ..attached
            },
        }
    }

    /// Takes `phase NAME` or `artifact KIND URI SHA256`.
    pub(crate) fn take(&mut self, line: &str) -> Result<(), proto::Error> {
        let mut next = Checkpoint { sequence: self.latest.sequence + 1, ..self.latest.clone() };
        match line.split_ascii_whitespace().collect::<Vec<_>>()[..] {
            ["phase", name] if ![PHASE_ATTACHED, PHASE_COMPLETE].contains(&name) => {
                next.phase = name.into()
            }
            // `sha256sum` prints a file name after the hash.
            ["artifact", kind, uri, sha256, ..] if next.artifact_refs.len() < MAX_ARTIFACTS => {
                next.artifact_refs.push(Artifact {
                    kind: kind.into(),
                    uri: uri.into(),
                    sha256: sha256.into(),
                });
            }
            _ => {
                return Err(proto::Error::Invalid {
                    field: "a report",
                    rule: "`phase NAME`, or one of 256 `artifact KIND URI SHA256`",
                });
            }
        }
        next.validate()?;
        self.latest = next;
        Ok(())
    }
}

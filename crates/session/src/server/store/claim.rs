//! Claims: which session belongs to each generation of some named work. A file a name, with a line
//! of JSON for each generation.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use sandwire_session_proto::stream::{Claim, ClaimParams};
use sandwire_session_proto::{Code, RpcError, ThreadId};
use serde::{Deserialize, Serialize};

use super::{Record, Store, digest, entries, private};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Line {
    version: u32,
    generation: u64,
    proof: String,
    thread_id: String,
}

fn read(path: &Path) -> io::Result<Vec<Line>> {
    let text = fs::read(path).or_else(|error| {
        if error.kind() == io::ErrorKind::NotFound { Ok(Vec::new()) } else { Err(error) }
    })?;
    let lines: Vec<Line> = text
        .split(|&byte| byte == b'\n')
        .filter_map(|line| serde_json::from_slice(line).ok())
        .collect();
    if lines.iter().any(|line| line.version != VERSION) {
        Err(io::Error::other("it is from a newer sandwire"))
    } else {
        Ok(lines)
    }
}

impl Store {
    pub(super) fn claims(&self) -> PathBuf {
        self.root.join("claims")
    }

    /// Keeps a sweep from removing a file that is being added to.
    fn lock_claims(&self) -> io::Result<File> {
        File::open(self.claims()).and_then(|directory| directory.lock().map(|()| directory))
    }

    /// Finds the claim, or makes it if a session is proposed. A new one is on disk when this returns.
    pub(crate) fn claim(&self, params: ClaimParams) -> Result<Claim, RpcError> {
        let failed =
            |cause| Code::INTERNAL.because(format!("cannot use the claim's file: {cause}"));
        let directory = self.lock_claims().map_err(failed)?;
        let path = self.claims().join(digest(&params.name, 12));
        let lines = read(&path).map_err(failed)?;
        let proof = digest(&params.proof, 32);
        let superseded = lines.iter().any(|line| line.generation > params.generation);
        let thread_id = match (
            lines.into_iter().find(|line| line.generation == params.generation),
            params.propose,
        ) {
            (Some(line), _) if line.proof == proof => {
                return Ok(Claim { thread_id: line.thread_id, superseded, ..Default::default() });
            }
            (Some(_), _) => {
                return Err(Code::REFUSED.because("that generation is claimed with another token"));
            }
            (None, _) if superseded => {
                return Err(Code::REFUSED.because("a higher generation is claimed"));
            }
            (None, None) => return Err(Code::NOT_FOUND.because("claim not found")),
            (None, Some(proposed)) => ThreadId::new(&proposed)?.to_string(),
        };
        let line = Line { version: VERSION, generation: params.generation, proof, thread_id };
        let append = || {
            let mut file = private().create(true).open(&path)?;
            file.write_all(&[b"\n", &serde_json::to_vec(&line)?[..]].concat())?;
            file.sync_data().and(directory.sync_all())
        };
        append().map_err(failed)?;
        Ok(Claim { thread_id: line.thread_id, superseded, ..Default::default() })
    }

    /// A claim goes just before its jobs' records, or a job could start a second time.
    pub(super) fn expire_claims(&self, is_old: impl Fn(&Path) -> bool) -> io::Result<()> {
        let is_over = |line: &Line| {
            let jobs = ThreadId::new(&line.thread_id)
                .ok()
                .and_then(|session| entries(&self.session(&session).jobs()).ok());
            let has_expired = |job: &PathBuf| {
                is_old(job)
                    && Record::read(job).is_ok_and(|it| it.is_none_or(|it| it.job.end.is_some()))
            };
            jobs.is_some_and(|jobs| jobs.iter().all(has_expired))
        };
        for path in entries(&self.claims())?.iter().filter(|path| is_old(path)) {
            let _lock = self.lock_claims()?;
            if is_old(path) && read(path).is_ok_and(|lines| lines.last().is_none_or(is_over)) {
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }
}

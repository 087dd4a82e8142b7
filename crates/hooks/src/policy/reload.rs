//! A policy that follows the edits of its file.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use sandwire_hooks_proto::{Decision, Event};
use tokio::time::Instant;

use super::{FarDisk, Policy, PolicyError, file};
use crate::{Fail, Failure, Handler, HandlerError};

/// A [`Handler`] that is the [`Policy`] now in a file.
///
/// While the file is missing or has a mistake, every gate is denied with the cause, whatever `fail`
/// says. The last good policy's audit log records that.
pub struct PolicyFile {
    path: PathBuf,
    /// A pipe can be read only once.
    is_regular: bool,
    state: Mutex<State>,
}

struct State {
    /// What was read last. A file's times are too coarse to show every edit.
    text: Option<String>,
    last_good: Arc<Policy>,
    fault: Option<PolicyError>,
}

impl PolicyFile {
    /// Reads the file, which must have no mistake now.
    pub fn open(path: &Path) -> Result<Self, PolicyError> {
        let text = file::read(path)?;
        let last_good = Arc::new(Policy::parse(&text, path)?);
        let state = State { text: Some(text), last_good, fault: None };
        Ok(Self { path: path.into(), is_regular: path.is_file(), state: Mutex::new(state) })
    }

    /// The last policy that had no mistake.
    pub fn policy(&self) -> Arc<Policy> {
        self.state().last_good.clone()
    }

    pub(crate) async fn decide_with(
        &self,
        event: &Arc<Event>,
        deadline: Instant,
        far_disk: Option<&dyn FarDisk>,
    ) -> Result<Decision, HandlerError> {
        let policy = match &*self.state() {
            State { fault: Some(fault), .. } if event.kind.is_gate() => {
                return Ok(Decision::deny(format!(
                    "sandwire denies everything until its policy is fixed: {fault}"
                )));
            }
            state => state.last_good.clone(),
        };
        policy.decide_with(event, deadline, far_disk).await
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Handler for PolicyFile {
    fn refresh(&self) {
        if !self.is_regular {
            return;
        }
        let read = file::read(&self.path);
        let mut state = self.state();
        if state.text.as_ref() == read.as_ref().ok() && read.is_ok() {
            return;
        }
        state.text = read.as_ref().ok().cloned();
        match read.and_then(|text| Policy::parse(&text, &self.path)) {
            Ok(policy) => {
                state.last_good = Arc::new(policy);
                state.fault = None;
            }
            Err(fault) => state.fault = Some(fault),
        }
    }

    async fn decide(
        &self,
        event: &Arc<Event>,
        deadline: Instant,
    ) -> Result<Decision, HandlerError> {
        self.decide_with(event, deadline, None).await
    }

    fn record(
        &self,
        event: &Event,
        decision: &Decision,
        failure: Option<&Failure>,
    ) -> io::Result<()> {
        self.policy().record(event, decision, failure)
    }

    fn fail(&self) -> Fail {
        let state = self.state();
        if state.fault.is_some() { Fail::Closed } else { state.last_good.fail() }
    }

    fn timeout(&self) -> Option<Duration> {
        self.state().last_good.timeout()
    }
}

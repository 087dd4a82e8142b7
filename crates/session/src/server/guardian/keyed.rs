//! Starting a job once for each key, and stopping it.

use std::rc::Rc;
use std::time::Duration;

use sandwire_process::{Signal, tree};
use sandwire_session_proto::outcome::ActionError;
use sandwire_session_proto::stream::{self, End, StartParams};
use sandwire_session_proto::{Code, RpcError};

use super::admission;
use super::job::{Job, Stage};
use super::lane::Origin;
use super::reports::Reports;
use super::session::{Launch, Session};
use super::shell::quoted;
use super::streams::{Found, LONGEST_WAIT, internal, job_not_found};
use crate::server::store::{digest, job_id};

impl Session {
    pub(super) fn start_job(self: &Rc<Self>, params: StartParams) -> Result<stream::Job, RpcError> {
        let solitary = params.solitary;
        let started = self.find_or_start(params);
        // No job of this guardian's will end the session.
        if solitary && self.latest_job.borrow().is_none() {
            self.recorder.fulfilled.notify_one();
        }
        started
    }

    fn find_or_start(self: &Rc<Self>, mut params: StartParams) -> Result<stream::Job, RpcError> {
        let id = job_id(&params.key);
        let asked = (&params.command, params.background, &params.cwd, &params.env);
        let request = digest(serde_json::to_vec(&asked).map_err(internal)?, 16);
        if let Some(found) = Found::find(&self.recorder, Some(self), Some(&id))? {
            let record = found.record();
            let reused = || Code::REFUSED.because("that key was used before for another command");
            return (params.solitary || params.forestall || record.request == request)
                .then_some(record.job)
                .ok_or_else(reused);
        }
        let mut job = Job::new(id, &params.command, params.background, Some(request));
        job.durable = params.durable;
        if params.forestall {
            job.stage.set(Stage::Ended(End::Stopped, job.started));
            return self
                .recorder
                .dir
                .write_record(&job.record(), params.durable)
                .map(|()| job.record().job)
                .map_err(internal);
        }
        if params.solitary {
            let reports = job.reports.insert(Reports::open(&self.recorder).map_err(internal)?);
            params.env.insert("SANDWIRE_REPORT".into(), reports.path.to_string_lossy().into());
        }
        let text = self.admit(&params).map_err(|error| match error {
            ActionError::CommandAlreadyRunning { .. } => Code::BUSY.because(error),
            _ => Code::REFUSED.because(error),
        })?;
        let launch = Launch {
            job,
            text,
            origin: Origin::Request,
            timeout: params.timeout_ms.map(Duration::from_millis),
        };
        // On a full disk a plain command still runs, since it may be the one that makes room.
        let commit = |job: &Job| match self.recorder.dir.write_record(&job.record(), params.durable)
        {
            Err(error) if params.durable => Err(error),
            _ => Ok(()),
        };
        let (_, job) = self.launch(launch, commit).map_err(|error| Code::REFUSED.because(error))?;
        self.command_id.replace(Some(params.key));
        Ok(job.record().job)
    }

    /// The text that the shell gets: the command, after its directory and variables.
    fn admit(&self, params: &StartParams) -> Result<String, ActionError> {
        let is_name = |name: &str| {
            name.starts_with(|first: char| !first.is_ascii_digit())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        let mut text = String::new();
        if let Some(cwd) = &params.cwd {
            // With `./`, CDPATH plays no part and `-` is a name.
            let cwd = if cwd.starts_with('/') { cwd.clone() } else { format!("./{cwd}") };
            text += &format!("\\cd {} || return 125\n", quoted(&cwd));
        }
        for (name, value) in &params.env {
            if !is_name(name) {
                return Err(ActionError::InvalidInput(format!(
                    "a shell cannot export a variable named {name:?}"
                )));
            }
            text += &format!("\\export {name}={}\n", quoted(value));
        }
        let settings = self.settings.borrow();
        let is_limited = !admission::allows_everything(&settings)
            || settings.bash_command_mode.bash_mode
                == sandwire_session_proto::BashMode::RestrictedMode;
        if is_limited && !text.is_empty() {
            return Err(ActionError::CommandNotAllowed(
                "the session's mode allows no directory or variables".into(),
            ));
        }
        text += &params.command;
        admission::check(&settings, &text, true)?;
        self.check_room(params.background)?;
        Ok(text)
    }

    pub(super) async fn stop_job(self: &Rc<Self>, id: &str) -> Result<stream::Job, RpcError> {
        let found = Found::find(&self.recorder, Some(self), Some(id))?.ok_or_else(job_not_found)?;
        if let (Found::Held(job), Some(lane)) = (&found, self.lane_of(id)) {
            let is_solitary = job.reports.is_some() && job.is_running();
            if is_solitary {
                job.doom.set(Some(End::Stopped));
                tree::end(tree::Scope::Descendants, &[Signal::HUP, Signal::TERM], |member| {
                    member.parent == std::process::id()
                })
                .await;
            }
            lane.stop(job, End::Stopped).await;
            lane.await_end(job, LONGEST_WAIT).await;
            if is_solitary {
                self.recorder.fulfilled.notify_one();
            }
        }
        Ok(found.record().job)
    }
}

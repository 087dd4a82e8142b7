//! `shell.run_action`: preconditions, effects and the wait.

use std::rc::Rc;
use std::time::Duration;

use sandwire_session_proto::action::{Action, ActionParams, Options};
use sandwire_session_proto::outcome::{ActionError, ActionResult};
use sandwire_session_proto::{Code, RpcError};

use super::admission;
use super::body::{Body, Subject};
use super::job::Job;
use super::lane::{Lane, Origin};
use super::session::{Launch, Session};
use super::turns::Turn;

const DEFAULT_WAIT_SECONDS: f32 = 15.0;

/// Between text and its Enter, so that a TUI does not take both for one paste.
const SUBMIT_PAUSE: Duration = Duration::from_millis(40);

fn invalid(message: &str) -> ActionError {
    ActionError::InvalidInput(message.into())
}

pub(super) fn seconds(seconds: f32) -> Duration {
    Duration::try_from_secs_f32(seconds.max(0.0)).unwrap_or(Duration::MAX)
}

impl Session {
    pub(super) async fn act(
        self: &Rc<Self>,
        params: ActionParams,
    ) -> Result<ActionResult, RpcError> {
        self.check_epochs(&params.options)?;
        self.recorder.touch();
        {
            // Only these, so that an action can neither widen the mode nor move the shell.
            let mut settings = self.settings.borrow_mut();
            settings.whitelist_for_overwrite.clone_from(&params.snapshot.whitelist_for_overwrite);
            settings.edit_mutation_receipts.clone_from(&params.snapshot.edit_mutation_receipts);
        }
        Ok(match self.perform(&params).await {
            Ok((subject, body)) => self.result(&subject, body, params.options.compact_output),
            Err(error) => ActionResult { error: Some(error), ..ActionResult::new(self.snapshot()) },
        })
    }

    fn check_epochs(&self, options: &Options) -> Result<(), RpcError> {
        let token = options.expected_execution.as_ref();
        let mut guardians =
            options.expected_guardian_epoch.iter().chain(token.map(|token| &token.guardian_epoch));
        let fault = if guardians.any(|epoch| *epoch != self.guardian_epoch) {
            "the request is for another guardian epoch"
        } else if token.is_some_and(|token| token.session_epoch != *self.epoch.borrow()) {
            "the request is for another session epoch"
        } else if token
            .zip(options.expected_generation)
            .is_some_and(|(token, generation)| token.generation != generation)
        {
            "expected_execution and expected_generation disagree"
        } else {
            return Ok(());
        };
        Err(Code::INTERNAL.because(fault))
    }

    async fn perform(
        self: &Rc<Self>,
        params: &ActionParams,
    ) -> Result<(Subject, Body), ActionError> {
        let options = &params.options;
        let expected = options
            .expected_generation
            .or(options.expected_execution.as_ref().map(|token| token.generation));
        let lane = |id: &Option<String>| self.addressed(id.as_deref(), expected);
        let mut wait = seconds(params.command.wait_for_seconds.unwrap_or(DEFAULT_WAIT_SECONDS));
        let consumer = &params.consumer_id;
        let (subject, job) = match &params.command.action_json {
            Action::Command { command, is_background, allow_multi } => {
                lane(&None)?;
                if *is_background {
                    wait = Duration::ZERO;
                }
                let (lane, job) =
                    self.start_command(params, command, *is_background, *allow_multi)?;
                (self.subject(lane), job)
            }
            Action::StatusCheck { bg_command_id, .. } => {
                let lane = lane(bg_command_id)?;
                let has_news = |job: &Rc<Job>| {
                    !job.cursors.borrow_mut().get(consumer).is_some_and(|it| it.knows_the_end)
                };
                let job = lane
                    .latest()
                    .filter(|job| expected.is_some() || bg_command_id.is_some() || has_news(job));
                (
                    self.subject(lane),
                    job.ok_or_else(|| {
                        invalid("no command is running, and there is nothing to report")
                    })?,
                )
            }
            Action::SendText { send_text, bg_command_id, submit } => {
                self.type_for_action(lane(bg_command_id)?, send_text.as_bytes(), *submit).await?
            }
            Action::SendSpecials { send_specials, bg_command_id, submit } => {
                let bytes: Vec<u8> =
                    send_specials.iter().flat_map(|key| key.bytes()).copied().collect();
                self.type_for_action(lane(bg_command_id)?, &bytes, *submit).await?
            }
            Action::SendAscii { send_ascii, bg_command_id, submit } => {
                self.type_for_action(lane(bg_command_id)?, send_ascii, *submit).await?
            }
            Action::Screen { bg_command_id, lines, diff, .. } => {
                let lane = lane(bg_command_id)?;
                let body = self.describe_screen(&lane, *lines, diff.then_some(consumer));
                return Ok((self.subject(lane), body));
            }
            Action::WaitForTurn {
                bg_command_id,
                recognizer,
                quiet_ms,
                timeout_seconds,
                lines,
                ..
            } => {
                let lane = lane(bg_command_id)?;
                let turn = Turn::new(*quiet_ms, *timeout_seconds);
                let body = self.await_turn(&lane, turn, recognizer.as_deref(), *lines).await;
                return Ok((self.subject(lane), body));
            }
            _ => return Err(invalid("this daemon lacks the capability agent_workflows")),
        };
        subject.lane.await_end(&job, wait).await;
        let body = self
            .new_output(&job, consumer)
            .map_err(|error| ActionError::Other(error.to_string()))?;
        Ok((subject, body))
    }

    /// The lane that an action means, if its generation is the `expected` one.
    fn addressed(
        &self,
        background_id: Option<&str>,
        expected: Option<u64>,
    ) -> Result<Rc<Lane>, ActionError> {
        let lane = match background_id {
            Some(id) => self.lane_of(id).filter(|lane| !Rc::ptr_eq(lane, &self.main)),
            None => Some(self.main.clone()),
        };
        let lane = lane.ok_or_else(|| invalid("there is no background command with that id"))?;
        match (expected, lane.generation.get()) {
            (Some(expected), current) if expected != current => Err(invalid(&format!(
                "the request is for command {expected}, and the shell is at {current}"
            ))),
            _ => Ok(lane),
        }
    }

    fn start_command(
        self: &Rc<Self>,
        params: &ActionParams,
        text: &str,
        background: bool,
        allow_multi: bool,
    ) -> Result<(Rc<Lane>, Rc<Job>), ActionError> {
        admission::check(&self.settings.borrow(), text, allow_multi)?;
        let cancellation = params.options.cancellation_key.as_ref();
        if cancellation.is_some_and(|key| self.cancellations.borrow_mut().remove(key).is_some()) {
            return Err(ActionError::CommandExecution(
                "the command was cancelled before its launch".into(),
            ));
        }
        self.check_room(background)?;
        // A background job gets a record, so that it can be waited for when the session is gone.
        let job = Job::new(crate::random_name(), text, background, background.then(String::new));
        let commit = |job: &Job| {
            if background {
                _ = self.recorder.dir.write_record(&job.record(), false);
            }
            Ok(())
        };
        let launch = Launch { job, text: text.into(), origin: Origin::Request, timeout: None };
        let launched = self
            .launch(launch, commit)
            .map_err(|error| ActionError::ShellInitialization(error.to_string()))?;
        self.command_id.replace(Some(params.request_key.clone()));
        Ok(launched)
    }

    async fn type_for_action(
        &self,
        lane: Rc<Lane>,
        bytes: &[u8],
        submit: bool,
    ) -> Result<(Subject, Rc<Job>), ActionError> {
        if bytes.is_empty() {
            return Err(invalid("there is nothing to type"));
        }
        let job =
            lane.running().ok_or_else(|| invalid("no command is running to take the input"))?;
        let subject = self.subject(lane);
        let failed =
            |error: super::terminal::InputError| ActionError::CommandExecution(error.to_string());
        subject.lane.type_in(&job, bytes).await.map_err(failed)?;
        if submit && !subject.lane.await_end(&job, SUBMIT_PAUSE).await {
            subject.lane.type_in(&job, b"\r").await.map_err(failed)?;
        }
        Ok((subject, job))
    }
}

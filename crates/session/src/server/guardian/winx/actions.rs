//! `shell.run_action`: preconditions, effects and the wait.

use std::rc::Rc;
use std::time::Duration;

use sandwire_session_proto::action::{Action, ActionParams, Options};
use sandwire_session_proto::outcome::{ActionError, ActionResult};
use sandwire_session_proto::{RpcError, Token};
use sandwire_shell_syntax::{Error, parse};

use super::Winx;
use super::body::Body;
use super::turns::{self, Turn};
use crate::server::guardian::core::{
    Denied, Job, JobRequest, Persistence, Refusal, Role, Serial, ShellSlot,
};
use crate::server::rpc::internal;

const DEFAULT_WAIT_SECONDS: f32 = 15.0;

/// Between text and its Enter, so that a TUI does not take both for one paste.
const SUBMIT_PAUSE: Duration = Duration::from_millis(40);

/// What an action is about, fixed before its wait: a later command must not take its place.
pub(super) struct Subject {
    pub(super) slot: Rc<ShellSlot>,
    pub(super) job: Option<Rc<Job>>,
    pub(super) token: Token,
}

impl Subject {
    pub(super) fn running(&self) -> Option<&Rc<Job>> {
        self.job.as_ref().filter(|job| job.is_running())
    }

    pub(super) fn background_id(&self) -> Option<&str> {
        self.job.as_ref().filter(|job| job.request.role.is_background()).map(|job| job.id())
    }
}

fn invalid(message: &str) -> ActionError {
    ActionError::InvalidInput(message.into())
}

pub(super) fn seconds(seconds: f32) -> Duration {
    Duration::try_from_secs_f32(seconds.max(0.0)).unwrap_or(Duration::MAX)
}

impl Winx {
    pub(super) async fn act(&self, params: ActionParams) -> Result<ActionResult, RpcError> {
        self.check_epochs(&params.options)?;
        self.session.recorder.touch();
        // Only these, so that an action can neither widen the mode nor move the shell.
        self.session.settings.send_modify(|settings| {
            settings.whitelist_for_overwrite.clone_from(&params.snapshot.whitelist_for_overwrite);
            settings.edit_mutation_receipts.clone_from(&params.snapshot.edit_mutation_receipts);
        });
        Ok(match self.perform(&params).await {
            Ok((subject, body)) => self.result(&subject, body, &params.options),
            Err(error) => {
                ActionResult { error: Some(error), ..ActionResult::new(self.session.snapshot()) }
            }
        })
    }

    fn check_epochs(&self, options: &Options) -> Result<(), RpcError> {
        let token = options.expected_execution.as_ref();
        let mut guardians =
            options.expected_guardian_epoch.iter().chain(token.map(|token| &token.guardian_epoch));
        let session_epoch = || self.token(self.session.current().0).session_epoch;
        if guardians.any(|epoch| *epoch != self.guardian_epoch) {
            return Err(internal("the request is for another guardian epoch"));
        }
        let Some(token) = token else { return Ok(()) };
        if token.session_epoch != session_epoch() {
            return Err(internal("the request is for another session epoch"));
        }
        if options.expected_generation.is_some_and(|generation| generation != token.generation) {
            return Err(internal("expected_execution and expected_generation disagree"));
        }
        Ok(())
    }

    async fn perform(&self, params: &ActionParams) -> Result<(Subject, Body), ActionError> {
        let options = &params.options;
        let expected = options
            .expected_generation
            .or(options.expected_execution.as_ref().map(|token| token.generation));
        let addressed = |id: &Option<String>| self.addressed(id.as_deref(), expected);
        let wait = match params.command.action_json {
            Action::Command { is_background: true, .. } => Duration::ZERO,
            _ => seconds(params.command.wait_for_seconds.unwrap_or(DEFAULT_WAIT_SECONDS)),
        };
        let consumer = &params.consumer_id;
        let subject = match &params.command.action_json {
            Action::Command { command, is_background, allow_multi } => {
                addressed(&None)?;
                if !allow_multi {
                    check_single_statement(command)?;
                }
                let role = if *is_background { Role::BareBackground } else { Role::Foreground };
                self.start_command(params, JobRequest::new(command, role))?
            }
            Action::StatusCheck { bg_command_id, .. } => {
                let mut subject = addressed(bg_command_id)?;
                if expected.is_none() && bg_command_id.is_none() {
                    subject.job.take_if(|job| self.knows_the_end(consumer, job));
                }
                subject
            }
            Action::SendText { send_text, bg_command_id, submit } => {
                type_into(addressed(bg_command_id)?, send_text.as_bytes(), *submit).await?
            }
            Action::SendSpecials { send_specials, bg_command_id, submit } => {
                let keys =
                    Vec::from_iter(send_specials.iter().flat_map(|key| key.bytes()).copied());
                type_into(addressed(bg_command_id)?, &keys, *submit).await?
            }
            Action::SendAscii { send_ascii, bg_command_id, submit } => {
                type_into(addressed(bg_command_id)?, send_ascii, *submit).await?
            }
            Action::Screen { bg_command_id, lines, diff, .. } => {
                let subject = addressed(bg_command_id)?;
                let body = self.describe_screen(&subject, *lines, diff.then_some(consumer)).await;
                return Ok((subject, body));
            }
            Action::WaitForTurn {
                bg_command_id,
                recognizer,
                quiet_ms,
                timeout_seconds,
                lines,
                ..
            } => {
                let subject = addressed(bg_command_id)?;
                let turn = Turn::new(*quiet_ms, *timeout_seconds);
                let body = turns::await_turn(&subject, turn, recognizer.as_deref(), *lines).await;
                return Ok((subject, body));
            }
            _ => return Err(invalid("this daemon lacks the capability agent_workflows")),
        };
        self.await_output(subject, consumer, wait).await
    }

    /// Gives the job `wait` to end, and returns the output that `consumer` has not seen.
    async fn await_output(
        &self,
        subject: Subject,
        consumer: &str,
        wait: Duration,
    ) -> Result<(Subject, Body), ActionError> {
        let nothing = || invalid("no command is running, and there is nothing to report");
        let job = subject.job.clone().ok_or_else(nothing)?;
        job.ends_within(wait).await;
        let body = self.new_output(&job, consumer).await;
        Ok((subject, body.map_err(|error| ActionError::Other(error.to_string()))?))
    }

    fn knows_the_end(&self, consumer: &str, job: &Rc<Job>) -> bool {
        self.notes(job).borrow_mut().cursors.get(consumer).is_some_and(|it| it.knows_the_end)
    }

    /// The shell that an action means, if its generation is the `expected` one.
    fn addressed(
        &self,
        background_id: Option<&str>,
        expected: Option<u64>,
    ) -> Result<Subject, ActionError> {
        let (serial, job) = self.session.current();
        let subject = match background_id {
            None => Subject { slot: self.session.main.clone(), job, token: self.token(serial) },
            Some(id) => {
                let job = self.session.job(id).filter(|job| job.request.role.is_background());
                let job =
                    job.ok_or_else(|| invalid("there is no background command with that id"))?;
                let token = self.token(Serial { generation: 1, ..serial });
                Subject { slot: job.slot.clone(), job: Some(job), token }
            }
        };
        match (expected, subject.token.generation) {
            (Some(expected), current) if expected != current => Err(invalid(&format!(
                "the request is for command {expected}, and the shell is at {current}"
            ))),
            _ => Ok(subject),
        }
    }

    fn start_command(
        &self,
        params: &ActionParams,
        mut request: JobRequest,
    ) -> Result<Subject, ActionError> {
        let cancellation = params.options.cancellation_key.as_ref();
        if cancellation.is_some_and(|key| self.cancellations.borrow_mut().remove(key).is_some()) {
            return Err(ActionError::CommandExecution(
                "the command was cancelled before its launch".into(),
            ));
        }
        let is_background = request.role.is_background();
        if is_background {
            // So that it can be waited for when the session is gone.
            request.persistence = Persistence::Record;
        }
        let job = self.session.submit(request).map_err(action_error)?;
        self.session.latest_key.replace(Some(params.request_key.clone()));
        self.addressed(is_background.then(|| job.id()), None)
    }
}

fn action_error(refusal: Refusal) -> ActionError {
    match refusal {
        Refusal::Busy(job) => ActionError::CommandAlreadyRunning {
            current_command: job.title().into(),
            duration_seconds: job.submitted.elapsed().as_secs_f64(),
        },
        Refusal::Denied(Denied::Nul)
        | Refusal::TooManyBackground
        | Refusal::TooManyBeside
        | Refusal::TooManyQueued => ActionError::CommandExecution(refusal.to_string()),
        Refusal::Denied(_) => ActionError::CommandNotAllowed(refusal.to_string()),
        Refusal::NoRecord(_) | Refusal::Limits(_) | Refusal::Io(_) => {
            ActionError::ShellInitialization(refusal.to_string())
        }
    }
}

fn check_single_statement(text: &str) -> Result<(), ActionError> {
    let complaint = match parse(text) {
        _ if text.contains('\n') => return Ok(()),
        Ok(script) if script.statements > 1 => "it has several statements".into(),
        Ok(_) | Err(Error::TooComplex) => return Ok(()),
        Err(error) => error.to_string(),
    };
    Err(ActionError::CommandExecution(format!(
        "the command needs allow_multi, because {complaint}"
    )))
}

/// Types `keys` into the subject's job, and then Enter if `submit`.
async fn type_into(subject: Subject, keys: &[u8], submit: bool) -> Result<Subject, ActionError> {
    if keys.is_empty() {
        return Err(invalid("there is nothing to type"));
    }
    let job =
        subject.running().ok_or_else(|| invalid("no command is running to take the input"))?;
    let press = async |keys| {
        job.send_text(keys).await.map_err(|error| ActionError::CommandExecution(error.to_string()))
    };
    press(keys).await?;
    if submit && !job.ends_within(SUBMIT_PAUSE).await {
        press(b"\r").await?;
    }
    Ok(subject)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_line_holds_one_statement_unless_more_are_allowed() {
        let passes = |text| check_single_statement(text).is_ok();
        assert!(["a && b", "a | b", "while a; do b; done", "a; b\nc"].into_iter().all(passes));
        assert!(!["a; b", "a '", "a )"].into_iter().any(passes));
    }
}

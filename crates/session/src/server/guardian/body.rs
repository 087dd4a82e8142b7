//! The result of an action: its text, and the trailer and state that go with it.

use std::fmt::Write;
use std::io;
use std::rc::Rc;

use sandwire_session_proto::Token;
use sandwire_session_proto::outcome::{
    ActionContext, ActionResult, ProcessStatus, State, TurnState,
};
use sandwire_session_proto::stream::End;

use super::job::{Cursor, Job};
use super::lane::Lane;
use super::render;
use super::session::Session;

/// About 25,000 tokens of a model.
const BODY_BYTES: usize = 100_000;

/// What an action is about, fixed before its wait: a later command must not take its place.
pub(super) struct Subject {
    pub(super) lane: Rc<Lane>,
    job: Option<Rc<Job>>,
    token: Token,
}

pub(super) enum Body {
    Output { text: String, truncated: bool },
    Screen(String),
    Turn(String),
}

impl Session {
    pub(super) fn subject(&self, lane: Rc<Lane>) -> Subject {
        Subject { job: lane.latest(), token: self.token(&lane), lane }
    }

    /// What `consumer` has not been given of the job's output. If that is too much, its end.
    pub(super) fn new_output(&self, job: &Job, consumer: &str) -> io::Result<Body> {
        let (record, log) = (job.record(), self.recorder.log());
        let given = job.cursors.borrow_mut().get(consumer).map_or(0, |cursor| cursor.offset);
        let (mut offset, mut raw) =
            (given.max(job.bytes.get().saturating_sub(BODY_BYTES as u64)), Vec::new());
        let mut truncated = offset > given;
        while offset < job.bytes.get() {
            let chunk = log.read_job(&record, offset)?;
            truncated |= chunk.gone > 0;
            raw.extend_from_slice(&chunk.data);
            offset = chunk.next_offset;
        }
        let end = if job.is_running() { render::whole_prefix(&raw) } else { raw.len() };
        let cursor =
            Cursor { offset: offset - (raw.len() - end) as u64, knows_the_end: !job.is_running() };
        job.cursors.borrow_mut().insert(consumer.into(), cursor);

        let first_line =
            memchr::memchr(b'\n', &raw[..end.min(BODY_BYTES / 2)]).filter(|_| truncated);
        let mut text = render::lines(&raw[first_line.map_or(0, |at| at + 1)..end]);
        if text.len() > BODY_BYTES {
            text.drain(..text.ceil_char_boundary(text.len() - BODY_BYTES));
            truncated = true;
        }
        if truncated {
            let note = match super::spill::write(&log, job, &self.settings.borrow().workspace_root)
            {
                Ok(path) => format!("the output so far is in {}", path.display()),
                Err(error) => format!("it could not be saved in the workspace: {error}"),
            };
            text = format!("(earlier output is left out; {note})\n{text}");
        }
        Ok(Body::Output { text, truncated })
    }

    pub(super) fn result(&self, subject: &Subject, body: Body, compact: bool) -> ActionResult {
        let mut result = ActionResult::new(self.snapshot());
        let mut state = state(subject);
        let text = match body {
            Body::Output { text, truncated } => {
                let spill = subject.job.as_ref().and_then(|job| job.spill.borrow().clone());
                result.dropped_output_file =
                    spill.map(|(path, _)| path.to_string_lossy().into_owned());
                result.output_truncated = truncated || result.dropped_output_file.is_some();
                result.command_generation = Some(subject.token.generation);
                result.execution_token = Some(subject.token.clone());
                text
            }
            Body::Screen(text) => text,
            Body::Turn(text) => {
                state.turn_state = Some(TurnState::Unknown);
                text
            }
        };
        if compact {
            result.compact_output = Some(text);
        } else {
            result.output = Some(text + &self.trailer(&state));
        }
        let (thread_id, workspace_root) =
            (result.snapshot.chat_id.clone(), result.snapshot.workspace_root.clone());
        ActionResult {
            state: Some(state),
            action_context: Some(ActionContext { thread_id, workspace_root }),
            ..result
        }
    }

    /// The words are part of the wire format.
    fn trailer(&self, state: &State) -> String {
        let mut trailer = String::new();
        match (&state.background_id, &self.running_background()[..]) {
            (Some(_), _) => {}
            (None, []) => {
                trailer += "\n\nThis is the main shell. No command running in background."
            }
            (None, jobs) => {
                trailer +=
                    "\n\nThis is the main shell. Following background commands are attached:";
                jobs.iter().for_each(|job| {
                    _ = write!(trailer, "\nCommand: {}, bg_command_id: {}", job.title, job.id)
                });
            }
        }
        let status = if state.process_status == ProcessStatus::Running {
            "still running"
        } else {
            "process exited"
        };
        let lines = [
            state.background_id.as_ref().map(|id| format!("bg_command_id = {id}")),
            Some(format!("status = {status}")),
            state.exit_code.map(|code| format!("exit code = {code}")),
            state.running_for_seconds.map(|seconds| format!("running for = {seconds} seconds")),
            Some(format!("cwd = {}", state.cwd)),
        ];
        trailer + "\n\n---\n\n" + &lines.into_iter().flatten().collect::<Vec<_>>().join("\n")
    }
}

fn state(Subject { lane, job, .. }: &Subject) -> State {
    let running = job.as_ref().filter(|job| job.is_running());
    State {
        process_status: if running.is_some() {
            ProcessStatus::Running
        } else {
            ProcessStatus::Exited
        },
        background_id: job.as_ref().filter(|job| !job.owner.is_main()).map(|job| job.id.clone()),
        running_for_seconds: running.map(|job| job.started.elapsed().as_secs()),
        exit_code: job.as_ref().and_then(|job| job.end()).map(End::process_code).map(i32::from),
        cwd: lane.cwd.borrow().clone(),
        turn_state: None,
    }
}

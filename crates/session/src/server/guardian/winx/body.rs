//! The result of an action: its text, and the trailer and state that go with it.

use std::fmt::Write;
use std::io;
use std::rc::Rc;

use sandwire_process::blocking;
use sandwire_session_proto::action::Options;
use sandwire_session_proto::outcome::{
    ActionContext, ActionResult, ProcessStatus, State, TurnState,
};
use sandwire_session_proto::stream::End;

use super::actions::Subject;
use super::spill::Spill;
use super::{Cursor, Winx, render};
use crate::server::guardian::core::Job;

/// About 25,000 tokens of a model.
const BODY_BYTES: usize = 100_000;

pub(super) enum Body {
    Output { text: String, truncated: bool },
    Screen(String),
    Turn(String),
}

impl Winx {
    /// What `consumer` has not been given of the job's output. If that is too much, its end.
    pub(super) async fn new_output(&self, job: &Rc<Job>, consumer: &str) -> io::Result<Body> {
        let notes = self.notes(job);
        let given = notes.borrow_mut().cursors.get(consumer).map_or(0, |cursor| cursor.offset);
        let mut reading =
            job.output.read(given.max(job.output.len().saturating_sub(BODY_BYTES as u64)));
        let mut truncated = reading.offset() > given;
        let mut raw = Vec::new();
        while !reading.has_caught_up() {
            let batch = reading.read()?;
            truncated |= batch.gone > 0;
            for span in batch.spans {
                raw.extend_from_slice(&span.for_terminal());
            }
        }
        let end = if job.is_running() { render::whole_prefix(&raw) } else { raw.len() };
        let offset = reading.offset().saturating_sub((raw.len() - end) as u64);
        let cursor = Cursor { offset, knows_the_end: !job.is_running() };
        notes.borrow_mut().cursors.insert(consumer.into(), cursor);

        let first_line =
            memchr::memchr(b'\n', &raw[..end.min(BODY_BYTES / 2)]).filter(|_| truncated);
        let mut text = render::lines(&raw[first_line.map_or(0, |at| at + 1)..end]);
        if text.len() > BODY_BYTES {
            text.drain(..text.ceil_char_boundary(text.len() - BODY_BYTES));
            truncated = true;
        }
        if truncated {
            let note = match self.spill(job).await {
                Ok(path) => format!("the output so far is in {path}"),
                Err(error) => format!("it could not be saved in the workspace: {error}"),
            };
            text = format!("(earlier output is left out; {note})\n{text}");
        }
        Ok(Body::Output { text, truncated })
    }

    /// Brings the job's spill file up to date, and returns its path.
    async fn spill(&self, job: &Rc<Job>) -> io::Result<String> {
        let notes = self.notes(job);
        let begun = notes.borrow_mut().spill.take().filter(|spill| spill.path.exists());
        let mut spill = match begun {
            Some(spill) => spill,
            None => {
                let workspace = self.session.settings.borrow().workspace_root.clone();
                blocking(move || Spill::create(&workspace)).await?
            }
        };
        spill.catch_up(&job.output).await?;
        let path = spill.path.to_string_lossy().into();
        notes.borrow_mut().spill = Some(spill);
        Ok(path)
    }

    pub(super) fn result(&self, subject: &Subject, body: Body, options: &Options) -> ActionResult {
        let mut result = ActionResult::new(self.session.snapshot());
        let mut state = state(subject);
        let text = match body {
            Body::Output { text, truncated } => {
                result.dropped_output_file = subject.job.as_ref().and_then(|job| {
                    Some(self.notes(job).borrow().spill.as_ref()?.path.to_string_lossy().into())
                });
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
        if options.compact_output {
            result.compact_output = Some(text);
        } else {
            result.output = Some(text + &self.trailer(&state));
        }
        let context = ActionContext {
            thread_id: result.snapshot.chat_id.clone(),
            workspace_root: result.snapshot.workspace_root.clone(),
        };
        ActionResult { state: Some(state), action_context: Some(context), ..result }
    }

    /// The words are part of the wire format.
    fn trailer(&self, state: &State) -> String {
        let mut trailer = String::new();
        match (&state.background_id, &self.session.running_background()[..]) {
            (Some(_), _) => {}
            (None, []) => {
                trailer += "\n\nThis is the main shell. No command running in background."
            }
            (None, jobs) => {
                trailer +=
                    "\n\nThis is the main shell. Following background commands are attached:";
                for job in jobs {
                    _ = write!(trailer, "\nCommand: {}, bg_command_id: {}", job.title(), job.id());
                }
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

fn state(subject: &Subject) -> State {
    let running = subject.running();
    let end = subject.job.as_ref().and_then(|job| job.end());
    State {
        process_status: if running.is_some() {
            ProcessStatus::Running
        } else {
            ProcessStatus::Exited
        },
        background_id: subject.background_id().map(Into::into),
        running_for_seconds: running.map(|job| job.submitted.elapsed().as_secs()),
        exit_code: end.map(End::process_code).map(i32::from),
        cwd: subject.slot.cwd(),
        turn_state: None,
    }
}

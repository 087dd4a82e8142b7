//! What the model is told of a command.

use std::time::Duration;

use sandwire::session::{Channel, End, Span, Summary, SummaryLimits, plain_text};
use schemars::JsonSchema;
use serde::Serialize;

use super::{ANSWER_BYTES, Answer, Call, end_line, with_notes};
use crate::error::Error;

/// Some hosts give up on a call after a minute.
pub(super) const DEFAULT_WAIT_SECONDS: f64 = 30.0;
const MAX_WAIT_SECONDS: f64 = 3600.0;

/// The guardian's own are a sentence long.
const MAX_NOTICE_BYTES: usize = 500;

#[derive(Serialize, JsonSchema)]
pub(crate) struct Report {
    /// The command's id, for the job tools.
    job: String,
    /// Whether it still runs.
    running: bool,
    /// Its exit status, once it has ended.
    exit_code: Option<u8>,
    /// Its output. On a terminal, this includes stderr.
    stdout: String,
    stderr: String,
    /// The part of the output that is left out here.
    #[serde(skip_serializing_if = "Option::is_none")]
    omitted: Option<Omitted>,
    /// The offset after this output.
    next_offset: u64,
    /// The line that has matched the pattern of job_wait.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) matched: Option<String>,
    /// Where the next command runs, and relative paths begin.
    cwd: String,
    /// What else has happened, and what to do next.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) notes: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct Omitted {
    offset: u64,
    bytes: u64,
}

pub(super) fn wait(seconds: f64) -> Duration {
    Duration::from_secs_f64(seconds.clamp(0.0, MAX_WAIT_SECONDS))
}

/// The end gets more room, since that is where a build or a test says what has failed.
pub(super) fn start_and_end(wait_seconds: f64) -> SummaryLimits {
    let head_bytes = ANSWER_BYTES / 3;
    SummaryLimits { head_bytes, tail_bytes: ANSWER_BYTES - head_bytes, wait: wait(wait_seconds) }
}

pub(super) const ONE_PAGE: SummaryLimits =
    SummaryLimits { head_bytes: ANSWER_BYTES, tail_bytes: 0, wait: Duration::ZERO };

impl Report {
    /// For the output from `offset` on. The model then counts as having seen that, and the job's end.
    pub(super) async fn new(call: &Call, summary: Summary, offset: u64) -> Result<Self, Error> {
        note_as_seen(call, &summary);
        let cwd = call.workspace.place().await?.directory;
        let mut notes = Vec::new();
        if offset == 0 {
            notes.extend(summary.notices.iter().map(|notice| {
                plain_text(&notice.as_bytes()[..notice.floor_char_boundary(MAX_NOTICE_BYTES)])
            }));
        }
        if summary.has_lost_output {
            notes.push("some of the output is no longer kept; send so much to a file".into());
        }
        notes.extend(explain_state(&summary));
        if cwd != call.place.directory {
            notes.push(format!("the directory is now {cwd}"));
        }
        let omitted = summary
            .omitted
            .as_ref()
            .map(|range| Omitted { offset: range.start, bytes: range.end - range.start });
        Ok(Self {
            running: summary.job.end.is_none(),
            exit_code: summary.job.end.map(End::process_code),
            stdout: text_of(&summary, |channel| channel != Channel::Stderr),
            stderr: text_of(&summary, |channel| channel == Channel::Stderr),
            omitted,
            next_offset: summary.next_offset,
            matched: None,
            cwd,
            notes,
            job: summary.job.id,
        })
    }

    pub(super) fn is_running_without_output(&self) -> bool {
        self.running && self.next_offset == 0
    }
}

fn note_as_seen(call: &Call, summary: &Summary) {
    let began_in = call.workspace.memory.update_job(&summary.job.id, |job| {
        job.reported = job.reported.max(summary.next_offset);
        let keeps_cd = summary.job.end.is_some() && std::mem::take(&mut job.keeps_cd);
        job.directory.clone().filter(|_| keeps_cd)
    });
    if let (Some(from), Some(to)) = (began_in, &summary.job.directory)
        && summary.job.end != Some(End::NotStarted)
    {
        call.workspace.change_directory(&from, to);
    }
}

fn explain_state(summary: &Summary) -> Option<String> {
    let is_out_of_memory = summary.job.usage.is_some_and(|usage| usage.out_of_memory);
    let Some(end) = summary.job.end else {
        let id = &summary.job.id;
        return Some(format!(
            "still running as job {id}; job_wait waits for it, and job_kill ends it"
        ));
    };
    let explanation = match end {
        _ if is_out_of_memory => "the kernel killed it for lack of memory",
        End::Exited { .. } => return None,
        End::TimedOut => "it timed out",
        End::Stopped => "it was killed",
        End::NotStarted => "nothing ran",
        End::Lost => "its session died, or the sandbox restarted; it may have run in part",
    };
    Some(explanation.into())
}

/// The text of some channels. The line that stands for what is left out goes into those channels
/// that the cut runs through.
fn text_of(summary: &Summary, is_wanted: impl Fn(Channel) -> bool) -> String {
    let plain = |spans: &[Span]| {
        let wanted = spans.iter().filter(|span| is_wanted(span.channel));
        plain_text(&wanted.map(|span| &span.data[..]).collect::<Vec<_>>().concat())
    };
    let mut text = plain(&summary.head);
    let Some(omitted) = &summary.omitted else { return text };
    let mut at_cut = summary.head.last().into_iter().chain(summary.tail.first());
    let tail = plain(&summary.tail);
    if at_cut.any(|span| is_wanted(span.channel)) || !text.is_empty() && !tail.is_empty() {
        end_line(&mut text);
        text += &format!(
            "[{} bytes left out; job_output with job {} and offset {} reads on from here]\n",
            omitted.end - omitted.start,
            summary.job.id,
            omitted.start,
        );
    }
    text + &tail
}

impl Answer for Report {
    fn text(&self) -> String {
        let mut body = self.stdout.clone();
        if !self.stderr.is_empty() {
            end_line(&mut body);
            body += "[stderr]\n";
            body += &self.stderr;
        }
        let matched = self.matched.as_ref().map(|line| format!("matched: {line}"));
        let exit_code = self.exit_code.map(|code| format!("exit code {code}"));
        with_notes(&body, matched.iter().chain(&exit_code).chain(&self.notes))
    }
}

//! The tools for commands that are still running, or have run.

use sandwire::session::{self, End, ListedJob, Wait, Waited, plain_text};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::report::{DEFAULT_WAIT_SECONDS, ONE_PAGE, Report, start_and_end, wait};
use super::{Answer, Call, Effect, Tool};
use crate::error::Error;
use crate::place::Place;

/// Enough to see what a conversation has left off with.
const LISTED_JOBS: u32 = 20;

/// A program that answers at all mostly does so within this time.
const REPLY_WAIT_SECONDS: f64 = 1.0;

const MAX_MATCHED_BYTES: usize = 1000;

/// Reports what `job` has printed since it was last reported.
async fn report_news(call: &Call, job: &str, wait_seconds: f64) -> Result<Report, Error> {
    let workspace = &call.workspace;
    let offset = workspace.memory.job(job).reported;
    let limits = start_and_end(wait_seconds);
    let summary = workspace.sessions().summary(workspace.session(), job, offset, limits).await?;
    let has_no_news = offset > 0 && summary.next_offset == offset;
    let mut report = Report::new(call, summary, offset).await?;
    if has_no_news {
        report.notes.push("no new output; job_output with offset 0 shows the earlier".into());
    }
    Ok(report)
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct JobOutput {
    /// The job's id.
    job: String,
    /// Read one page from this byte of its output on. 0 is the start.
    #[serde(skip_serializing_if = "Option::is_none")]
    offset: Option<u64>,
}

impl Tool for JobOutput {
    const NAME: &str = "job_output";
    const TITLE: &str = "Read a job's output";
    const DESCRIPTION: &str = "Shows what a job has printed since you last looked, and whether it \
        still runs. It does not wait. With `offset` it pages through the output of any command, \
        also the part that an answer has left out.";
    const EFFECT: Effect = Effect::None;
    type Answer = Report;

    async fn call(self, call: Call) -> Result<Report, Error> {
        let Some(offset) = self.offset else { return report_news(&call, &self.job, 0.0).await };
        let workspace = &call.workspace;
        let page = workspace.sessions().summary(workspace.session(), &self.job, offset, ONE_PAGE);
        Report::new(&call, page.await?, offset).await
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct JobWait {
    /// The job's id.
    job: String,
    /// Return as soon as a line of its output, from the first on, matches this regular expression.
    #[serde(skip_serializing_if = "Option::is_none")]
    pattern: Option<String>,
    /// How long to wait at most. Default 30.
    #[serde(skip_serializing_if = "Option::is_none")]
    wait_seconds: Option<f64>,
}

impl Tool for JobWait {
    const NAME: &str = "job_wait";
    const TITLE: &str = "Wait for a job";
    const DESCRIPTION: &str = "Waits until a job ends, or prints a line such as \"Listening on\", \
        and shows its new output. Use it instead of sleep. When the time is up, the job runs on.";
    const EFFECT: Effect = Effect::None;
    type Answer = Report;

    async fn call(self, call: Call) -> Result<Report, Error> {
        let seconds = self.wait_seconds.unwrap_or(DEFAULT_WAIT_SECONDS);
        let Some(pattern) = self.pattern.filter(|pattern| !pattern.is_empty()) else {
            return report_news(&call, &self.job, seconds).await;
        };
        let mut wanted = Wait::new();
        wanted.job(&self.job).line_matching(pattern).timeout(wait(seconds));
        let waited = call.workspace.sessions().wait(call.workspace.session(), &wanted).await?;
        let mut report = report_news(&call, &self.job, 0.0).await?;
        match waited {
            Waited::Matched { line, .. } => {
                report.matched = Some(plain_text(&line[..line.len().min(MAX_MATCHED_BYTES)]));
            }
            Waited::Ended { .. } | Waited::TimedOut => {
                let mut note = String::from("no line has matched the pattern");
                if report.is_running_without_output() {
                    note += "; some programs hold their output back unless they have a `terminal`";
                }
                report.notes.insert(0, note);
            }
        }
        Ok(report)
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct JobInput {
    /// The job's id.
    job: String,
    /// What to type. On a terminal, the character U+0003 is Ctrl-C.
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
    /// Whether Enter follows a text that does not end in a newline or another control character.
    /// Default true.
    #[serde(skip_serializing_if = "Option::is_none")]
    enter: Option<bool>,
    /// End its input afterwards, as Ctrl-D does.
    #[serde(default)]
    eof: bool,
    /// How long to wait for its reply or its end. Default 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    wait_seconds: Option<f64>,
}

impl Tool for JobInput {
    const NAME: &str = "job_input";
    const TITLE: &str = "Type into a job";
    const DESCRIPTION: &str = "Sends a line to a job that was started with `background` or \
        `terminal`, or ends its input, and shows its new output. Without `text` and `eof` it presses \
        Enter.";
    const EFFECT: Effect = Effect::Anything;
    type Answer = Report;

    fn normalize(&mut self, _place: &Place) {
        let text = self.text.get_or_insert_default();
        let only_ends_input = text.is_empty() && self.eof;
        if self.enter != Some(false) && !only_ends_input && !text.ends_with(char::is_control) {
            text.push('\n');
        }
    }

    fn types_into(&self) -> Option<&str> {
        Some(&self.job)
    }

    async fn call(self, mut call: Call) -> Result<Report, Error> {
        if let Err(error) = self.send_text(&call).await {
            if error.never_started() {
                call.clearance.undo_typing();
            }
            return Err(error.into());
        }
        if self.eof {
            let workspace = &call.workspace;
            workspace.sessions().stdin(workspace.session(), Some(&self.job)).await?.close().await?;
        }
        // The next call may type while this one waits.
        drop(std::mem::take(&mut call.clearance));
        report_news(&call, &self.job, self.wait_seconds.unwrap_or(REPLY_WAIT_SECONDS)).await
    }
}

impl JobInput {
    async fn send_text(&self, call: &Call) -> Result<(), session::Error> {
        let sessions = call.workspace.sessions();
        let session = call.workspace.session();
        let text = self.text.as_deref().unwrap_or_default();
        match text.strip_suffix('\n') {
            Some(line) => sessions.send_line(session, Some(&self.job), line).await,
            None if text.is_empty() => Ok(()),
            None => sessions.send(session, Some(&self.job), text).await,
        }
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct JobKill {
    /// The job's id.
    job: String,
}

impl Tool for JobKill {
    const NAME: &str = "job_kill";
    const TITLE: &str = "End a job";
    const DESCRIPTION: &str =
        "Ends a job and its processes, by force if need be, and shows its last output.";
    const EFFECT: Effect = Effect::Changes;
    type Answer = Report;

    async fn call(self, call: Call) -> Result<Report, Error> {
        call.workspace.sessions().stop(call.workspace.session(), &self.job).await?;
        report_news(&call, &self.job, 0.0).await
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("properties" = {}))]
pub(crate) struct Jobs {}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Listing {
    /// Oldest first.
    jobs: Vec<Listed>,
}

#[derive(Serialize, JsonSchema)]
struct Listed {
    job: String,
    /// The start of its text.
    command: String,
    running: bool,
    exit_code: Option<u8>,
    /// For how long it has run.
    seconds: u64,
}

impl Tool for Jobs {
    const NAME: &str = "jobs";
    const TITLE: &str = "List jobs";
    const DESCRIPTION: &str = "Lists the commands that still run and the latest that have ended, \
        with their job ids, also those from before this conversation.";
    const EFFECT: Effect = Effect::None;
    type Answer = Listing;

    async fn call(self, Call { workspace, .. }: Call) -> Result<Listing, Error> {
        let jobs = match workspace.sessions().jobs(Some(workspace.session()), LISTED_JOBS).await {
            Ok(list) => list.jobs,
            Err(error) if crate::error::is_not_found(&error) => Vec::new(),
            Err(error) => return Err(error.into()),
        };
        Ok(Listing { jobs: jobs.into_iter().map(Listed::from).collect() })
    }
}

impl From<ListedJob> for Listed {
    fn from(listed: ListedJob) -> Self {
        Self {
            command: plain_text(listed.command.unwrap_or_default().as_bytes()),
            running: listed.job.end.is_none(),
            exit_code: listed.job.end.map(End::process_code),
            seconds: listed.duration_ms.unwrap_or(0) / 1000,
            job: listed.job.id,
        }
    }
}

impl Answer for Listing {
    fn text(&self) -> String {
        if self.jobs.is_empty() {
            return "[no command has run yet]".into();
        }
        let line = |listed: &Listed| {
            let Listed { job, command, seconds, .. } = listed;
            let state = listed.exit_code.map_or("running".into(), |code| format!("exit {code}"));
            format!("{job}  {state}  {seconds} s  {}\n", command.replace('\n', " ⏎ "))
        };
        self.jobs.iter().map(line).collect()
    }
}

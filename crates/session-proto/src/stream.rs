//! sandwire's methods, behind [`Capability::Streams`](crate::Capability::Streams): jobs and raw
//! output.
//!
//! The client holds every offset and key, so each of these requests can be sent again after a lost
//! connection, and nothing is missed, seen twice or run twice.

use std::collections::BTreeMap;

use bytes::Bytes;
use sandwire_framing::{NonExhaustive, base64};
use serde::{Deserialize, Serialize};

use crate::is_default;
use crate::jobs::{JobLimits, Usage};

/// The params of `sandwire.start`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StartParams {
    /// The session, which is created if need be.
    pub thread_id: String,
    /// A job starts once for each key, for as long as its record is kept.
    pub key: String,
    /// Any shell text.
    pub command: String,
    /// In a shell of its own, which ends with it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub background: bool,
    /// Its record is on disk before it starts, so that the key holds through a power cut too.
    #[serde(default, skip_serializing_if = "is_default")]
    pub durable: bool,
    /// The shell changes to this directory first, and stays there. `~` is the user's home, and a
    /// relative path begins at `workspace_root`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
    /// The shell exports these first, and keeps them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub env: BTreeMap<String, String>,
    /// It is ended this long after the request, and never begins later than that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_ms: Option<u64>,
    /// Where a new session begins, if not in the user's home.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workspace_root: Option<String>,
    /// The session exists for this job, and ends with it. Its key finds it whatever the command
    /// says, it can write reports to the pipe `$SANDWIRE_REPORT`, and a stop ends even its daemons.
    #[serde(default, skip_serializing_if = "is_default")]
    pub solitary: bool,
    /// Unless the key has a job already, it gets one that is stopped and never runs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub forestall: bool,
    /// For a background job, which does not run where they cannot be enforced. A guardian without
    /// [`Capability::Jobs`](crate::Capability::Jobs) would ignore them, so ask it first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub limits: JobLimits,
    #[doc(hidden)]
    #[serde(skip)]
    pub _non_exhaustive: NonExhaustive,
}

/// The params of `sandwire.claim`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClaimParams {
    /// Some work, which has one session for each generation.
    pub name: String,
    /// A new claim needs a higher one than any before.
    pub generation: u64,
    /// Must be the same as when that generation was first claimed.
    pub proof: String,
    /// The session for a new claim. Without it, none is made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub propose: Option<String>,
    #[doc(hidden)]
    #[serde(skip)]
    pub _non_exhaustive: NonExhaustive,
}

/// The result of `sandwire.claim`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claim {
    /// That generation's session, which need not have started.
    pub thread_id: String,
    /// Whether a higher generation has been claimed since.
    pub superseded: bool,
    #[doc(hidden)]
    #[serde(skip)]
    pub _non_exhaustive: NonExhaustive,
}

/// A command, running or ended.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Job {
    /// Its name within its session.
    pub id: String,
    /// When it began.
    pub started_at_unix_ms: u64,
    /// How it ended, unless it runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub end: Option<End>,
    /// What it has used, if that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// The directory in which it has left its shell, once it has ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub directory: Option<String>,
    #[doc(hidden)]
    #[serde(skip)]
    pub _non_exhaustive: NonExhaustive,
}

/// How a job ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "how", rename_all = "snake_case")]
pub enum End {
    /// By itself or by a signal.
    Exited {
        /// The shell's `$?`.
        code: i32,
    },
    /// Its time ran out.
    TimedOut,
    /// It was stopped, or its session was killed or reset.
    Stopped,
    /// It could not have its directory, its variables or a shell, so none of it ran. Its output
    /// says why.
    NotStarted,
    /// Its guardian died first. It may have run in part.
    #[serde(other)]
    Lost,
}

impl End {
    /// The status for a process that stands in for the job, as a shell would give it.
    pub fn process_code(self) -> u8 {
        match self {
            Self::Exited { code } => u8::try_from(code).unwrap_or(u8::MAX),
            Self::TimedOut => 124,
            Self::NotStarted | Self::Lost => 125,
            // As for SIGTERM.
            Self::Stopped => 143,
        }
    }
}

/// What to read.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "of", rename_all = "snake_case")]
pub enum Source {
    /// All of the session's log, by its offsets.
    #[default]
    Log,
    /// The main terminal's part of the log, by the log's offsets. While somebody reads this, an
    /// idle shell shows a prompt.
    Terminal,
    /// What a solitary job has written to its pipe.
    Reports {
        /// The job.
        id: String,
    },
    /// One job's output, by offsets that begin at 0.
    Job {
        /// Its id or key; the latest job if absent.
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<String>,
    },
}

/// The params of `sandwire.read`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReadParams {
    /// The session, live or not.
    pub thread_id: String,
    /// What to read.
    pub source: Source,
    /// From where. An offset past the end reads nothing, and finds the end.
    pub offset: u64,
    /// How long to wait for news, at most a minute.
    #[serde(default, skip_serializing_if = "is_default")]
    pub wait_ms: u64,
    #[doc(hidden)]
    #[serde(skip)]
    pub _non_exhaustive: NonExhaustive,
}

/// The result of `sandwire.read`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Chunk {
    /// How many bytes before `data` are no longer kept.
    #[serde(default, skip_serializing_if = "is_default")]
    pub gone: u64,
    /// Raw output, with stdout and stderr as one.
    #[serde(with = "base64")]
    pub data: Bytes,
    /// Where to read on.
    pub next_offset: u64,
    /// How far the source reaches now.
    pub end_offset: u64,
    /// Whether the source will grow no more: its job or its session has ended.
    #[serde(default, skip_serializing_if = "is_default")]
    pub closed: bool,
    /// The job, if the source is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<Job>,
    #[doc(hidden)]
    #[serde(skip)]
    pub _non_exhaustive: NonExhaustive,
}

/// The params of `sandwire.input`. The result is false for a repeat.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct InputParams {
    /// The session.
    pub thread_id: String,
    /// A name that the client makes up for itself.
    pub writer: String,
    /// Grows with each of its requests, so that a repeat types nothing.
    pub sequence: u64,
    /// What to type.
    #[serde(with = "base64")]
    pub data: Bytes,
    #[doc(hidden)]
    #[serde(skip)]
    pub _non_exhaustive: NonExhaustive,
}

/// A terminal's size in characters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Size {
    /// Its height.
    pub rows: u16,
    /// Its width.
    pub cols: u16,
}

/// The params of `sandwire.view`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ViewParams {
    /// The session.
    pub thread_id: String,
    /// The new size, if it is to change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<Size>,
    /// The redraw first prints up to this many of the lines that have scrolled off the screen.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scrollback_lines: u32,
    #[doc(hidden)]
    #[serde(skip)]
    pub _non_exhaustive: NonExhaustive,
}

/// The result of `sandwire.view`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct View {
    /// The screen's rows, as text.
    pub text: String,
    /// What makes a terminal show that screen.
    #[serde(with = "base64")]
    pub redraw: Bytes,
    /// Where to read the terminal on.
    pub offset: u64,
    #[doc(hidden)]
    #[serde(skip)]
    pub _non_exhaustive: NonExhaustive,
}

/// The params of `sandwire.interrupt` and `sandwire.stop`. The result of a stop comes once the job's
/// processes are gone.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StopParams {
    /// The session.
    pub thread_id: String,
    /// The job's id or key.
    pub id: String,
    #[doc(hidden)]
    #[serde(skip)]
    pub _non_exhaustive: NonExhaustive,
}

//! sandwire's methods behind [`Capability::Jobs`](crate::Capability::Jobs): listing jobs, waiting
//! for them, and ending them by a signal of the client's choice.
//!
//! The capability also promises the fields [`StartParams::limits`](crate::stream::StartParams::limits)
//! and [`FollowParams::tail`](crate::follow::FollowParams::tail), and that a job's key is taken
//! wherever its id is.

use sandwire_framing::NonExhaustive;
use serde::{Deserialize, Serialize};

use crate::is_default;
use crate::stream::Job;

/// How much of a command's text a record holds.
pub const COMMAND_BYTES: usize = 256;

/// The longest pattern of a `sandwire.wait`.
pub const MAX_PATTERN_BYTES: usize = 1024;

/// What a background job may use, with all its processes together.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobLimits {
    /// Beyond this much memory, the kernel kills.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_bytes: Option<u64>,
    /// How many processes and threads it may have at once, its shell included.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pids: Option<u32>,
    #[doc(hidden)]
    #[serde(skip)]
    pub _non_exhaustive: NonExhaustive,
}

/// What a job has used.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// Its CPU time, in user and kernel mode together.
    pub cpu_ms: u64,
    /// The most memory that it has had: in all its processes if it has limits, and else in the
    /// largest one. Absent for a job of the main shell, which shares that shell with others.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peak_memory_bytes: Option<u64>,
    /// Its limit on memory, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_limit_bytes: Option<u64>,
    /// The kernel has killed it, or one of its processes, for lack of memory.
    #[serde(default, skip_serializing_if = "is_default")]
    pub out_of_memory: bool,
    #[doc(hidden)]
    #[serde(skip)]
    pub _non_exhaustive: NonExhaustive,
}

/// The params of `sandwire.jobs`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobsParams {
    /// The session, live or not. All sessions if absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thread_id: Option<String>,
    /// Only this many of the newest jobs, and any older ones that still run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last: Option<u32>,
    /// Only the jobs before this [`JobList::earlier`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<String>,
    #[doc(hidden)]
    #[serde(skip)]
    pub _non_exhaustive: NonExhaustive,
}

/// The result of `sandwire.jobs`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobList {
    /// Oldest first.
    pub jobs: Vec<ListedJob>,
    /// Present if earlier jobs are left out. It is what [`JobsParams::before`] takes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub earlier: Option<String>,
    #[doc(hidden)]
    #[serde(skip)]
    pub _non_exhaustive: NonExhaustive,
}

/// What is known of a job. The records of older versions lack the optional fields.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ListedJob {
    /// Its session.
    pub thread_id: String,
    /// Its id, start, end and usage. For one that runs, that is the usage so far.
    pub job: Job,
    /// Orders the jobs of a session that begin within one millisecond.
    #[serde(default, skip_serializing_if = "is_default")]
    pub serial: u64,
    /// The key that its user gave it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// The first [`COMMAND_BYTES`] of its text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// Whether it has a shell of its own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub background: bool,
    /// It waits for its turn.
    #[serde(default, skip_serializing_if = "is_default")]
    pub queued: bool,
    /// From its start to its end, or until now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration_ms: Option<u64>,
    /// How much it has printed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_bytes: Option<u64>,
    /// How much of that can still be read.
    pub kept_bytes: u64,
    #[doc(hidden)]
    #[serde(skip)]
    pub _non_exhaustive: NonExhaustive,
}

/// The params of `sandwire.wait`.
///
/// A stream follows its result, as after `sandwire.follow`. The only output in it is the line that
/// matches. It closes after that line, at the job's end, or when the time is up.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct WaitParams {
    /// The session, live or not.
    pub thread_id: String,
    /// The job's id or key; the latest job if absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// A regular expression, in the syntax of the crate `regex`, for a line of the job's output.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pattern: Option<String>,
    /// How long to wait at most. The output that is there already is searched in any case.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_ms: Option<u64>,
    /// The daemon sends a keepalive this often, and the client answers each with one of its own.
    pub keepalive_ms: u64,
    #[doc(hidden)]
    #[serde(skip)]
    pub _non_exhaustive: NonExhaustive,
}

/// The params of `sandwire.terminate`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TerminateParams {
    /// The session.
    pub thread_id: String,
    /// The id or key of the job to end. The whole session ends if it is absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// What the processes get first.
    pub signal: Signal,
    /// Those that are left after this long are killed.
    pub grace_ms: u64,
    #[doc(hidden)]
    #[serde(skip)]
    pub _non_exhaustive: NonExhaustive,
}

/// The result of `sandwire.terminate`, which comes once the processes are gone.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Terminated {
    /// The job, if one was named.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<Job>,
    #[doc(hidden)]
    #[serde(skip)]
    pub _non_exhaustive: NonExhaustive,
}

/// A signal that can ask a program to end. It goes by name, since numbers differ between systems.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
)]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE")]
pub enum Signal {
    /// `SIGHUP`.
    Hup,
    /// `SIGINT`.
    Int,
    /// `SIGQUIT`.
    Quit,
    /// `SIGABRT`.
    Abrt,
    /// `SIGKILL`.
    Kill,
    /// `SIGUSR1`.
    Usr1,
    /// `SIGUSR2`.
    Usr2,
    /// `SIGALRM`.
    Alrm,
    /// `SIGTERM`.
    #[default]
    Term,
    /// `SIGWINCH`, which stops Apache gracefully.
    Winch,
}

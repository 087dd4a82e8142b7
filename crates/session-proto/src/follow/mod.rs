//! sandwire's methods behind [`Capability::Pipes`](crate::Capability::Pipes): jobs on pipes, and
//! output and input as streams.
//!
//! A `sandwire.follow` that succeeds turns its connection into a stream of [`Packet`]s, both ways.
//! The daemon ends the stream with [`Packet::Close`], and then takes requests again. It drops
//! packets that arrive outside a stream.
//!
//! ```text
//! client                                  daemon
//!   | sandwire.follow -------------------> |
//!   | <------------------------- Following |
//!   | Input, Event ----------------------> |
//!   | <--------------------- Output, Event |
//!   | <----------------------------- Close |
//! ```
//!
//! The client holds every key and offset, so after a lost connection it follows again, and nothing
//! is missed, seen twice or run twice.

mod packet;

use bytes::Bytes;
use sandwire_framing::{NonExhaustive, base64};
use serde::{Deserialize, Serialize};

pub use self::packet::{Channel, Close, Event, InputProgress, InputState, Packet};
use crate::stream::{Job, Size, Source, StartParams};
use crate::{SessionInfo, is_default};

/// The most input that a client may have sent and not seen taken. It fills a link of 100 MB/s with
/// a round trip of 20 ms.
pub const INPUT_WINDOW_BYTES: u64 = 2 << 20;

/// The params of `sandwire.follow`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FollowParams {
    /// The session, live or not.
    pub thread_id: String,
    /// What to follow.
    pub subject: Subject,
    /// Where in its output to begin. An offset past the end means the end.
    pub offset: u64,
    /// Begin this many lines before the end instead. [`Following::offset`] confirms it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tail: Option<u64>,
    /// How much of the output to send.
    pub extent: Extent,
    /// With [`Extent::All`], sends only the start and the end. [`Following::abridged`] confirms it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub abridge: Option<Abridge>,
    /// A name that the client makes up, and keeps across connections. A job's output is held back
    /// before any of it would be lost to a reader that is still heard from.
    pub reader: String,
    /// Each end sends something at least this often.
    pub keepalive_ms: u64,
    /// Present if the client gives the job input.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<Input>,
    /// Present if a person's terminal shows the output. That terminal then answers the queries of
    /// programs, and sets the size.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub viewer: Option<Viewer>,
    #[doc(hidden)]
    #[serde(skip)]
    pub _non_exhaustive: NonExhaustive,
}

/// Limits a stream in bytes and in time. What it leaves out shows as a jump in the offsets.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Abridge {
    /// The output before this offset is sent as it comes.
    pub head_end: u64,
    /// Of the rest, the last so many bytes are sent when the job ends or the time is up.
    pub tail_bytes: u64,
    /// After this long the stream closes, and the job runs on.
    pub wait_ms: u64,
    #[doc(hidden)]
    #[serde(skip)]
    pub _non_exhaustive: NonExhaustive,
}

/// What a stream is about.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    /// A new job, or the one that has this key.
    Start(Box<Launch>),
    /// Output that exists, or is being written.
    Read(Source),
}

impl Default for Subject {
    fn default() -> Self {
        Self::Read(Source::default())
    }
}

/// A job to start.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Launch {
    /// What `sandwire.start` takes.
    pub job: StartParams,
    /// What it reads from and writes to.
    pub stdio: Stdio,
    /// While other commands have the main shell, it waits for them instead of being refused.
    #[serde(default, skip_serializing_if = "is_default")]
    pub queue: bool,
    /// While another command has the main shell, it runs in a shell of its own instead of being
    /// refused. A notice then says so.
    #[serde(default, skip_serializing_if = "is_default")]
    pub beside: bool,
    #[doc(hidden)]
    #[serde(skip)]
    pub _non_exhaustive: NonExhaustive,
}

/// What a job reads from and writes to.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stdio {
    /// Pipes, or a terminal and a notice where there can be none.
    #[default]
    PreferPipes,
    /// Pipes, or it does not run.
    Pipes,
    /// A terminal.
    Terminal,
}

/// How much output a stream carries.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Extent {
    /// None. With input, the stream lasts until [`Event::Leave`] or the job's end.
    Nothing,
    /// What there is now.
    Present,
    /// All, until the job or the session ends.
    #[default]
    All,
}

/// Who writes a job's input, and its first bytes, which so need no round trip of their own.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Input {
    /// Offsets count this writer's bytes. The job takes each offset of a writer once.
    pub writer: String,
    /// The bytes from offset 0.
    #[serde(default, skip_serializing_if = "is_default", with = "base64")]
    pub data: Bytes,
    /// Whether the job's input ends after them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub end: bool,
    #[doc(hidden)]
    #[serde(skip)]
    pub _non_exhaustive: NonExhaustive,
}

/// A person's terminal.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Viewer {
    /// Its size. Without one, the size that was last given holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<Size>,
    #[doc(hidden)]
    #[serde(skip)]
    pub _non_exhaustive: NonExhaustive,
}

/// The result of `sandwire.follow`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Following {
    /// The job, if the subject is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<Job>,
    /// Whether that job has pipes rather than a terminal.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pipes: bool,
    /// Where the output begins, if the request has a `tail`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offset: Option<u64>,
    /// Whether the request's `abridge` is honoured.
    #[serde(default, skip_serializing_if = "is_default")]
    pub abridged: bool,
    #[doc(hidden)]
    #[serde(skip)]
    pub _non_exhaustive: NonExhaustive,
}

/// The params of `sandwire.environment`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Environment {
    /// `NAME=value` entries, each ended by a NUL.
    #[serde(with = "base64")]
    pub variables: Bytes,
    /// The mask for the modes of new files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub umask: Option<u32>,
    #[doc(hidden)]
    #[serde(skip)]
    pub _non_exhaustive: NonExhaustive,
}

/// The result of `sandwire.survey`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Survey {
    /// What `session.list` gives.
    pub sessions: Vec<SessionInfo>,
    /// What it leaves out.
    pub faulty: Vec<FaultySession>,
    #[doc(hidden)]
    #[serde(skip)]
    pub _non_exhaustive: NonExhaustive,
}

/// A session that `session.list` leaves out, though it still has processes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FaultySession {
    /// Its name.
    pub thread_id: String,
    /// What is wrong with it. `session.kill` ends it either way.
    pub fault: Fault,
}

/// What is wrong with a session.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Fault {
    /// Its guardian has died, and some of its processes have not.
    Orphaned,
    /// Its guardian lives but does not answer.
    #[serde(other)]
    Stalled,
}

//! Versions and capabilities.

use std::collections::BTreeSet;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::{PROTOCOL_MAJOR, PROTOCOL_MINOR, frame};

/// The params of a hello, which servers ignore.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "IgnoredAny")]
pub struct HelloParams {
    protocol_major: u32,
}

impl Default for HelloParams {
    fn default() -> Self {
        Self { protocol_major: PROTOCOL_MAJOR }
    }
}

impl From<IgnoredAny> for HelloParams {
    fn from(_: IgnoredAny) -> Self {
        Self::default()
    }
}

/// A daemon's description of itself.
///
/// ```
/// use sandwire_session_proto::{Capability, Hello, Role};
///
/// let hello = Hello::new(Role::Control, &[Capability::Idempotency], "e0".into(), 1);
/// let agreed = hello.negotiate(&[Capability::Idempotency, Capability::Streams])?;
/// assert!(agreed.has(Capability::Idempotency));
/// let missing = agreed.require(Capability::Streams).unwrap_err();
/// assert_eq!(missing.to_string(), "the daemon lacks the capability sandwire.streams");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hello {
    /// Must equal the client's.
    pub protocol_major: u32,
    /// Never compared.
    pub protocol_minor: u32,
    /// Names, some of which may be newer than [`Capability`].
    pub capabilities: Vec<String>,
    /// The longest frame that it takes.
    pub max_frame_bytes: u64,
    /// New for each process.
    pub daemon_epoch: String,
    /// Its process id.
    pub daemon_pid: u32,
    /// From 1.6.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub process_role: Option<Role>,
    /// From 1.6.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub build: Option<Build>,
}

/// Which daemon a process is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// The one that clients connect to. It owns no terminal.
    Control,
    /// The one that holds a session.
    Guardian,
}

/// What a daemon was built from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Build {
    /// The crate's version.
    pub package_version: String,
    /// Two builds match when this is equal.
    pub display: String,
    /// The commit, or `package`.
    pub revision: String,
    /// Whether it had uncommitted changes.
    pub dirty: bool,
}

/// A promise in a [`Hello`], convertible to and from its name on the wire.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Capability {
    /// Action results carry `state`.
    TypedActionResult,
    /// `compact_output` works.
    CompactActionOutput,
    /// Tokens and `expected_*` are enforced.
    GenerationBoundActions,
    /// Cancellation keys work.
    CancellableActionReservations,
    /// `first_call` attaches to a live session.
    AttachOrCreate,
    /// `only_if_idle` is honoured.
    ConditionalSessionKill,
    /// The hello has `build`.
    BuildIdentity,
    /// The method `winx.shutdown`.
    ProcessShutdown,
    /// Idleness is judged by each guardian's own clock.
    GuardianActivityClock,
    /// A client may end this process and start its own.
    PlannedControlRestart,
    /// The actions `inspect` and `prompt`.
    AgentWorkflows,
    /// Upstream's deletion of temporary files.
    TemporaryRelease,
    /// Each consumer has its own place in the output.
    MultiConsumerCursors,
    /// Request keys are replayed.
    Idempotency,
    /// Each session has a process of its own.
    PerSessionGuardians,
    /// Sessions are limited in number.
    GuardianQuota,
    /// Idle sessions are pruned.
    GuardianIdleTtl,
    /// Sessions that never ran a command are pruned sooner.
    UnusedSessionTtl,
    /// At the quota, such a session makes room.
    QuotaReclaimsUnused,
    /// Session infos have times.
    SessionActivityTimestamps,
    /// The method of this name.
    #[strum(serialize = "session.negotiate")]
    SessionNegotiate,
    /// The method of this name.
    #[strum(serialize = "session.configure")]
    SessionConfigure,
    /// The method of this name.
    #[strum(serialize = "shell.run_action")]
    ShellRunAction,
    /// The method of this name.
    #[strum(serialize = "session.list")]
    SessionList,
    /// The method of this name.
    #[strum(serialize = "session.read_output")]
    SessionReadOutput,
    /// The method of this name.
    #[strum(serialize = "session.kill")]
    SessionKill,
    /// The method of this name.
    #[strum(serialize = "session.prune")]
    SessionPrune,
    /// sandwire's: the methods of [`stream`](crate::stream).
    #[strum(serialize = "sandwire.streams")]
    Streams,
    /// sandwire's: the methods of [`follow`](crate::follow).
    #[strum(serialize = "sandwire.pipes")]
    Pipes,
    /// sandwire's: the methods of [`jobs`](crate::jobs).
    #[strum(serialize = "sandwire.jobs")]
    Jobs,
}

/// Two ends cannot work together.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum NegotiationError {
    /// The daemon speaks this other major version.
    #[error("the daemon speaks protocol {0}, and this client speaks {PROTOCOL_MAJOR}")]
    Major(u32),
    /// The daemon does not promise this.
    #[error("the daemon lacks the capability {0}")]
    Missing(Capability),
}

impl Hello {
    /// A hello for this version of the protocol.
    pub fn new(
        role: Role,
        capabilities: &[Capability],
        daemon_epoch: String,
        daemon_pid: u32,
    ) -> Self {
        Self {
            protocol_major: PROTOCOL_MAJOR,
            protocol_minor: PROTOCOL_MINOR,
            capabilities: capabilities.iter().map(ToString::to_string).collect(),
            max_frame_bytes: frame::MAX_BYTES.into(),
            daemon_epoch,
            daemon_pid,
            process_role: Some(role),
            build: None,
        }
    }

    /// Refuses another major version, and agrees on those of `wanted` that the daemon has.
    pub fn negotiate(&self, wanted: &[Capability]) -> Result<Agreed, NegotiationError> {
        if self.protocol_major != PROTOCOL_MAJOR {
            return Err(NegotiationError::Major(self.protocol_major));
        }
        let offered = self.capabilities.iter().filter_map(|name| name.parse().ok());
        Ok(Agreed(offered.filter(|capability| wanted.contains(capability)).collect()))
    }
}

/// The capabilities that both ends have.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Agreed(BTreeSet<Capability>);

impl Agreed {
    /// Whether `capability` may be used.
    pub fn has(&self, capability: Capability) -> bool {
        self.0.contains(&capability)
    }

    /// Fails, naming `capability`, unless it may be used.
    pub fn require(&self, capability: Capability) -> Result<(), NegotiationError> {
        if self.has(capability) { Ok(()) } else { Err(NegotiationError::Missing(capability)) }
    }
}

#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod attempt;
mod error;
mod json;
mod message;
mod request;
mod rules;

pub use attempt::{Attempt, Completion};
pub use error::Error;
pub use message::{Message, MessageType, Outcome, Progress, Report};
pub use request::{
    Artifact, Cancellation, Checkpoint, Event, Execution, Formula, Operation, Request,
};
pub use sandwire_framing::Lines;

/// The longest message, its newline included.
pub const MAX_LINE_BYTES: usize = 1 << 20;

/// A caller keeps this many of a result's artifacts.
pub const MAX_ARTIFACTS: usize = 64;

/// The phase of sequence 0, where every attempt begins.
pub const PHASE_ATTACHED: &str = "agent-attached";

/// The phase that a caller saves after a result. An adapter never sends it.
pub const PHASE_COMPLETE: &str = "agent-complete";

//! The start-or-attach adapter protocol, contract version 1. Byte-compatible with temporalbeads.
//!
//! A caller that may die at any moment starts an *adapter* program for each operation, with a
//! [`Request`] on its stdin, and reads [`Message`]s from its stdout. The adapter sees to it that the
//! work starts once, and is found again. This crate knows no process or clock; [`Attempt`] holds
//! the rules by which a caller judges an `execute`.
//!
//! ```
//! use sandwire_adapter_proto::Message;
//!
//! let message = Message::parse(br#"{"type":"resolved","session_id":"s-1"}"#)?;
//! assert_eq!(message, Message::Resolved { session_id: "s-1".into() });
//! assert!(Message::parse(br#"{"type":"canceled","pid":7}"#).is_err());
//! # Ok::<(), sandwire_adapter_proto::Error>(())
//! ```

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

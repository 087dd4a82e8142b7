#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod decision;
mod dialect;
mod event;
mod frame;
mod inventory;
mod json;
mod tool;

pub use decision::{Decision, Verdict};
pub use event::{Event, Kind, Provider, Session, Subagent, Usage};
pub use frame::{Body, Fault, Frame, Undecodable};
pub use inventory::{Inventory, Server};
pub use tool::{Class, Language, Mcp, Tool};

/// The longest frame, its newline included.
pub const MAX_FRAME_BYTES: usize = 32 << 20;

/// The deepest nesting of a frame.
pub const MAX_DEPTH: usize = 10_000;

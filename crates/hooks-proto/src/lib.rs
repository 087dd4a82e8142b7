#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod body;
mod decision;
mod dialect;
mod event;
mod frame;
mod inventory;
mod json;
mod reply;
mod session;
mod tool;

pub use body::{Body, Fault};
pub use decision::{Decision, Verdict};
pub use event::{Event, Kind, Provider, Subagent, Usage};
pub use frame::{Frame, Undecodable};
pub use inventory::{Inventory, Server};
pub use session::Session;
pub use tool::{Class, Language, Mcp, Tool};

/// The longest frame, its newline included.
pub const MAX_FRAME_BYTES: usize = 32 << 20;

/// The deepest nesting of a frame.
pub const MAX_DEPTH: usize = 10_000;

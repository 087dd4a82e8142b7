//! The hook frames of OpenCode, OpenClaw and Claude Code, read as host-neutral events, and decisions
//! written in each host's dialect.
//!
//! ```
//! use sandwire_hooks_proto::{Body, Class, Decision, Provider};
//!
//! let line = br#"{"seq":7,"hook":"before_tool_call","event":{"toolName":"exec","params":{"command":"ls"}}}"#;
//! let frame = Provider::OpenClaw.decode(line)?;
//! let Body::Event(event) = frame.body else { panic!("a control frame") };
//! assert_eq!(event.tool.as_ref().unwrap().class, Class::Shell);
//!
//! let mut reply = Vec::new();
//! Decision::deny("no").write(frame.seq, &event, &mut reply);
//! assert_eq!(reply, b"{\"seq\":7,\"output\":{\"block\":true,\"blockReason\":\"no\"}}\n");
//! # Ok::<(), sandwire_hooks_proto::Undecodable>(())
//! ```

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
pub use tool::{Class, Mcp, Tool};

/// The longest frame, its newline included.
pub const MAX_FRAME_BYTES: usize = 32 << 20;

/// The deepest nesting of a frame.
pub const MAX_DEPTH: usize = 10_000;

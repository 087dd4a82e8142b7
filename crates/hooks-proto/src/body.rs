//! What a dialect makes of a frame, or why it cannot.

use crate::{Event, Inventory, MAX_DEPTH, MAX_FRAME_BYTES};

/// What a frame says.
#[derive(Debug, Clone)]
pub enum Body {
    /// Something happened.
    Event(Box<Event>),
    /// OpenCode's shim introduces its project.
    Initialize {
        /// The working directory of events that name none.
        directory: String,
        /// The project's root.
        project: String,
        /// Its MCP servers, if the shim could tell.
        inventory: Option<Inventory>,
    },
    /// OpenClaw's shim has blocked a call by itself.
    GateTimeout {
        /// The call's id.
        call: String,
        /// Why.
        reason: String,
    },
}

/// What is wrong with a frame.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    /// See [`MAX_FRAME_BYTES`].
    #[error("the frame is larger than {} MiB", MAX_FRAME_BYTES >> 20)]
    TooLarge,
    /// See [`MAX_DEPTH`].
    #[error("the frame is nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
    /// It is anything else, or more than one.
    #[error("the frame is not one JSON object")]
    Malformed,
    /// A member that a gate depends on is missing, or of another type.
    #[error("the frame's {0} is missing or of the wrong type")]
    Mistyped(&'static str),
}

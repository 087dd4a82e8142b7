#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

pub mod action;
mod envelope;
pub mod follow;
pub mod frame;
mod hello;
pub mod jobs;
mod method;
pub mod outcome;
mod session;
mod snapshot;
pub mod stream;
mod thread_id;

pub use envelope::{Code, Request, Response, RpcError};
pub use hello::{Agreed, Build, Capability, Hello, HelloParams, NegotiationError, Role};
pub use method::{Call, Method, call};
pub use session::*;
pub use snapshot::{Allowed, BashMode, CommandMode, EditMode, Mode, Snapshot};
pub use thread_id::ThreadId;

/// A peer with another major is refused.
pub const PROTOCOL_MAJOR: u32 = 1;

/// For information only: capabilities say what a peer can do.
pub const PROTOCOL_MINOR: u32 = 6;

/// The most bytes in a request key, a consumer id or a cancellation key.
pub const MAX_KEY_BYTES: usize = 256;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

//! One connection to an agent that carries any number of others, each with its own flow control.
//!
//! The multiplexer is HTTP/2. Only the client opens streams, so a hostile agent can make it hold no
//! more than a window for each stream that it has asked for.

mod client;
mod negotiation;
#[cfg(all(feature = "server", target_os = "linux"))]
pub(crate) mod server;
mod stream;

pub use self::client::Link;

/// The most that one stream has under way or waiting. It fills a link of 100 MB/s with a round trip
/// of 20 ms. It is also ssh's own window, so a flood delays other streams no more than it does there.
const STREAM_WINDOW_BYTES: u32 = 2 << 20;

/// The largest that HTTP/2 allows, so that stalled streams do not use it up.
const LINK_WINDOW_BYTES: u32 = (1 << 31) - 1;

/// Streams take turns by frames.
const FRAME_BYTES: u32 = 128 << 10;

/// What h2 may spend on small frames in the moment before their stream's task has taken them.
const SMALL_FRAME_BUDGET_BYTES: usize = 16 << 20;

#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod client;
mod escapes;
mod line_ends;
mod link;
mod plain_text;
#[cfg(all(feature = "server", target_os = "linux"))]
pub mod server;

pub use client::{
    Client, Command, Error, Follower, Keyboard, Output, Piece, Span, Stdin, Summarizing, Summary,
    SummaryLimits, Wait, Waited, connect_local,
};
pub use line_ends::LineEnds;
pub use plain_text::plain_text;
pub use sandwire_connect::{PartialOutput, state_dir};
pub use sandwire_session_proto as proto;
pub use sandwire_session_proto::follow::{Channel, Fault, FaultySession, Stdio, Survey};
pub use sandwire_session_proto::jobs::{JobList, ListedJob, Signal, Usage};
pub use sandwire_session_proto::stream::{End, Job, Size, Source, View};

/// 16 random hex digits: an epoch, an id or a key.
fn random_name() -> String {
    format!("{:016x}", random())
}

fn random() -> u64 {
    getrandom::u64().expect("the kernel has random bytes")
}

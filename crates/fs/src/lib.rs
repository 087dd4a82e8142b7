#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod client;
mod copy;
mod end;
mod error;
mod git;
mod path;
#[cfg(all(feature = "server", target_os = "linux"))]
mod server;
mod tree;
mod watcher;

pub use client::{
    Client, Edited, Excerpt, ExcerptOptions, FileMatches, Finding, Findings, Found, FoundFile,
    Grep, Line, Mismatch, Range, Search, Watch, WatchEvent, WatchOptions, WriteOptions, hash_of,
};
pub use copy::{Change, CopyOptions, Event, Report};
pub use error::{Error, Hazard};
pub use sandwire_fs_proto as proto;
pub use sandwire_fs_proto::{ContentHash, Edit};
#[cfg(all(feature = "server", target_os = "linux"))]
pub use server::Server;
pub use tokio_util::sync::CancellationToken;

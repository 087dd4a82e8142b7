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

pub use client::{Client, Watch, WatchEvent, WatchOptions};
pub use copy::{Change, CopyOptions, Event, Report};
pub use error::{Error, Hazard};
pub use sandwire_fs_proto as proto;
#[cfg(all(feature = "server", target_os = "linux"))]
pub use server::Server;
pub use tokio_util::sync::CancellationToken;

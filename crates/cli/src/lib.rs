#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod connect;
mod env_file;
mod environment;
mod input;
mod limits;
#[cfg(feature = "manual")]
mod manual;
mod output;
mod program;
pub mod terminal;

pub use connect::ConnectArgs;
pub use environment::EnvArgs;
pub use input::{duration, read_text};
pub use limits::{LimitArgs, describe_memory_kill};
pub use output::{print, print_json, print_table, to_json, warn};
pub use program::{code, parse, prepare_for_copies, raise_descriptor_limit, run, stop_signal};

#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod connect;
mod environment;
mod input;
#[cfg(feature = "manual")]
mod manual;
mod program;
pub mod terminal;

pub use connect::ConnectArgs;
pub use environment::EnvArgs;
pub use input::{duration, read_text};
pub use program::{
    code, parse, prepare_for_copies, print, print_json, print_table, run, stop_signal, warn,
};

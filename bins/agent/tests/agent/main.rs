//! The agent's binary, through real sockets, pipes and processes.

#![cfg(target_os = "linux")]

mod addresses;
mod bad_input;
mod child;
mod command_line;
mod disconnect;
mod extensions;
mod forward;
mod link;
mod output;
mod ports;
mod support;
mod terminal;
mod usage;

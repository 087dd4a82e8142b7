//! The guardian's binary, with real daemons, shells and terminals in a scratch home.

#![cfg(target_os = "linux")]

mod actions;
mod adapter;
mod attach;
mod commands;
mod environment;
mod faults;
mod hooks;
mod jobs;
mod library;
mod lifecycle;
mod listing;
mod older_daemons;
mod pipes;
mod process_limit;
mod prompt;
mod queue;
mod released_files;
mod retries;
mod scripts;
mod scrollback;
mod shell;
mod signals;
mod stdin;
mod support;
mod survival;
mod tails;
mod terminals;
mod waiting;
mod wire;

//! The remote helper's binary, on real files.

#![cfg(target_os = "linux")]

mod commands;
mod copies;
mod differences;
mod edits;
mod failures;
mod gitignore;
mod guards;
mod hostile;
mod install;
mod library;
mod ranges;
mod search;
mod server;
mod sources;
mod support;
mod watch;

//! The remote helper's binary, on real files.

#![cfg(target_os = "linux")]

mod commands;
mod copies;
mod failures;
mod hostile;
mod install;
mod server;
mod support;

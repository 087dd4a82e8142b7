//! The guardian's binary, with real daemons, shells and terminals in a scratch home.

#![cfg(target_os = "linux")]

mod actions;
mod adapter;
mod attach;
mod commands;
mod hooks;
mod jobs;
mod lifecycle;
mod retries;
mod support;
mod survival;

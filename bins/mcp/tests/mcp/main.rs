//! The real binary, driven over stdio as a host drives it.

#![cfg(target_os = "linux")]

mod commands;
mod files;
mod jobs;
mod policy;
mod protocol;
mod search;
mod support;
mod survival;

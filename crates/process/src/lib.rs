#![doc = include_str!("../README.md")]
#![cfg(target_os = "linux")]

mod blocking;
mod cgroup;
mod child;
mod command;
mod launch;
pub mod oom;
pub mod pty;
mod reaper;
mod removals;
pub mod sockets;
pub mod tree;
mod usage;
mod user;

pub use blocking::blocking;
pub use cgroup::{Cgroup, CgroupError, Limits};
pub use child::Child;
pub use command::{Command, DEFAULT_PATH, SpawnError};
pub use launch::{Leader, raise_descriptor_limit};
pub use reaper::{adopt_orphans, reap_orphans};
pub use removals::Removals;
pub use rustix::process::Signal;
pub use usage::Usage;
pub use user::User;

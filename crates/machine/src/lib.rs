#![doc = include_str!("../README.md")]
#![cfg(target_os = "linux")]

mod init;
mod kernel;
mod reseed;

pub use init::boot;
pub use kernel::Kernel;
pub use reseed::{Machine, ReseedError};

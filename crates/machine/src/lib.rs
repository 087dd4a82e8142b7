#![doc = include_str!("../README.md")]
#![cfg(target_os = "linux")]

mod init;
mod kernel;
mod reseed;
mod shutdown;

pub use init::{Init, boot};
pub use kernel::Kernel;
pub use reseed::{Machine, ReseedError};
pub use shutdown::power_off;

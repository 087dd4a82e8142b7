//! What sandwire's agent does to the machine itself: the duties of PID 1, and the repair of a
//! machine that was cloned from a snapshot.

#![cfg(target_os = "linux")]

mod init;
mod kernel;
mod reseed;

pub use init::boot;
pub use kernel::Kernel;
pub use reseed::{Machine, ReseedError};

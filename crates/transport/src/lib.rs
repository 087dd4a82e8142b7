#![doc = include_str!("../README.md")]

mod buffer;
pub mod carrier;
mod descriptor;
mod halves;
pub mod hvsock;
#[cfg(target_os = "linux")]
mod listener;
mod parcel;
mod printable;
mod relay;
mod silence;
pub mod stdio;
mod stream;
pub mod unix;
#[cfg(target_os = "linux")]
pub mod vsock;

pub use buffer::Buffer;
pub use descriptor::watch;
pub use halves::{Reader, Writer};
#[cfg(target_os = "linux")]
pub use listener::{Accepted, ListenAddress, ListenAddressError, ListenError, Listener};
pub use parcel::Parcel;
pub use printable::{Printable, os_reason};
pub use relay::relay;
pub use silence::{silent, unless_silent};
pub use stream::{Hangup, Origin, Stream};

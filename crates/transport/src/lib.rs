#![doc = include_str!("../README.md")]

mod blocking_file;
mod buffer;
mod deadline;
mod descriptor;
pub mod endpoint;
mod foreground;
mod group;
mod halves;
pub mod hvsock;
mod link_error;
#[cfg(target_os = "linux")]
mod listener;
mod parcel;
mod printable;
mod relay;
mod silence;
pub mod stdio;
mod stream;
pub mod subprocess;
pub mod thread;
pub mod unix;
#[cfg(target_os = "linux")]
pub mod vsock;

pub use buffer::Buffer;
#[doc(hidden)]
pub use deadline::until_deadline;
pub use descriptor::watch;
pub use endpoint::Endpoint;
#[doc(hidden)]
pub use group::KillGroupOnDrop;
pub use halves::{Reader, Writer};
pub use link_error::{LinkError, LinkErrorKind};
#[cfg(target_os = "linux")]
pub use listener::{Accepted, ListenAddress, ListenAddressError, ListenError, Listener};
pub use parcel::Parcel;
pub use printable::{Printable, os_reason};
pub use relay::relay;
pub use silence::{Patience, silent, unless_silent};
pub use stream::{Hangup, Origin, Stream};

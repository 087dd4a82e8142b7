#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod address;
mod backoff;
mod connector;
mod dial;
mod far_end;
mod forwarding;
pub mod holder;
mod install;
mod retry;
mod share;
mod shared_link;
mod ssh;
mod tunnel;

pub use address::{Address, AddressError};
pub use backoff::Backoff;
pub use connector::Connector;
#[doc(hidden)]
pub use far_end::BINARIES;
pub use far_end::{FarEnd, Local};
pub use forwarding::Forwarding;
pub use install::{InstallError, Installed};
pub use retry::Retry;
pub use sandwire_exec::PartialOutput;
pub use sandwire_transport::{Endpoint, LinkError, LinkErrorKind};
pub use share::share;

/// Where this user's daemons keep their sockets and files. Unlike the runtime directory, it outlasts
/// a logout.
pub fn state_dir() -> std::io::Result<std::path::PathBuf> {
    let xdg = std::env::var_os("XDG_STATE_HOME").map(std::path::PathBuf::from);
    let base = xdg.filter(|path| path.is_absolute());
    let base = base.or_else(|| Some(std::env::home_dir()?.join(".local/state")));
    let unset = || std::io::Error::other("neither XDG_STATE_HOME nor HOME is set");
    Ok(base.ok_or_else(unset)?.join("sandwire"))
}

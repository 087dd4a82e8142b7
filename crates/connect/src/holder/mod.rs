//! A process that holds the link to an `ssh:` address for all of a user's command lines.
//!
//! The first client starts it and waits until it has logged in. It serves one link, and ends when
//! that is lost or has been idle. Its files are in `links/` of the [state directory](crate::state_dir):
//!
//! ```text
//! PLACE-VARIANT.sock    each connection gets one byte, and is then a connection to the agent
//! PLACE-VARIANT.lock    held during a login; it says why the last one has failed
//! PLACE-VARIANT.plain   the far end has lately been found to have no links
//! ```

mod client;
mod name;
mod serve;

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

pub(crate) use self::client::{Client, Opened};
pub use self::serve::serve;
use crate::Address;

/// What a holder prints once its login is over, unless that is an error's message.
const READY: &str = "ready";
const NO_LINK: &str = "no link";

/// How to start a holder. A library never runs its host program again by itself, so a program that
/// wants one says how.
#[derive(Debug, Clone)]
pub struct Holder {
    /// A program and its first arguments. It must pass those that follow to [`serve`].
    pub command: Vec<OsString>,
    /// It ends when it has had no connection for this long.
    pub idle: Duration,
}

/// What a holder is to log in to.
#[derive(Debug)]
pub(crate) struct Request {
    pub(crate) destination: String,
    pub(crate) far_bin: String,
    pub(crate) silence: Option<Duration>,
    pub(crate) connect_timeout: Option<Duration>,
}

/// All that a holder is told.
#[derive(Debug)]
struct Assignment {
    request: Request,
    socket: PathBuf,
    idle: Duration,
}

impl Request {
    fn arguments(&self, socket: PathBuf, idle: Duration) -> [OsString; 6] {
        let millis =
            |time: Option<Duration>| time.map_or(String::new(), |it| it.as_millis().to_string());
        [
            socket.into(),
            (&self.destination).into(),
            (&self.far_bin).into(),
            millis(self.silence).into(),
            millis(self.connect_timeout).into(),
            millis(Some(idle)).into(),
        ]
    }
}

impl Assignment {
    fn parse(arguments: &[OsString]) -> Option<Self> {
        let [socket, destination, far_bin, silence, connect_timeout, idle] = arguments else {
            return None;
        };
        let time = |millis: &OsString| Some(Duration::from_millis(millis.to_str()?.parse().ok()?));
        let request = Request {
            destination: destination.to_str()?.into(),
            far_bin: far_bin.to_str()?.into(),
            silence: time(silence),
            connect_timeout: time(connect_timeout),
        };
        Some(Self { request, socket: socket.into(), idle: time(idle).unwrap_or(Duration::MAX) })
    }
}

fn directory() -> io::Result<PathBuf> {
    Ok(crate::state_dir()?.join("links"))
}

/// Has the next client of `address` log in anew, as it must after an upgrade of the far end. What
/// runs over the present link goes on.
pub fn retire(address: &Address) -> io::Result<()> {
    let Address::Ssh(destination) = address else { return Ok(()) };
    let Some(place) = name::Place::of(destination) else { return Ok(()) };
    let entries = match std::fs::read_dir(directory()?) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        entries => entries?,
    };
    for entry in entries {
        let entry = entry?;
        let name = entry.file_name();
        if name.to_str().is_some_and(|name| place.has_file(name) && !name.ends_with(".lock")) {
            _ = std::fs::remove_file(entry.path());
        }
    }
    Ok(())
}

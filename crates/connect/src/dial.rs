//! One attempt at one connection, which nothing else shares.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use sandwire_transport::subprocess::{self, Handle};
use sandwire_transport::{LinkError, Stream, hvsock, os_reason, unix};

use crate::{Address, ssh};

/// One hybrid-vsock handshake gets this long, within what is left of the whole wait.
const HANDSHAKE_WAIT: std::ops::Range<Duration> = Duration::from_secs(1)..Duration::from_secs(5);

pub(crate) type Dial = dyn Fn(Vec<String>) -> BoxFuture<'static, io::Result<Stream>> + Send + Sync;

#[derive(Clone)]
pub(crate) struct Dialer(pub(crate) Arc<Dial>);

impl std::fmt::Debug for Dialer {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("Dialer")
    }
}

pub(crate) struct Dialed {
    pub(crate) stream: Stream,
    pub(crate) subprocess: Option<Handle>,
}

/// Connects to what listens at `address`, or starts `argv` there. `remaining` is how long the caller
/// will go on trying.
pub(crate) async fn dial(
    address: &Address,
    dialer: Option<&Dialer>,
    argv: &[&str],
    remaining: Duration,
) -> Result<Dialed, LinkError> {
    let stream = match address {
        Address::Local => return start(address, command(&[], argv)),
        Address::Ssh(destination) => return start(address, ssh::running(destination, argv)),
        Address::Command(prefix) => return start(address, command(prefix, argv)),
        Address::Dialed(_) => match dialer {
            Some(Dialer(dial)) => dial(argv.iter().map(|&word| word.into()).collect()).await,
            None => Err(io::Error::other("it has no dialer")),
        },
        #[cfg(target_os = "linux")]
        Address::Vsock { cid, port } => sandwire_transport::vsock::connect(*cid, *port).await,
        #[cfg(not(target_os = "linux"))]
        Address::Vsock { .. } => Err(io::Error::other("AF_VSOCK needs Linux")),
        Address::Hvsock { path, port } => {
            let patience = remaining.clamp(HANDSHAKE_WAIT.start, HANDSHAKE_WAIT.end);
            let connected = hvsock::connect(path, *port, patience).await;
            let stream = connected.map_err(|error| hvsock_failure(address, &error))?;
            return Ok(Dialed { stream, subprocess: None });
        }
        Address::AgentUnix(path) | Address::Unix(path) => unix::connect(path).await,
    };
    let stream = stream.map_err(|error| failure(address, os_reason(&error), is_booting(&error)))?;
    Ok(Dialed { stream, subprocess: None })
}

fn command(prefix: &[String], argv: &[&str]) -> Command {
    let mut words = prefix.iter().map(String::as_str).chain(argv.iter().copied());
    let mut command = Command::new(words.next().unwrap_or_default());
    command.args(words);
    command
}

fn start(address: &Address, command: Command) -> Result<Dialed, LinkError> {
    let program = command.get_program().to_owned();
    let (stream, subprocess) = subprocess::spawn(command).map_err(|error| {
        let cause = format!("cannot run `{}`: {}", program.display(), os_reason(&error));
        LinkError::unreachable(address, cause)
    })?;
    // The user's own settings hold for this one, and may have made it a ControlMaster.
    if matches!(address, Address::Command(_)) && Path::new(&program).ends_with("ssh") {
        subprocess.spare();
    }
    Ok(Dialed { stream, subprocess: Some(subprocess) })
}

fn failure(address: &Address, cause: impl std::fmt::Display, may_pass: bool) -> LinkError {
    let error = LinkError::unreachable(address, cause);
    if may_pass { error.transient() } else { error }
}

fn hvsock_failure(address: &Address, error: &hvsock::Error) -> LinkError {
    let may_pass = match error {
        hvsock::Error::Socket(error) => is_booting(error),
        hvsock::Error::Closed | hvsock::Error::Silent => true,
        hvsock::Error::Unexpected(_) => false,
    };
    failure(address, error, may_pass)
}

/// Whether a machine that is still booting looks like this.
fn is_booting(error: &io::Error) -> bool {
    use ErrorKind::{ConnectionRefused, ConnectionReset, HostUnreachable, NotFound, TimedOut};
    matches!(
        error.kind(),
        NotFound | ConnectionRefused | ConnectionReset | TimedOut | HostUnreachable
    ) || error.raw_os_error() == Some(rustix::io::Errno::NODEV.raw_os_error())
}

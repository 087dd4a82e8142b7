//! Hybrid vsock: a guest's port behind the Unix socket of Firecracker or Cloud Hypervisor.

use std::io;
use std::path::Path;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::{Origin, Printable, Stream, os_reason, unix};

/// Neither line of the handshake is longer.
const MAX_LINE_BYTES: usize = 32;

/// Why a guest's port was not reached.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The VMM's socket is missing or dead.
    #[error("{}", describe(.0))]
    Socket(io::Error),
    /// The VMM closed the connection: nothing listens on that port yet.
    #[error("closed before OK: nothing listens on that port in the guest")]
    Closed,
    /// The VMM took the connection, and the guest stayed silent.
    #[error("no answer to CONNECT: the guest may be paused, or restored without its vsock")]
    Silent,
    /// The socket belongs to something else.
    #[error("expected OK, got \"{}\": is this a VMM's vsock socket?", Printable(.0))]
    Unexpected(String),
}

fn describe(error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::NotFound => "no such socket".into(),
        _ => os_reason(error),
    }
}

/// Connects to the guest's `port`, once, and waits up to `patience` for the answer.
pub async fn connect(path: &Path, port: u32, patience: Duration) -> Result<Stream, Error> {
    let socket = unix::connect_socket(path).await.map_err(Error::Socket)?;
    let mut stream = Stream::socket(socket, Origin::Vsock).map_err(Error::Socket)?;
    let answer = tokio::time::timeout(patience, handshake(&mut stream, port)).await;
    let answer = answer.map_err(|_| Error::Silent)?.map_err(|_| Error::Closed)?;
    // The number is the host's port for some VMMs and the guest's for others.
    let number = answer.strip_prefix("OK ").and_then(|rest| rest.strip_suffix('\n'));
    match number.map(|number| number.trim_end().parse::<u32>()) {
        Some(Ok(_)) => Ok(stream),
        _ => Err(Error::Unexpected(answer.trim_end_matches('\n').into())),
    }
}

async fn handshake(stream: &mut Stream, port: u32) -> io::Result<String> {
    // In one write, and nothing more until the answer: VMMs drop what comes along.
    stream.write_all(format!("CONNECT {port}\n").as_bytes()).await?;
    let mut answer = Vec::new();
    // A byte at a time, because the guest's bytes may follow in the same segment.
    while answer.len() < MAX_LINE_BYTES && !answer.ends_with(b"\n") {
        answer.push(stream.read_u8().await?);
    }
    Ok(String::from_utf8_lossy(&answer).into_owned())
}

//! What listens in the sandbox.

use std::time::Duration;

use sandwire_exec_proto::Frame;
use sandwire_exec_proto::extension::{Capability, ListeningSocket, Options, Ports};
use sandwire_transport::{LinkError, Stream, Writer};

use super::command::Collector;
use super::session::{Session, Stdio, wanted_options};
use super::{Error, ExitStatus};

/// Room for some 40,000 sockets.
const MAX_ANSWER_BYTES: usize = 4 << 20;

/// The sockets that listen in the sandbox of the agent on `stream`: TCP, then UDP, then Unix.
pub async fn ports(stream: Stream) -> Result<Vec<ListeningSocket>, Error> {
    Ok(ask(stream, None, None).await?.unwrap_or_default())
}

/// Waits until something listens on the TCP `port`, and returns those sockets, or `None` after
/// `timeout`. The agent does the waiting, and makes no connection to the port.
pub async fn wait_for_port(
    stream: Stream,
    port: u16,
    timeout: Option<Duration>,
) -> Result<Option<Vec<ListeningSocket>>, Error> {
    ask(stream, Some(port), timeout).await
}

async fn ask(
    stream: Stream,
    wait: Option<u16>,
    timeout: Option<Duration>,
) -> Result<Option<Vec<ListeningSocket>>, Error> {
    let options =
        Options { timeout_ms: timeout.map(crate::wire::millis), ..wanted_options(&stream) };
    let request = Frame::Ports(Box::new(Ports { wait, options, ..Ports::default() }));
    let answer = Collector::new(MAX_ANSWER_BYTES);
    let stdio = Stdio { stdout: Writer::new(answer.clone()), ..Stdio::discarding() };
    let session = Session::open(stream, vec![Capability::Ports], &request)?;
    if session.run(stdio, None, |_, _| {}).await?.status == ExitStatus::TimedOut {
        return Ok(None);
    }
    let answer = answer.take();
    let sockets = answer.split_inclusive(|byte| *byte == b'\n').map(ListeningSocket::from_line);
    let mut sockets: Vec<_> = sockets.collect::<Result<_, _>>().map_err(LinkError::protocol)?;
    sockets.sort_by(|a, b| (a.protocol, a.port, &a.address).cmp(&(b.protocol, b.port, &b.address)));
    Ok(Some(sockets))
}

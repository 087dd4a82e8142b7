//! What listens in the sandbox. The answer is a line of JSON for each socket, as a command's stdout.

use std::io;
use std::time::Duration;

use sandwire_exec_proto::Frame;
use sandwire_exec_proto::extension::{Ending, ListeningSocket, Ports, Protocol};
use sandwire_process::blocking;
use sandwire_process::sockets::{self, Address, Socket};
use sandwire_transport::{Reader, Writer};
use tokio::io::AsyncWriteExt;
use tokio::time::Instant;

use super::forward::join;
use super::refusal::Refusal;
use super::{Client, Verdict};

/// How often the count of sockets is looked at. The kernel has no event for a new listener, and a
/// trial connection would use up a server that takes only one.
const LOOK: Duration = Duration::from_millis(4);

/// How often they are listed even though the count is the same: one may have replaced another.
const RECHECK: Duration = Duration::from_millis(250);

pub(super) async fn list(request: Ports, client: &mut Client) -> Verdict {
    client.agree(&request.options);
    let timeout = request.options.timeout_ms.map_or(Duration::MAX, Duration::from_millis);
    let (answer, mut writer) = tokio::io::duplex(64 << 10);
    let mut outcome = Ok(Frame::exit(0));
    let search = async {
        match find(request.wait, timeout).await {
            Ok(Some(found)) => _ = writer.write_all(&blocking(|| describe(found)).await).await,
            Ok(None) => {
                let ending = Ending { timed_out: true, ..Ending::default() };
                outcome = Ok(Frame::Exit { code: -1, ending });
            }
            Err(cause) => outcome = Err(Refusal::Ports(cause)),
        }
        drop(writer);
        std::future::pending().await
    };
    let verdict = tokio::select! {
        verdict = join(Reader::new(answer), Writer::new(tokio::io::sink()), client) => verdict,
        never = search => never,
    };
    Some(verdict?.and(outcome))
}

/// `None` if nothing listens on the `wanted` port in time.
async fn find(wanted: Option<u16>, timeout: Duration) -> io::Result<Option<Vec<Socket>>> {
    let Some(port) = wanted else { return blocking(sockets::all).await.map(Some) };
    let began = Instant::now();
    loop {
        let count = sockets::tcp_count();
        let listed = Instant::now();
        let mut found = blocking(sockets::tcp).await?;
        found.retain(
            |socket| matches!(socket.address, Address::Tcp(address) if address.port() == port),
        );
        if !found.is_empty() {
            return Ok(Some(found));
        }
        if began.elapsed() >= timeout {
            return Ok(None);
        }
        // Where connections come and go all the time, this keeps the listing to a third of a core.
        tokio::time::sleep(2 * listed.elapsed()).await;
        while sockets::tcp_count() == count
            && listed.elapsed() < RECHECK
            && began.elapsed() < timeout
        {
            tokio::time::sleep(LOOK).await;
        }
    }
}

fn describe(found: Vec<Socket>) -> Vec<u8> {
    let owners = sockets::owners();
    let mut lines = Vec::new();
    for Socket { address, inode } in found {
        let (protocol, address, port) = match address {
            Address::Tcp(at) => (Protocol::Tcp, at.ip().to_string(), Some(at.port())),
            Address::Udp(at) => (Protocol::Udp, at.ip().to_string(), Some(at.port())),
            Address::Unix(path) => (Protocol::Unix, path, None),
        };
        let pid = owners.get(&inode).copied();
        let program = pid.map(sockets::program);
        let socket =
            ListeningSocket { protocol, address, port, pid, program, ..Default::default() };
        lines.extend(socket.to_line());
    }
    lines
}

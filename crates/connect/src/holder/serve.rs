//! The holder's own process.

use std::ffi::OsString;
use std::io::{self, Write};
use std::time::Duration;

use sandwire_exec::Link;
use sandwire_transport::unix::Bound;
use sandwire_transport::{Stream, stdio};
use tokio::io::AsyncWriteExt;
use tokio::task::JoinSet;

use super::{Assignment, NO_LINK, READY};
use crate::connector::is_no_agent;
use crate::share::join;
use crate::shared_link::log_in;
use crate::{Address, Connector};

/// Logs in, and holds the link until it is lost or idle. This is all that the process may do: it
/// gives up its stdio and its directory.
pub async fn serve(arguments: &[OsString]) -> io::Result<()> {
    let Assignment { request, socket, idle } =
        Assignment::parse(arguments).ok_or(io::ErrorKind::InvalidInput)?;
    let address = Address::Ssh(request.destination);
    let place = format!("cannot reach {address}: ");
    let mut connector = Connector::new(address).far_bin(request.far_bin).silence(request.silence);
    if let Some(timeout) = request.connect_timeout {
        connector = connector.timeout(timeout);
    }
    let link = match log_in(&connector).await {
        Ok(Some(link)) => link,
        Ok(None) => return report(NO_LINK),
        Err(error) if is_no_agent(&error) => return report(NO_LINK),
        // The client names the place again.
        Err(error) => return report(error.cause().trim_start_matches(&place)),
    };
    let socket = Bound::new(&socket)?;
    // Its first client may have left meanwhile.
    _ = report(READY);
    stdio::detach()?;
    std::env::set_current_dir("/")?;
    hold(link, socket, idle).await;
    Ok(())
}

fn report(line: &str) -> io::Result<()> {
    writeln!(io::stdout(), "{line}")
}

async fn hold(link: Link, socket: Bound, idle: Duration) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            client = socket.next() => { connections.spawn(serve_client(link.clone(), client)); }
            Some(_) = connections.join_next() => {}
            () = tokio::time::sleep(idle), if connections.is_empty() => break,
            _ = link.ended() => break,
        }
    }
    // A client that is just connecting gets no confirmation, and starts another holder.
    drop(socket);
    // Output that has arrived before the end is still passed on.
    while connections.join_next().await.is_some() {}
}

async fn serve_client(link: Link, mut client: Stream) -> io::Result<()> {
    let agent = link.open().await.map_err(io::Error::other)?;
    client.write_u8(0).await?;
    join(client, agent).await
}

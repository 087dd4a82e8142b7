//! Offering a connector's agent to other processes, on a Unix socket.

use std::io;

use sandwire_exec_proto::{Encoder, Frame};
use sandwire_transport::unix::Bound;
use sandwire_transport::{Stream, relay};
use tokio::io::AsyncWriteExt;
use tokio::task::JoinSet;

use crate::Connector;

/// Joins each connection of `socket` to the agent that `connector` reaches, for ever. Clients name
/// the socket as `agent:unix:PATH`. Dropping the future closes all their connections.
pub async fn share(connector: Connector, socket: Bound) -> ! {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            client = socket.next() => { connections.spawn(serve(connector.clone(), client)); }
            Some(_) = connections.join_next() => {}
        }
    }
}

async fn serve(connector: Connector, mut client: Stream) -> io::Result<()> {
    match connector.agent().await {
        Ok(agent) => join(client, agent).await,
        Err(error) => {
            tracing::warn!("{error}");
            // The client knows these words for a refusal, after which nothing has run.
            let refusal = Frame::error(format!("accept: {error}"));
            let mut line = bytes::BytesMut::new();
            Encoder::new().encode(&refusal, &mut line).map_err(io::Error::other)?;
            client.write_all(&line).await
        }
    }
}

/// Passes bytes both ways, until the agent has said all or the client has gone.
pub(crate) async fn join(client: Stream, agent: Stream) -> io::Result<()> {
    let (from_client, to_client, hangup) = client.split();
    let (from_agent, to_agent, _) = agent.split();
    let requests = async {
        // What the agent has said before it stopped reading must still arrive.
        _ = relay(from_client, to_agent).await;
        std::future::pending().await
    };
    tokio::select! {
        relayed = relay(from_agent, to_client) => relayed,
        never = requests => never,
        () = hangup.wait() => Ok(()),
    }
}

use std::net::Ipv4Addr;

use anyhow::Context;
use futures::future::try_join_all;
use sandwire_connect::Connector;
use sandwire_exec::{Capability, Error};
use sandwire_transport::Stream;
use tokio::net::{TcpListener, TcpStream};

use crate::NAME;
use crate::target::Target;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Ports on the two loopbacks; local port 0 picks a free one
    #[arg(required = true, value_name = "LOCAL_PORT:GUEST_PORT", value_parser = ports)]
    ports: Vec<(u16, u16)>,

    #[command(flatten)]
    target: Target,
}

fn ports(text: &str) -> Result<(u16, u16), &'static str> {
    let (local, guest) = text.split_once(':').unwrap_or((text, text));
    local
        .parse()
        .ok()
        .zip(guest.parse().ok().filter(|&port| port != 0))
        .ok_or("expected LOCAL_PORT:GUEST_PORT")
}

impl Args {
    pub(crate) async fn run(self) -> anyhow::Result<u8> {
        let connector = self.target.connector()?;
        let hello = sandwire_exec::info(connector.agent().await?).await?;
        if !hello.is_some_and(|hello| hello.capabilities.has(Capability::Forward)) {
            return Err(Error::Unsupported(Capability::Forward).into());
        }
        let (stop, mut listeners) = (sandwire_cli::stop_signal()?, Vec::new());
        for &(local, guest) in &self.ports {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, local))
                .await
                .with_context(|| format!("cannot listen on port {local}"))?;
            sandwire_cli::print(listener.local_addr()?)?;
            listeners.push(self.serve(listener, guest, &connector));
        }
        tokio::select! {
            failed = try_join_all(listeners) => failed.map(|_| 0),
            () = stop => Ok(0),
        }
    }

    async fn serve(
        &self,
        listener: TcpListener,
        port: u16,
        connector: &Connector,
    ) -> anyhow::Result<()> {
        loop {
            // Descriptors may have run out for now.
            let Ok((socket, _)) = listener.accept().await else {
                tokio::time::sleep(std::time::Duration::from_millis(100)).await;
                continue;
            };
            let joined = join(socket, port, connector.clone());
            tokio::spawn(async {
                joined.await.inspect_err(|error| sandwire_cli::warn(NAME, error))
            });
        }
    }
}

async fn join(socket: TcpStream, port: u16, connector: Connector) -> anyhow::Result<()> {
    // A connection that fails is reset, so that half an answer cannot pass for a whole one.
    socket.set_zero_linger()?;
    let held = std::os::fd::AsFd::as_fd(&socket).try_clone_to_owned()?;
    let (input, output, _) = Stream::tcp(socket)?.split();
    match sandwire_exec::forward(connector.agent().await?, port, input, output).await {
        Ok(()) => Ok(rustix::net::sockopt::set_socket_linger(held, None)?),
        // The program on this side has left.
        Err(Error::Local { .. }) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

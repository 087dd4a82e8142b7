use std::time::Duration;

use sandwire_cli::ConnectArgs;
use sandwire_connect::{Address, Connector};
use sandwire_exec::Hello;

/// Which agent a client command talks to.
#[derive(clap::Args)]
pub(crate) struct Target {
    #[command(flatten)]
    connect: ConnectArgs,

    /// Short for --connect vsock:CID:PORT
    #[arg(long)]
    cid: Option<u32>,

    /// The port that goes with --cid
    #[arg(long, requires = "cid", default_value_t = sandwire_exec::DEFAULT_PORT)]
    port: u32,

    /// How long the link may be silent before both ends take it for lost; 0 for ever
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = sandwire_cli::duration)]
    pub(crate) silence: Duration,
}

impl Target {
    pub(crate) fn connector(&self) -> anyhow::Result<Connector> {
        let mut connect = self.connect.clone();
        if let Some(cid) = self.cid {
            connect.connect = Some(Address::Vsock { cid, port: self.port });
        }
        connect.connector()
    }

    pub(crate) async fn info(&self, connector: &Connector) -> anyhow::Result<Option<Hello>> {
        let patience = if self.silence.is_zero() {
            Duration::MAX
        } else {
            self.silence + connector.login_wait()
        };
        Ok(sandwire_exec::info(connector.agent().await?, patience).await?)
    }
}

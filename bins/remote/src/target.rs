use std::time::Duration;

use sandwire_cli::ConnectArgs;
use sandwire_fs::Client;

/// Which server a client command talks to.
#[derive(clap::Args)]
pub(crate) struct Target {
    #[command(flatten)]
    pub(crate) connect: ConnectArgs,
}

impl Target {
    pub(crate) async fn client(&self) -> anyhow::Result<Client> {
        Ok(Client::connect(&self.connect.clone().connector()?).await?)
    }
}

/// The same, for a command that goes on after a lost link.
#[derive(clap::Args)]
pub(crate) struct LastingTarget {
    #[command(flatten)]
    connect: ConnectArgs,

    /// For how long to go on trying after each loss of the link
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = sandwire_cli::duration)]
    reconnect: Duration,
}

impl LastingTarget {
    pub(crate) async fn client(&self) -> anyhow::Result<Client> {
        Ok(Client::connect(&self.connect.clone().connector()?.reconnect(self.reconnect)).await?)
    }
}

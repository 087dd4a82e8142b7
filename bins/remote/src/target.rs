use std::time::Duration;

use sandwire_cli::ConnectArgs;
use sandwire_fs::Client;

/// Which server a client command talks to.
#[derive(clap::Args)]
pub(crate) struct Target {
    #[command(flatten)]
    pub(crate) connect: ConnectArgs,

    /// How long the link may be silent before it counts as lost
    #[arg(long, value_name = "DURATION", default_value = "15s", value_parser = sandwire_cli::duration)]
    silence: Duration,
}

impl Target {
    pub(crate) async fn client(&self) -> anyhow::Result<Client> {
        Ok(Client::connect_with(&self.connect.clone().connector()?, self.silence).await?)
    }
}

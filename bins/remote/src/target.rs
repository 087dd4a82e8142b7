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

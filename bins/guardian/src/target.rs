use std::time::Duration;

use sandwire_cli::{ConnectArgs, duration};
use sandwire_connect::Address;
use sandwire_session::Client;

/// Which daemon a client command talks to.
#[derive(clap::Args)]
pub(crate) struct Target {
    #[command(flatten)]
    connect: ConnectArgs,

    /// For how long to go on trying after each loss of the link
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = duration)]
    reconnect: Duration,
}

impl Target {
    pub(crate) fn client(&self) -> anyhow::Result<Client> {
        let connector = self.connect.clone().connector()?;
        Ok(Client::new(connector.reconnect(self.reconnect)))
    }

    /// This process's directory, if the daemon sees the same files. One that is gone or is not
    /// UTF-8 gets a name that does not exist, so that nothing runs in another.
    pub(crate) fn shared_directory(&self) -> Option<String> {
        let here = std::env::current_dir().unwrap_or("/(a deleted directory)".into());
        (self.connect.connect == Some(Address::Local)).then(|| here.to_string_lossy().into())
    }
}

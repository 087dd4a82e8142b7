use std::time::Duration;

use sandwire_cli::{ConnectArgs, duration};
use sandwire_connect::Address;
use sandwire_session::Client;

/// Which daemon a client command talks to. The default is the user's own.
#[derive(clap::Args)]
pub(crate) struct Target {
    #[command(flatten)]
    connect: ConnectArgs,

    /// For how long to go on trying after each loss of the link
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = duration)]
    reconnect: Duration,

    /// How long the link may be silent before it counts as lost
    #[arg(long, value_name = "DURATION", default_value = "15s", value_parser = duration)]
    silence: Duration,
}

impl Target {
    pub(crate) fn client(&self) -> anyhow::Result<Client> {
        let mut connect = self.connect.clone();
        connect.connect.get_or_insert(Address::Local);
        Ok(Client::new(connect.connector()?).reconnect(self.reconnect).silence(self.silence))
    }

    /// This process's directory, if the daemon sees the same files.
    pub(crate) fn shared_directory(&self) -> Option<String> {
        let is_here = matches!(self.connect.connect, None | Some(Address::Local));
        std::env::current_dir().ok().filter(|_| is_here)?.into_os_string().into_string().ok()
    }
}

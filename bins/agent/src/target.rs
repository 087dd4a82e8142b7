use sandwire_cli::ConnectArgs;
use sandwire_connect::{Address, Connector};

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
}

impl Target {
    pub(crate) fn connect_args(&self) -> ConnectArgs {
        let mut connect = self.connect.clone();
        if let Some(cid) = self.cid {
            connect.connect = Some(Address::Vsock { cid, port: self.port });
        }
        connect
    }

    pub(crate) fn connector(&self) -> anyhow::Result<Connector> {
        self.connect_args().connector()
    }
}

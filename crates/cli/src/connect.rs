use std::time::Duration;

use anyhow::Context;
use sandwire_connect::holder::Holder;
use sandwire_connect::{Address, Connector};

use crate::program::HOLD_LINK;

/// The flags that say where a client works.
#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct ConnectArgs {
    #[allow(missing_docs, reason = "rustdoc would take the brackets for a link")]
    #[arg(
        long,
        env = "SANDWIRE_CONNECT",
        value_name = "ADDR",
        help = "Where: local, ssh:[USER@]HOST[:PORT], cmd:PREFIX, vsock:CID:PORT, hvsock:PATH:PORT, \
                agent:unix:PATH or unix:PATH"
    )]
    pub connect: Option<Address>,

    /// As whom the agent runs it: USER[:GROUP], by name or number
    #[allow(rustdoc::broken_intra_doc_links)]
    #[arg(long, env = "SANDWIRE_USER")]
    user: Option<String>,

    /// The far-end binary, if it is not on PATH there
    #[arg(long, value_name = "PATH")]
    far_bin: Option<String>,

    /// How long to wait for a machine that is still booting [default: 10s on vsock and hvsock]
    #[arg(long, value_name = "DURATION", value_parser = crate::duration)]
    connect_timeout: Option<Duration>,

    /// How long the link may be silent before it counts as lost; 0 for ever
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = crate::duration)]
    silence: Duration,

    /// For how long an unused link over ssh is kept for later commands; 0 to share none
    #[arg(long, env = "SANDWIRE_LINK_IDLE", value_name = "DURATION", default_value = "60s", value_parser = crate::duration)]
    link_idle: Duration,
}

impl ConnectArgs {
    /// The same, for a process that lasts and so holds its link itself.
    pub fn without_holder(self) -> Self {
        Self { link_idle: Duration::ZERO, ..self }
    }

    /// The same, for a binary that is no server itself. For `local`, the far ends are the binaries
    /// beside this one, or else those on `PATH`.
    pub fn with_local_servers_beside(self) -> Self {
        const GUARDIAN: &str = "sandwire-guardian";
        if self.far_bin.is_some() || self.connect != Some(Address::Local) {
            return self;
        }
        let beside = std::env::current_exe().ok().map(|own| own.with_file_name(GUARDIAN));
        let beside = beside.filter(|path| path.exists());
        let path = beside.as_ref().and_then(|path| path.to_str()).unwrap_or(GUARDIAN);
        Self { far_bin: Some(path.into()), ..self }
    }

    /// The connector that the flags describe. For `local`, the far end is this binary.
    pub fn connector(self) -> anyhow::Result<Connector> {
        let address = self.connect.context(
            "no address: pass --connect ADDR or set SANDWIRE_CONNECT (`local` is this machine)",
        )?;
        let far_bin = match (self.far_bin, &address) {
            (None, Address::Local) => {
                let own = std::env::current_exe().context("cannot find this binary")?;
                Some(own.to_str().context("this binary's path is not UTF-8")?.to_owned())
            }
            (far_bin, _) => far_bin,
        };
        let has_holder = matches!(address, Address::Ssh(_)) && !self.link_idle.is_zero();
        let mut connector = Connector::new(address).silence(self.silence);
        if let Some(own) = has_holder.then(std::env::current_exe).and_then(Result::ok) {
            let command = vec![own.into(), HOLD_LINK.into()];
            connector = connector.holder(Holder { command, idle: self.link_idle });
        }
        if let Some(path) = far_bin {
            connector = connector.far_bin(path);
        }
        if let Some(timeout) = self.connect_timeout {
            connector = connector.timeout(timeout);
        }
        if let Some(user) = self.user {
            connector = connector.user(user);
        }
        Ok(connector)
    }
}

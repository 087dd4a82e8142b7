#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod error;

pub use bytes::Bytes;
pub use error::{Error, kind_in};
pub use sandwire_connect as connect;
pub use sandwire_connect::{
    Address, AddressError, Connector, Endpoint, Forwarding, InstallError, Installed, LinkError,
    LinkErrorKind, PartialOutput,
};
pub use sandwire_exec as exec;
pub use sandwire_fs as fs;
#[cfg(feature = "hooks")]
pub use sandwire_hooks as hooks;
pub use sandwire_session as session;
pub use sandwire_transport as transport;
pub use sandwire_transport::{Reader, Stream, Writer};

/// A place to work in. It is cheap to clone. Where a connection costs a login, all the calls of a
/// sandbox and its clones share one link, which is made again when it is lost.
#[derive(Debug, Clone)]
pub struct Sandbox {
    connector: Connector,
    sessions: session::Client,
}

impl Sandbox {
    /// The sandbox at `address`, once its agent has answered.
    pub async fn connect(address: &str) -> Result<Self, Error> {
        let connector = Connector::new(address.parse()?);
        exec::info(connector.agent().await?).await?;
        Ok(Self::new(connector))
    }

    /// The sandbox that `connector` reaches. Nothing is opened yet.
    pub fn new(connector: Connector) -> Self {
        Self { sessions: session::Client::new(connector.clone()), connector }
    }

    /// How it reaches its place. [`Connector::install`] puts the binaries there.
    pub fn connector(&self) -> &Connector {
        &self.connector
    }

    /// Runs a command, and collects its output.
    pub async fn output(&self, command: &exec::Command) -> Result<exec::Output, Error> {
        Ok(self.prepared(command).output(self.connector.agent().await?).await?)
    }

    /// Starts a command, and returns its streams. It ends with its connection.
    pub async fn spawn(&self, command: &exec::Command) -> Result<exec::Child, Error> {
        Ok(self.prepared(command).spawn(self.connector.agent().await?).await?)
    }

    /// Shells and jobs that outlive any connection.
    pub fn sessions(&self) -> &session::Client {
        &self.sessions
    }

    /// A new connection for files. Keep it for as many calls as you like.
    pub async fn files(&self) -> Result<fs::Client, Error> {
        Ok(fs::Client::connect(&self.connector).await?)
    }

    /// The sockets that listen in the sandbox, with their processes.
    pub async fn ports(&self) -> Result<Vec<exec::ListeningSocket>, Error> {
        Ok(exec::ports(self.connector.agent().await?).await?)
    }

    /// Waits until something in the sandbox listens on the TCP `port`. Returns its sockets, or
    /// `None` after `timeout`.
    pub async fn wait_for_port(
        &self,
        port: u16,
        timeout: Option<std::time::Duration>,
    ) -> Result<Option<Vec<exec::ListeningSocket>>, Error> {
        Ok(exec::wait_for_port(self.connector.agent().await?, port, timeout).await?)
    }

    /// Listens at `here`, and joins each connection to `there` in the sandbox.
    pub async fn forward(&self, here: &Endpoint, there: &Endpoint) -> Result<Forwarding, Error> {
        Ok(Forwarding::inward(&self.connector, here, there).await?)
    }

    /// Listens at `there` in the sandbox, and joins each connection to `here`.
    pub async fn reverse_forward(
        &self,
        there: &Endpoint,
        here: &Endpoint,
    ) -> Result<Forwarding, Error> {
        Ok(Forwarding::reverse(&self.connector, there, here).await?)
    }

    /// The connector's user holds for a command that has none of its own.
    fn prepared(&self, command: &exec::Command) -> exec::Command {
        let mut command = command.clone();
        if let Some(user) = self.connector.user_name() {
            command.default_user(user);
        }
        command
    }
}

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
    ///
    /// # Errors
    ///
    /// [`Error::Address`] for a text that is no address. Otherwise [`Error::link`] says why the place was
    /// not reached, such as that it lacks the binaries. Nothing has run, also if the future is dropped.
    ///
    /// # Examples
    ///
    /// ```
    /// # async fn example() -> Result<(), sandwire::Error> {
    /// let sandbox = sandwire::Sandbox::connect("ssh:build@ci").await?;
    /// # Ok(()) }
    /// ```
    pub async fn connect(address: &str) -> Result<Self, Error> {
        let connector = Connector::new(address.parse()?);
        exec::info(connector.agent().await?).await?;
        Ok(Self::new(connector))
    }

    /// The sandbox that `connector` reaches. Nothing is opened yet.
    ///
    /// # Examples
    ///
    /// ```
    /// # async fn example() -> Result<(), sandwire::Error> {
    /// use std::time::Duration;
    /// use sandwire::{Connector, Sandbox};
    ///
    /// let address = "hvsock:/run/vm/v.sock:1024".parse()?;
    /// let sandbox = Sandbox::new(Connector::new(address).timeout(Duration::from_secs(60)).user("app"));
    /// # Ok(()) }
    /// ```
    pub fn new(connector: Connector) -> Self {
        Self { sessions: session::Client::new(connector.clone()), connector }
    }

    /// How it reaches its place. [`Connector::install`] puts the binaries there.
    ///
    /// # Examples
    ///
    /// ```
    /// # async fn example(sandbox: sandwire::Sandbox) -> Result<(), sandwire::Error> {
    /// let installed = sandbox.connector().install("dist/bin".as_ref(), None).await?;
    /// let sandbox = sandwire::Sandbox::new(installed.connector);
    /// # Ok(()) }
    /// ```
    pub fn connector(&self) -> &Connector {
        &self.connector
    }

    /// Runs a command, and collects its output.
    ///
    /// # Errors
    ///
    /// A command that exits with a failure, or whose timeout ends it, is no error: see its `status`. It
    /// is an error if the command cannot start, if it prints more than its
    /// [limit](exec::Command::output_limit), or if the link is lost. [`Error::never_started`] says
    /// whether it may have run, and [`Error::partial_output`] has what it had printed.
    ///
    /// # Cancelling
    ///
    /// Dropping the future ends the command and its descendants.
    ///
    /// # Examples
    ///
    /// ```
    /// # async fn example(sandbox: sandwire::Sandbox) -> Result<(), sandwire::Error> {
    /// use sandwire::exec::Command;
    ///
    /// let output = sandbox.output(Command::new("make").arg("test").cwd("~/project")).await?;
    /// if !output.status.success() {
    ///     eprintln!("{}", String::from_utf8_lossy(&output.stderr));
    /// }
    /// # Ok(()) }
    /// ```
    pub async fn output(&self, command: &exec::Command) -> Result<exec::Output, Error> {
        Ok(self.prepared(command).output(self.connector.agent().await?).await?)
    }

    /// Starts a command, and returns its streams once it runs.
    ///
    /// # Errors
    ///
    /// As for [`output`](Self::output). What goes wrong after the start comes from the child's streams
    /// and from its `wait`.
    ///
    /// # Cancelling
    ///
    /// Dropping the future or the child ends the command and its descendants.
    ///
    /// # Examples
    ///
    /// ```
    /// # async fn example(sandbox: sandwire::Sandbox) -> Result<(), sandwire::Error> {
    /// use sandwire::exec::Command;
    /// use tokio::io::{AsyncBufReadExt, BufReader};
    ///
    /// let mut child = sandbox.spawn(Command::new("seq").arg("3")).await?;
    /// child.stderr = None;
    /// let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    /// while let Ok(Some(line)) = lines.next_line().await {
    ///     println!("{line}");
    /// }
    /// assert!(child.wait().await?.success());
    /// # Ok(()) }
    /// ```
    pub async fn spawn(&self, command: &exec::Command) -> Result<exec::Child, Error> {
        Ok(self.prepared(command).spawn(self.connector.agent().await?).await?)
    }

    /// Shells and jobs that outlive any connection. Their calls dial again after a lost link, and
    /// dropping one's future leaves its job running.
    ///
    /// # Examples
    ///
    /// ```
    /// # async fn example(sandbox: sandwire::Sandbox) -> Result<(), sandwire::Error> {
    /// use sandwire::session::Command;
    ///
    /// let sessions = sandbox.sessions();
    /// sessions.output("build", &Command::new("cd project && . .venv/bin/activate")).await?;
    /// let output = sessions.output("build", Command::new("pytest").key("run-17")).await?;
    /// println!("{:?}", output.end);
    /// # Ok(()) }
    /// ```
    pub fn sessions(&self) -> &session::Client {
        &self.sessions
    }

    /// A new connection for files. Keep it for as many calls as you like: it dials again after a lost link.
    ///
    /// # Errors
    ///
    /// It fails if the place is not reached. It does not wait for the file server, so if that is missing,
    /// the first call fails instead.
    ///
    /// # Examples
    ///
    /// ```
    /// # async fn example(sandbox: sandwire::Sandbox) -> Result<(), sandwire::Error> {
    /// use sandwire::fs::{CopyOptions, Edit};
    ///
    /// let files = sandbox.files().await?;
    /// files.put(".", "project", CopyOptions::tree().gitignore()).await?;
    /// files.edit("project/config.toml", &[Edit::once("debug = false", "debug = true")], None).await?;
    /// # Ok(()) }
    /// ```
    pub async fn files(&self) -> Result<fs::Client, Error> {
        Ok(fs::Client::connect(&self.connector).await?)
    }

    /// The sockets that listen in the sandbox, with their processes.
    ///
    /// # Errors
    ///
    /// It fails with the link, or if the agent is too old. It changes nothing, so it is safe to drop or repeat.
    ///
    /// # Examples
    ///
    /// ```
    /// # async fn example(sandbox: sandwire::Sandbox) -> Result<(), sandwire::Error> {
    /// for socket in sandbox.ports().await? {
    ///     println!("{:?} on {:?}", socket.program, socket.port);
    /// }
    /// # Ok(()) }
    /// ```
    pub async fn ports(&self) -> Result<Vec<exec::ListeningSocket>, Error> {
        Ok(exec::ports(self.connector.agent().await?).await?)
    }

    /// Waits until something in the sandbox listens on the TCP `port`. Returns its sockets, or
    /// `None` after `timeout`.
    ///
    /// # Errors
    ///
    /// As for [`ports`](Self::ports). Dropping the future ends the wait.
    ///
    /// # Examples
    ///
    /// ```
    /// # async fn example(sandbox: sandwire::Sandbox) -> Result<(), sandwire::Error> {
    /// let timeout = std::time::Duration::from_secs(30);
    /// let has_started = sandbox.wait_for_port(8000, Some(timeout)).await?.is_some();
    /// # Ok(()) }
    /// ```
    pub async fn wait_for_port(
        &self,
        port: u16,
        timeout: Option<std::time::Duration>,
    ) -> Result<Option<Vec<exec::ListeningSocket>>, Error> {
        Ok(exec::wait_for_port(self.connector.agent().await?, port, timeout).await?)
    }

    /// Listens at `here`, and joins each connection to `there` in the sandbox.
    ///
    /// # Errors
    ///
    /// It fails if the agent is not reached, or if it cannot listen here. A
    /// connection that cannot be joined later is closed, and the
    /// forward goes on.
    ///
    /// # Cancelling
    ///
    /// Dropping the future or the [`Forwarding`] ends it.
    ///
    /// # Examples
    ///
    /// ```
    /// # async fn example(sandbox: sandwire::Sandbox) -> Result<(), sandwire::Error> {
    /// use sandwire::Endpoint;
    ///
    /// let forwarding = sandbox.forward(&Endpoint::Port(0), &Endpoint::Port(8000)).await?;
    /// println!("the dev server is at {}", forwarding.endpoint());
    /// # Ok(()) }
    /// ```
    pub async fn forward(&self, here: &Endpoint, there: &Endpoint) -> Result<Forwarding, Error> {
        Ok(Forwarding::inward(&self.connector, here, there).await?)
    }

    /// Listens at `there` in the sandbox, and joins each connection to `here`.
    ///
    /// # Errors
    ///
    /// It fails with the link, or if it cannot listen there. After a later loss of the link it listens again.
    ///
    /// # Cancelling
    ///
    /// Dropping the future or the [`Forwarding`] ends it.
    ///
    /// # Examples
    ///
    /// ```
    /// # async fn example(sandbox: sandwire::Sandbox) -> Result<(), sandwire::Error> {
    /// use sandwire::Endpoint;
    ///
    /// let database = Endpoint::Port(5432);
    /// let forwarding = sandbox.reverse_forward(&database, &database).await?;
    /// # Ok(()) }
    /// ```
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

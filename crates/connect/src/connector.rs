use std::io;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use sandwire_transport::{Stream, carrier, hvsock, unix};

use crate::address::shell_line;
use crate::backoff::Backoff;
use crate::error::Cause;
use crate::{Address, Error, tunnel};

/// How long a virtual machine gets to boot, unless the caller says.
const BOOT_WAIT: Duration = Duration::from_secs(10);

/// One hybrid-vsock handshake gets this long, within what is left of the whole wait.
const HANDSHAKE_WAIT: std::ops::Range<Duration> = Duration::from_secs(1)..Duration::from_secs(5);

const AGENT: FarEnd =
    FarEnd { program: "sandwire-agent", arguments: &["serve", "--listen", "stdio"] };

/// A server that speaks on its stdio, and is started for each connection.
#[derive(Debug, Clone, Copy)]
pub struct FarEnd<'a> {
    /// Its usual name.
    pub program: &'a str,
    /// Its arguments.
    pub arguments: &'a [&'a str],
}

#[derive(Clone)]
struct Dialer(Arc<dyn Fn(Vec<String>) -> BoxFuture<'static, io::Result<Stream>> + Send + Sync>);

impl std::fmt::Debug for Dialer {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("Dialer")
    }
}

/// Opens connections to one place.
#[derive(Debug, Clone)]
pub struct Connector {
    address: Address,
    dialer: Option<Dialer>,
    far_bin: Option<String>,
    timeout: Option<Duration>,
    user: Option<String>,
}

impl Connector {
    /// A connector for `address`. Nothing is opened yet.
    pub fn new(address: Address) -> Self {
        Self { address, dialer: None, far_bin: None, timeout: None, user: None }
    }

    /// A connector on a transport of your own, which errors call `name`. For each connection, `dial`
    /// gets a server's command line, and gives a stream that acts as that command's stdio.
    pub fn with_dialer<F>(
        name: impl Into<String>,
        dial: impl Fn(Vec<String>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = io::Result<Stream>> + Send + 'static,
    {
        let dialer = Dialer(Arc::new(move |argv| dial(argv).boxed()));
        Self { dialer: Some(dialer), ..Self::new(Address::Dialed(name.into())) }
    }

    /// Where the far-end binary is, if not on `PATH`.
    pub fn far_bin(self, path: impl Into<String>) -> Self {
        Self { far_bin: Some(path.into()), ..self }
    }

    /// How long to wait for an agent that is not there yet. The default is 10 s for `vsock:` and
    /// `hvsock:`, and no wait for `agent:unix:`. Other addresses never wait.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// As whom an agent starts the far end: `USER[:GROUP]`. Other addresses then fail.
    pub fn user(self, user: impl Into<String>) -> Self {
        Self { user: Some(user.into()), ..self }
    }

    /// That user, if one is set.
    pub fn user_name(&self) -> Option<&str> {
        self.user.as_deref()
    }

    /// Whether a far-end binary has been named.
    pub fn has_far_bin(&self) -> bool {
        self.far_bin.is_some()
    }

    /// How much longer than others the first answer may take: a person may be typing a password.
    pub fn login_wait(&self) -> Duration {
        let may_ask = matches!(self.address, Address::Ssh(_))
            && std::io::IsTerminal::is_terminal(&std::io::stdin());
        Duration::from_secs(if may_ask { 120 } else { 0 })
    }

    /// The place.
    pub fn address(&self) -> &Address {
        &self.address
    }

    /// A connection to the agent, good for one command.
    ///
    /// For `local` the agent runs on a task of this process, unless [`far_bin`](Self::far_bin)
    /// names one.
    pub async fn agent(&self) -> Result<Stream, Error> {
        #[cfg(target_os = "linux")]
        if self.address == Address::Local && self.far_bin.is_none() {
            let (near, far) = Stream::pair()
                .map_err(|cause| Error { address: Address::Local, cause: cause.into() })?;
            tokio::spawn(sandwire_exec::Server::new().serve_once(far));
            return Ok(near);
        }
        let mut backoff = Backoff::new(match self.address {
            Address::Vsock { .. } | Address::Hvsock { .. } => self.timeout.unwrap_or(BOOT_WAIT),
            Address::AgentUnix(_) => self.timeout.unwrap_or_default(),
            _ => Duration::ZERO,
        });
        loop {
            match self.dial(&AGENT, backoff.remaining()).await {
                Ok(stream) => return Ok(stream),
                Err(cause) if cause.may_pass() && backoff.pause().await => {}
                Err(cause) => return Err(Error { address: self.address.clone(), cause }),
            }
        }
    }

    /// A connection to `far_end`. Behind an agent it is started by that agent, and `unix:` reaches
    /// one that already listens.
    pub async fn far_end(&self, far_end: &FarEnd<'_>) -> Result<Stream, Error> {
        let opened = match &self.address {
            Address::Vsock { .. } | Address::Hvsock { .. } | Address::AgentUnix(_) => {
                let mut command = sandwire_exec::Command::new(self.far_program(far_end));
                command.args(far_end.arguments);
                self.user.as_ref().map(|user| command.user(user));
                tunnel::open(self.agent().await?, command, self.far_program(far_end).into())
                    .map_err(Cause::from)
            }
            _ if self.user.is_some() => Err(Cause::NoAgent),
            _ => self.dial(far_end, Duration::ZERO).await,
        };
        opened.map_err(|cause| Error { address: self.address.clone(), cause })
    }

    /// The program that stands for `far_end` in this place.
    pub fn far_program<'a>(&'a self, far_end: &FarEnd<'a>) -> &'a str {
        self.far_bin.as_deref().unwrap_or(far_end.program)
    }

    async fn dial(&self, far_end: &FarEnd<'_>, remaining: Duration) -> Result<Stream, Cause> {
        let argv = [&[self.far_program(far_end)], far_end.arguments].concat();
        match &self.address {
            Address::Local => start(command(&[], &argv)),
            Address::Ssh(destination) => through_ssh(destination, &argv, self.has_far_bin()),
            Address::Dialed(_) => {
                let Dialer(dial) =
                    self.dialer.as_ref().ok_or(io::Error::other("it has no dialer"))?;
                Ok(dial(argv.iter().map(|&word| word.into()).collect()).await?)
            }
            Address::Command(prefix) => through(prefix, &argv),
            #[cfg(target_os = "linux")]
            Address::Vsock { cid, port } => {
                Ok(sandwire_transport::vsock::connect(*cid, *port).await?)
            }
            #[cfg(not(target_os = "linux"))]
            Address::Vsock { .. } => Err(io::Error::other("AF_VSOCK needs Linux").into()),
            Address::Hvsock { path, port } => {
                let patience = remaining.clamp(HANDSHAKE_WAIT.start, HANDSHAKE_WAIT.end);
                Ok(hvsock::connect(path, *port, patience).await?)
            }
            Address::AgentUnix(path) | Address::Unix(path) => Ok(unix::connect(path).await?),
        }
    }
}

fn command(prefix: &[String], argv: &[&str]) -> Command {
    let mut words = prefix.iter().map(String::as_str).chain(argv.iter().copied());
    let mut command = Command::new(words.next().unwrap_or_default());
    command.args(words);
    command
}

fn start(command: Command) -> Result<Stream, Cause> {
    let program = command.get_program().to_string_lossy().into_owned();
    carrier::spawn(command).map_err(|cause| Cause::Carrier(program, cause))
}

fn through(prefix: &[String], argv: &[&str]) -> Result<Stream, Cause> {
    let mut command = command(prefix, argv);
    carrier::shield(&mut command);
    start(command)
}

fn through_ssh(destination: &str, argv: &[&str], is_named: bool) -> Result<Stream, Cause> {
    // Where `install` puts the binaries. Few shells have it on `PATH` without a login.
    let search = if is_named { "" } else { r#"env PATH="$HOME/.local/bin:$PATH" "# };
    // The far end's shell splits the line again. A leading `~/` is left for it to expand.
    let mut argv = argv.to_vec();
    let home = argv[0].strip_prefix("~/").map(|rest| argv[0] = rest).map_or("", |()| "~/");
    through(&[], &["ssh", "-T", "--", destination, &format!("{search}{home}{}", shell_line(&argv))])
}

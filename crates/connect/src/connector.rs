use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use futures::FutureExt;
use sandwire_transport::{LinkError, LinkErrorKind, Patience, Stream, os_reason};

use crate::dial::{Dialed, Dialer, dial};
use crate::far_end::{AGENT, beside};
use crate::holder::{self, Holder};
use crate::shared_link::SharedLink;
use crate::{Address, Backoff, FarEnd, Local, Retry, tunnel};

/// How long a virtual machine gets to boot, unless the caller says.
const BOOT_WAIT: Duration = Duration::from_secs(10);

/// How long a person gets to type a password.
const PASSWORD_WAIT: Duration = Duration::from_secs(120);

/// Opens connections to one place, and owns the timeouts for them.
///
/// Where a connection costs a login, as for `ssh:`, `cmd:` and dialers, all the connections of a
/// connector and its clones go through one [link](sandwire_exec::Link) to the agent there. A link
/// that is lost is made again for the next connection.
#[derive(Debug, Clone)]
pub struct Connector {
    address: Address,
    dialer: Option<Dialer>,
    far_bin: Option<String>,
    local_binaries: Option<String>,
    user: Option<String>,
    connect_timeout: Option<Duration>,
    silence: Option<Duration>,
    reconnect: Duration,
    holder: Option<Holder>,
    shared: Arc<Shared>,
}

#[derive(Debug, Default)]
struct Shared {
    link: SharedLink,
    holder: holder::Client,
    has_been_answered: AtomicBool,
}

impl Connector {
    /// A connector for `address`. Nothing is opened yet.
    pub fn new(address: Address) -> Self {
        Self {
            address,
            dialer: None,
            far_bin: None,
            local_binaries: None,
            user: None,
            connect_timeout: None,
            silence: Patience::default().silence,
            reconnect: Duration::from_secs(5 * 60),
            holder: None,
            shared: Arc::default(),
        }
    }

    /// A connector on a transport of your own, which errors call `name`. For each login, `dial` gets
    /// a server's command line, and gives a stream that acts as that command's stdio. If it gives an
    /// agent, that starts the other servers.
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

    /// Where the far-end binary is, if not on `PATH`. If it has one of sandwire's three names, the
    /// other two are taken to lie beside it.
    pub fn far_bin(self, path: impl Into<String>) -> Self {
        Self { far_bin: Some(path.into()), shared: Arc::default(), ..self }
    }

    /// The directory that has the binaries for the address `local`, if they are not on `PATH`. Unlike
    /// [`far_bin`](Self::far_bin), it leaves commands and files to be served within this process.
    pub fn local_binaries(self, directory: impl Into<String>) -> Self {
        Self { local_binaries: Some(directory.into()), ..self }
    }

    /// As whom an agent starts the far end: `USER[:GROUP]`. Without an agent, that then fails.
    pub fn user(self, user: impl Into<String>) -> Self {
        Self { user: Some(user.into()), ..self }
    }

    /// How long to wait for a far end that is not there yet. The default is 10 s for `vsock:` and
    /// `hvsock:`, and a few quick attempts for a login that is cut off.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { connect_timeout: Some(timeout), ..self }
    }

    /// How long the link may be silent before it counts as lost; never, for `None` or zero. The
    /// default is 30 s.
    pub fn silence(self, silence: impl Into<Option<Duration>>) -> Self {
        let silence = silence.into().filter(|silence| !silence.is_zero());
        Self { silence, shared: Arc::default(), ..self }
    }

    /// For how long a call that can be repeated safely goes on trying after each loss of the link.
    /// The default is five minutes.
    pub fn reconnect(self, reconnect: Duration) -> Self {
        Self { reconnect, ..self }
    }

    /// Shares the link to an `ssh:` address with this user's other processes, through `holder`.
    pub fn holder(self, holder: Holder) -> Self {
        Self { holder: Some(holder), ..self }
    }

    /// The user that has been set, if any.
    pub fn user_name(&self) -> Option<&str> {
        self.user.as_deref()
    }

    /// The place.
    pub fn address(&self) -> &Address {
        &self.address
    }

    /// The limits on silence that its streams get.
    pub fn patience(&self) -> Patience {
        Patience { silence: self.silence, login: Duration::ZERO }
    }

    /// For a request that does no harm twice.
    pub fn retry(&self) -> Retry {
        Retry::new(self.clone(), self.reconnect)
    }

    /// A server has answered here, so from now on a failure to connect is worth waiting out.
    pub fn note_answer(&self) {
        self.shared.has_been_answered.store(true, Relaxed);
    }

    pub(crate) fn has_been_answered(&self) -> bool {
        self.shared.has_been_answered.load(Relaxed)
    }

    /// A connection to the agent, good for one command. Nothing has run if this fails.
    pub async fn agent(&self) -> Result<Stream, LinkError> {
        match self.through_link().await? {
            Some(stream) => Ok(stream),
            None => self.unshared(&AGENT).await,
        }
    }

    /// A connection to `far_end`. Behind an agent it is started by that agent, and `unix:` reaches
    /// one that already listens. Nothing has run if this fails.
    pub async fn far_end(&self, far_end: &FarEnd<'_>) -> Result<Stream, LinkError> {
        let has_own_far_bin =
            self.far_bin.as_ref().is_some_and(|path| beside(path, far_end.program).is_none());
        let agent = match &self.address {
            _ if self.reaches_agent() => Some(self.unshared(&AGENT).await?),
            // This process cannot serve as another user, but its own agent can start a server that does.
            Address::Local if self.user.is_some() && self.far_bin.is_none() => {
                Some(self.unshared(&AGENT).await?)
            }
            // There is no telling where the agent would be.
            _ if has_own_far_bin => None,
            _ => match self.through_link().await {
                // Only an agent can change the user, so that is what must be installed.
                Err(error)
                    if self.user.is_some() && error.kind() == LinkErrorKind::NotInstalled =>
                {
                    return Err(error);
                }
                Err(error) if is_no_agent(&error) => None,
                // A dialer cannot say that it lacks only the agent.
                Err(_) if self.dialer.is_some() => None,
                stream => stream?,
            },
        };
        match agent {
            Some(agent) => {
                tunnel::open(agent, &self.program(far_end), far_end.arguments, self.user_name())
                    .map_err(|error| self.unreachable(&error))
            }
            None if self.user.is_some() => Err(LinkError::user(
                &self.address,
                "only an agent can change the user, and this address has none",
            )),
            None => self.unshared(far_end).await,
        }
    }

    /// The program that stands for `far_end` in this place.
    fn program(&self, far_end: &FarEnd<'_>) -> String {
        match (&self.far_bin, &self.local_binaries, &self.address) {
            (Some(path), ..) => beside(path, far_end.program).unwrap_or_else(|| path.clone()),
            (None, Some(directory), Address::Local) => format!("{directory}/{}", far_end.program),
            _ => far_end.program.into(),
        }
    }

    /// `None` where connections are cheap, or the agent has no links.
    async fn through_link(&self) -> Result<Option<Stream>, LinkError> {
        let stream = match (&self.address, &self.holder) {
            (Address::Ssh(destination), Some(holder)) => {
                let request = holder::Request {
                    destination: destination.clone(),
                    far_bin: self.program(&AGENT),
                    silence: self.silence,
                    connect_timeout: self.connect_timeout,
                };
                match self.shared.holder.open(holder, &request).await? {
                    holder::Opened::Stream(stream) => Some(stream),
                    holder::Opened::NoLink => None,
                    holder::Opened::NoHolder => self.shared.link.open(self).await?,
                }
            }
            (Address::Ssh(_) | Address::Command(_) | Address::Dialed(_), _) => {
                self.shared.link.open(self).await?
            }
            _ => None,
        };
        if stream.is_some() {
            self.note_answer();
        }
        Ok(stream.map(|stream| stream.with_patience(self.patience())))
    }

    /// A connection of its own.
    async fn unshared(&self, far_end: &FarEnd<'_>) -> Result<Stream, LinkError> {
        let local = match (&self.address, far_end.local) {
            (Address::Local, Local::InProcess(serve)) if self.far_bin.is_none() => {
                let (near, far) = Stream::pair().map_err(|error| self.unreachable(&error))?;
                serve(far);
                Ok(near)
            }
            (Address::Local, Local::Daemon(connect)) => connect(self.program(far_end)).await,
            _ => return Ok(self.dial_patiently(far_end).await?.stream),
        };
        Ok(local.map_err(|error| self.unreachable(&error))?.with_patience(self.patience()))
    }

    /// Waits for a machine that is still booting.
    pub(crate) async fn dial_patiently(&self, far_end: &FarEnd<'_>) -> Result<Dialed, LinkError> {
        let mut backoff = Backoff::new(match self.address {
            Address::Vsock { .. } | Address::Hvsock { .. } => {
                self.connect_timeout.unwrap_or(BOOT_WAIT)
            }
            Address::AgentUnix(_) => self.connect_timeout.unwrap_or_default(),
            _ => Duration::ZERO,
        });
        let program = self.program(far_end);
        let argv = [&[program.as_str()], far_end.arguments].concat();
        loop {
            match dial(&self.address, self.dialer.as_ref(), &argv, backoff.remaining()).await {
                Ok(Dialed { stream, subprocess }) => {
                    let may_ask = subprocess.is_some() && std::fs::File::open("/dev/tty").is_ok();
                    let login = if may_ask { PASSWORD_WAIT } else { Duration::ZERO };
                    let stream = stream.with_patience(Patience { login, ..self.patience() });
                    return Ok(Dialed { stream, subprocess });
                }
                Err(error) if error.is_transient() && backoff.pause().await => {}
                Err(error) => return Err(error),
            }
        }
    }

    /// Whether the address is that of an agent which already listens.
    fn reaches_agent(&self) -> bool {
        matches!(
            self.address,
            Address::Vsock { .. } | Address::Hvsock { .. } | Address::AgentUnix(_)
        )
    }

    /// For `sh` in place of our servers. Without an agent, it runs as the login's user.
    pub(crate) fn for_shell(&self) -> Self {
        Self {
            user: self.user.clone().filter(|_| self.reaches_agent()),
            ..self.clone().far_bin("sh")
        }
    }

    pub(crate) fn connect_timeout(&self) -> Option<Duration> {
        self.connect_timeout
    }

    fn unreachable(&self, error: &io::Error) -> LinkError {
        LinkError::unreachable(&self.address, os_reason(error))
    }
}

/// Whether the login has worked, and what it has led to is not an agent.
pub(crate) fn is_no_agent(error: &LinkError) -> bool {
    matches!(error.kind(), LinkErrorKind::NotInstalled | LinkErrorKind::WrongPeer)
}

//! The one link of a connector and its clones.

use std::time::Duration;

use sandwire_exec::Link;
use sandwire_transport::subprocess::Handle;
use sandwire_transport::{LinkError, LinkErrorKind, Stream};
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::connector::is_no_agent;
use crate::dial::Dialed;
use crate::far_end::AGENT;
use crate::retry::FIRST_CONTACT_ATTEMPTS;
use crate::{Backoff, Connector};

/// A far end without links is asked again after this long, in case it has been upgraded.
pub(crate) const ASK_AGAIN_AFTER: Duration = Duration::from_secs(60);

/// For how long a login that is cut off is tried again, unless the caller says.
const LOGIN_RETRY_WAIT: Duration = Duration::from_secs(10);

/// The lock is held during a login, so that many callers at once cause only one.
#[derive(Debug, Default)]
pub(crate) struct SharedLink(Mutex<State>);

#[derive(Debug, Default)]
enum State {
    #[default]
    Down,
    Up(Link),
    /// The agent has no links.
    Unsupported(Instant),
    Failed(Instant, LinkError),
}

impl SharedLink {
    /// A new connection to the agent, or `None` if that has no links.
    pub(crate) async fn open(&self, connector: &Connector) -> Result<Option<Stream>, LinkError> {
        let asked = Instant::now();
        let mut state = self.0.lock().await;
        match &*state {
            State::Up(link) => {
                if let Ok(stream) = link.open().await {
                    return Ok(Some(stream));
                }
            }
            State::Unsupported(since) if since.elapsed() < ASK_AGAIN_AFTER => return Ok(None),
            // This caller has waited for that very login.
            State::Failed(at, error) if *at >= asked => return Err(error.clone()),
            _ => {}
        }
        *state = State::Down;
        let link = match log_in(connector).await {
            Ok(Some(link)) => link,
            Ok(None) => {
                *state = State::Unsupported(Instant::now());
                return Ok(None);
            }
            Err(error) => {
                *state = State::Failed(Instant::now(), error.clone());
                return Err(error);
            }
        };
        *state = State::Up(link.clone());
        link.open().await.map(Some).map_err(|error| error.before_request(connector.address()))
    }
}

/// Makes a link, or finds that the agent has none. A login that is cut off is tried again.
pub(crate) async fn log_in(connector: &Connector) -> Result<Option<Link>, LinkError> {
    let wait = connector.connect_timeout();
    let mut backoff = Backoff::new(wait.unwrap_or(LOGIN_RETRY_WAIT));
    let mut attempts = 1..FIRST_CONTACT_ATTEMPTS;
    loop {
        let error = match log_in_once(connector).await {
            Ok(link) => return Ok(link),
            Err(error) => error,
        };
        let may_pass = match wait {
            // The caller has said that the far end may not be there yet.
            Some(_) => !is_no_agent(&error),
            None => error.is_transient() && attempts.next().is_some(),
        };
        if !may_pass || !backoff.pause().await {
            return Err(error);
        }
        tracing::info!("trying again: {error}");
    }
}

async fn log_in_once(connector: &Connector) -> Result<Option<Link>, LinkError> {
    let Dialed { stream, subprocess } = connector.dial_patiently(&AGENT).await?;
    let negotiated = Link::negotiate(stream).await;
    let has_succeeded = subprocess.as_ref().is_some_and(Handle::has_succeeded);
    let link = match negotiated {
        // The login has worked. A forced command has started a server that takes no such request.
        Err(error) if has_succeeded && error.kind() == LinkErrorKind::Lost => None,
        link => link.map_err(|error| error.before_request(connector.address()))?,
    };
    if let (Some(link), Some(subprocess)) = (&link, subprocess) {
        // The agent always reads, and so ends with its stdin, unless the link is dead.
        subprocess.spare();
        let ended = link.ended();
        tokio::spawn(async move {
            if matches!(ended.await.kind(), LinkErrorKind::Silent | LinkErrorKind::Protocol) {
                subprocess.terminate();
            }
        });
    }
    Ok(link)
}

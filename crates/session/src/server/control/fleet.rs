//! Finding, starting and asking guardians. Their sockets are the only list of them.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytes::BytesMut;
use futures::StreamExt;
use sandwire_process::{Command, Leader};
use sandwire_session_proto::{
    Call, Code, HelloParams, NoParams, Request, Response, RpcError, SessionInfo, ThreadId, call,
    frame,
};
use sandwire_transport::unix;

use super::Daemon;
use crate::link::Link;
use crate::server::guardian::Assignment;
use crate::server::rpc::FOREVER;

/// A guardian answers a question at once, or it is stuck.
const ANSWER_WAIT: Duration = Duration::from_secs(2);

/// Enough to hide stuck guardians behind each other, and few enough to spare descriptors.
const ASKED_AT_ONCE: usize = 64;

pub(super) struct Guardian(Link);

impl Guardian {
    /// `None` if no guardian is behind `socket`.
    pub(super) async fn connect(socket: &Path) -> Result<Option<Self>, RpcError> {
        match unix::connect(socket).await {
            Ok(stream) => Ok(Some(Self(Link::new(stream)))),
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused) =>
            {
                Ok(None)
            }
            Err(error) => Err(unavailable(error)),
        }
    }

    /// Sends a client's request on, and waits however long it takes.
    pub(super) async fn relay(&mut self, body: &[u8]) -> Result<BytesMut, RpcError> {
        frame::write_body(body, self.0.queued()).map_err(broken)?;
        self.exchange(FOREVER).await
    }

    pub(super) async fn ask<C: Call>(&mut self, params: &C::Params) -> Result<C::Result, RpcError> {
        self.ask_within::<C>(params, ANSWER_WAIT).await
    }

    pub(super) async fn ask_within<C: Call>(
        &mut self,
        params: &C::Params,
        patience: Duration,
    ) -> Result<C::Result, RpcError> {
        self.0.queue(&Request::new::<C>(1, params).map_err(broken)?).map_err(broken)?;
        Response::parse(&self.exchange(patience).await?)
            .map_err(broken)?
            .outcome::<C>()
            .map_err(broken)?
    }

    async fn exchange(&mut self, patience: Duration) -> Result<BytesMut, RpcError> {
        self.0.flush(patience).await.map_err(broken)?;
        let ended = || frame::Error::Io(ErrorKind::UnexpectedEof.into());
        self.0.receive(patience).await.and_then(|body| body.ok_or_else(ended)).map_err(broken)
    }
}

fn broken(cause: impl std::fmt::Display) -> RpcError {
    Code::RELAY_BROKEN.because(format!("the session's guardian did not answer: {cause}"))
}

fn unavailable(cause: impl std::fmt::Display) -> RpcError {
    Code::GUARDIAN_UNAVAILABLE
        .because(format!("cannot reach or start the session's guardian: {cause}"))
}

/// What a look at every guardian has found.
#[derive(Default)]
pub(super) struct Census {
    /// Sorted by name.
    pub(super) sessions: Vec<SessionInfo>,
    pub(super) dead: Vec<PathBuf>,
    pub(super) unreachable: u64,
}

impl Daemon {
    pub(super) async fn census(&self) -> io::Result<Census> {
        let look = async |socket: PathBuf| {
            let seen = async {
                let Some(mut guardian) = Guardian::connect(&socket).await? else { return Ok(None) };
                let hello = guardian.ask::<call::Hello>(&HelloParams::default()).await?;
                Ok::<_, RpcError>(Some((hello, guardian.ask::<call::List>(&NoParams {}).await?)))
            };
            (seen.await, socket)
        };
        let mut looks =
            futures::stream::iter(self.store.sockets()?).map(look).buffer_unordered(ASKED_AT_ONCE);
        let mut census = Census::default();
        while let Some((seen, socket)) = looks.next().await {
            match seen {
                Ok(Some((hello, sessions))) => {
                    let with_runtime = |info| SessionInfo { runtime: Some(hello.clone()), ..info };
                    census.sessions.extend(sessions.into_iter().map(with_runtime));
                }
                Ok(None) => census.dead.push(socket),
                Err(_) => census.unreachable += 1,
            }
        }
        census.sessions.sort_by(|a, b| a.thread_id.cmp(&b.thread_id));
        Ok(census)
    }

    pub(super) async fn find(&self, session: &ThreadId) -> Result<Option<Guardian>, RpcError> {
        Guardian::connect(&self.store.socket(session)).await
    }

    pub(super) async fn find_or_start(&self, session: &ThreadId) -> Result<Guardian, RpcError> {
        if let Some(guardian) = self.find(session).await? {
            return Ok(guardian);
        }
        let _admission = self.admission.lock().await;
        if let Some(guardian) = self.find(session).await? {
            return Ok(guardian);
        }
        if self.store.sockets().map_err(unavailable)?.len() >= self.settings.max_sessions {
            self.make_room().await?;
        }
        self.start(session).map_err(unavailable)?;
        self.find(session).await?.ok_or_else(|| unavailable("it ended at once"))
    }

    /// The guardian inherits its socket, so it can be dialled before it runs.
    fn start(&self, session: &ThreadId) -> Result<(), Box<dyn std::error::Error>> {
        self.store.session(session).exists()?;
        let socket = unix::listen(&self.store.socket(session))?;
        let assignment = Assignment {
            session: session.to_string(),
            store: self.store.clone(),
            limits: self.settings.limits,
        };
        let argv = self
            .settings
            .guardian_argv
            .iter()
            .cloned()
            .chain([serde_json::to_string(&assignment)?.into()]);
        let null = File::options().write(true).open("/dev/null")?;
        // This very program, even if an upgrade has replaced its file.
        let mut command = Command::new(argv);
        command.program("/proc/self/exe").leader(Leader::Session).cwd("/");
        command.spawn([socket.as_fd(), null.as_fd(), null.as_fd()])?.detach();
        Ok(())
    }
}

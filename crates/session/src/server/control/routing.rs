//! Who answers a request: control itself, the session's guardian, or the session's files.

use sandwire_process::blocking;
use sandwire_session_proto::follow::Environment;
use sandwire_session_proto::{
    Code, HelloParams, Method, Request, Response, RpcError, ShuttingDown, ThreadId, Token, call,
    frame,
};
use serde::Deserialize;

use super::guardian::Guardian;
use super::{Daemon, ended};
use crate::server::rpc::{Exchange, Reply, Service, internal, reply, typed};

#[derive(Default)]
pub(super) struct Conversation {
    /// For the sessions that this client creates.
    environment: Option<Environment>,
    /// The guardian of the last request, which the next one is likely to be for too.
    last: Option<(ThreadId, Guardian)>,
}

impl Service for Daemon {
    type Conversation = Conversation;

    async fn answer(
        &self,
        conversation: &mut Conversation,
        exchange: Exchange<'_>,
    ) -> Result<Reply, RpcError> {
        let request = exchange.request;
        let unlisted = |error| Code::LIST_FAILED.because(error);
        match exchange.method {
            Method::Hello => Ok(reply::<call::Hello>(request, &self.hello)),
            Method::Environment => {
                conversation.environment = Some(request.params::<call::Environment>()?);
                Ok(reply::<call::Environment>(request, &true))
            }
            Method::Shutdown => {
                self.shutdown.notify_one();
                Ok(reply::<call::Shutdown>(request, &ShuttingDown { shutting_down: true }))
            }
            Method::List => {
                Ok(reply::<call::List>(request, &self.scan().await.map_err(unlisted)?.sessions))
            }
            Method::Survey => {
                Ok(reply::<call::Survey>(request, &self.survey().await.map_err(unlisted)?))
            }
            Method::Jobs => typed::<call::Jobs>(request, async |it| self.jobs(it).await).await,
            Method::Kill => typed::<call::Kill>(request, async |it| self.kill(it).await).await,
            Method::Claim => {
                let store = self.store.clone();
                typed::<call::Claim>(request, async |it| blocking(move || store.claim(it)).await)
                    .await
            }
            Method::Prune => {
                let pruned = self.prune(request.params::<call::Prune>()?).await?;
                self.sweep().await?;
                Ok(reply::<call::Prune>(request, &pruned))
            }
            _ => self.route(conversation, exchange).await,
        }
    }
}

/// The little that control reads of a request that it passes on, so that fields newer than it
/// still reach the guardian.
#[derive(Default, Deserialize)]
struct Route {
    thread_id: Option<String>,
    chat_id: Option<String>,
    expected_guardian_epoch: Option<String>,
    expected_execution: Option<Token>,
}

#[derive(Deserialize)]
struct Nested {
    snapshot: Route,
    #[serde(default)]
    command: Route,
    options: Option<Route>,
}

impl Route {
    fn of(method: Method, request: &Request) -> Result<Self, RpcError> {
        Ok(match method {
            Method::Configure => Self {
                thread_id: request.params_as::<Nested>()?.snapshot.chat_id,
                ..Self::default()
            },
            Method::RunAction => {
                let nested: Nested = request.params_as()?;
                Self { thread_id: nested.command.thread_id, ..nested.options.unwrap_or_default() }
            }
            _ => request.params_as()?,
        })
    }
}

pub(super) fn other_epoch() -> RpcError {
    Code::INVALID_PARAMS.because("the request is for another guardian epoch")
}

impl Daemon {
    async fn route(
        &self,
        conversation: &mut Conversation,
        mut exchange: Exchange<'_>,
    ) -> Result<Reply, RpcError> {
        let route = Route::of(exchange.method, exchange.request)?;
        let name = route.thread_id.ok_or_else(|| Code::INVALID_PARAMS.because("no thread_id"))?;
        let session = ThreadId::new(&name)?;
        let dir = self.store.session(&session);
        let in_token = route.expected_execution.map(|token| token.guardian_epoch);
        let expected: Vec<_> = route.expected_guardian_epoch.into_iter().chain(in_token).collect();

        let found = match conversation.take_guardian(&session) {
            Some(guardian) => Some(guardian),
            None => self.find(&session).await?,
        };
        let mut guardian = match found {
            Some(guardian) => guardian,
            None if !expected.is_empty() => return Err(other_epoch()),
            None => match ended::answer(&dir, &mut exchange).await? {
                Some(reply) => return Ok(reply),
                None => self.find_or_start(&session, conversation.environment.as_ref()).await?,
            },
        };
        if !expected.is_empty() {
            let epoch = guardian.ask::<call::Hello>(&HelloParams::default()).await?.daemon_epoch;
            if expected.iter().any(|expected| *expected != epoch) {
                return Err(other_epoch());
            }
        }
        let response = match guardian.relay(exchange.body, &self.store.socket(&session)).await {
            Ok(response) => response,
            // The guardian has ended meanwhile. An action is never tried on another one.
            Err(broken) if self.find(&session).await?.is_none() => {
                return ended::answer(&dir, &mut exchange).await?.ok_or(broken);
            }
            Err(broken) => return Err(broken),
        };
        if !exchange.method.opens_stream() || !is_success(&response) {
            conversation.last = Some((session, guardian));
            return Ok(Reply::Relayed(response));
        }
        frame::write_body(&response, exchange.link.outgoing.queued()).map_err(internal)?;
        let Ok(guardian) = guardian.relay_stream(exchange.link).await else {
            return Ok(Reply::Broken);
        };
        conversation.last = guardian.map(|guardian| (session, guardian));
        Ok(Reply::Streamed)
    }
}

impl Conversation {
    fn take_guardian(&mut self, session: &ThreadId) -> Option<Guardian> {
        let (last, mut guardian) = self.last.take()?;
        (last == *session && guardian.is_alive()).then_some(guardian)
    }
}

fn is_success(response: &[u8]) -> bool {
    Response::parse(response).is_ok_and(|response| !response.is_error())
}

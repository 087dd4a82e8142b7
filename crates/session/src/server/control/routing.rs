//! Who answers a request: control itself, the session's guardian, or the session's files.

use std::rc::Rc;

use sandwire_session_proto::stream::{Chunk, ReadParams, Source};
use sandwire_session_proto::{
    Code, HelloParams, Method, Request, RpcError, ShuttingDown, ThreadId, Token, call,
};
use serde::Deserialize;

use super::Daemon;
use crate::server::rpc::{Reply, Service, typed};
use crate::server::store::{Log, Record, SessionDir, job_id};

impl Service for Daemon {
    async fn answer(
        self: &Rc<Self>,
        method: Method,
        request: &Request,
        body: &[u8],
    ) -> Result<Reply, RpcError> {
        match method {
            Method::Hello => typed::<call::Hello>(request, async |_| Ok(self.hello.clone())).await,
            Method::Shutdown => {
                self.shutdown.notify_one();
                typed::<call::Shutdown>(request, async |_| Ok(ShuttingDown { shutting_down: true }))
                    .await
            }
            Method::List => {
                let census =
                    self.census().await.map_err(|error| Code::LIST_FAILED.because(error))?;
                typed::<call::List>(request, async |_| Ok(census.sessions)).await
            }
            Method::Claim => {
                typed::<call::Claim>(request, async |params| self.store.claim(params)).await
            }
            Method::Prune => {
                let prune = async |params| {
                    let pruned = self.prune(params).await?;
                    self.sweep().await.map(|()| pruned)
                };
                typed::<call::Prune>(request, prune).await
            }
            _ => self.route(method, request, body).await,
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

impl Daemon {
    async fn route(
        &self,
        method: Method,
        request: &Request,
        body: &[u8],
    ) -> Result<Reply, RpcError> {
        let route = Route::of(method, request)?;
        let session = ThreadId::new(
            &route.thread_id.ok_or_else(|| Code::INVALID_PARAMS.because("no thread_id"))?,
        )?;
        let in_token = route.expected_execution.map(|token| token.guardian_epoch);
        let expected: Vec<_> = route.expected_guardian_epoch.into_iter().chain(in_token).collect();
        let other_epoch =
            || Code::INVALID_PARAMS.because("the request is for another guardian epoch");

        let mut guardian = match self.find(&session).await? {
            Some(guardian) => guardian,
            None if !expected.is_empty() => return Err(other_epoch()),
            None => match self.without_guardian(method, request, &session).await? {
                Some(reply) => return Ok(reply),
                None => self.find_or_start(&session).await?,
            },
        };
        if !expected.is_empty() {
            let epoch = guardian.ask::<call::Hello>(&HelloParams::default()).await?.daemon_epoch;
            if expected.iter().any(|expected| *expected != epoch) {
                return Err(other_epoch());
            }
        }
        match guardian.relay(body).await {
            Ok(response) => Ok(Reply::Relayed(response)),
            // The guardian has ended meanwhile. An action is never tried on another one.
            Err(broken) if self.find(&session).await?.is_none() => {
                self.without_guardian(method, request, &session).await?.ok_or(broken)
            }
            Err(broken) => Err(broken),
        }
    }

    /// `None` means that the request is one that starts a guardian.
    async fn without_guardian(
        &self,
        method: Method,
        request: &Request,
        session: &ThreadId,
    ) -> Result<Option<Reply>, RpcError> {
        let dir = self.store.session(session);
        if method == Method::Start {
            let params = request.params::<call::Start>()?;
            // Its end needs no new guardian to tell.
            if let Some(record) = dir
                .read_record(Some(&job_id(&params.key)))
                .map_err(internal)?
                .filter(|_| params.solitary)
            {
                return typed::<call::Start>(request, async |_| Ok(record.abandoned().job))
                    .await
                    .map(Some);
            }
        }
        let reply = match method {
            // Bad params must not use up the quota.
            Method::Negotiate | Method::Configure | Method::RunAction | Method::Start => {
                return method.canonical_request(request).map(|_| None);
            }
            Method::Kill => typed::<call::Kill>(request, async |_| Ok(false)).await,
            Method::Read => read_stored(&dir, request.params::<call::Read>()?).map(Reply::Output),
            Method::Stop => {
                typed::<call::Stop>(request, async |params| {
                    Ok(stored_record(&dir, Some(&params.id))?.job)
                })
                .await
            }
            _ => Err(RpcError::session_not_found()),
        };
        reply.map(Some)
    }
}

fn read_stored(dir: &SessionDir, params: ReadParams) -> Result<Chunk, RpcError> {
    if !dir.exists().map_err(internal)? {
        return Err(RpcError::session_not_found());
    }
    let log = Log::open(dir).map_err(internal)?;
    let chunk = match &params.source {
        Source::Job { id } => log.read_job(&stored_record(dir, id.as_deref())?, params.offset),
        Source::Reports { id } => {
            Ok(dir.read_reports(stored_record(dir, Some(id))?, params.offset))
        }
        source => log.read(params.offset, *source == Source::Terminal),
    };
    Ok(Chunk { closed: true, ..chunk.map_err(internal)? })
}

fn stored_record(dir: &SessionDir, id: Option<&str>) -> Result<Record, RpcError> {
    let record = dir.read_record(id).map_err(internal)?;
    record.map(Record::abandoned).ok_or_else(|| Code::NOT_FOUND.because("job not found"))
}

fn internal(cause: std::io::Error) -> RpcError {
    Code::INTERNAL.because(format!("cannot read the session's files: {cause}"))
}

//! From a request to the part of the session that answers it.

use std::rc::Rc;

use sandwire_session_proto::{
    Code, ConfigureParams, Configured, MAX_KEY_BYTES, Method, Request, RpcError, SessionParams,
    ShuttingDown, Snapshot, ThreadId, Transition, call,
};

use sandwire_session_proto::stream::End;

use super::Guardian;
use super::session::Session;
use crate::server::rpc::{Reply, Service, typed};

impl Service for Guardian {
    async fn answer(
        self: &Rc<Self>,
        method: Method,
        request: &Request,
        _: &[u8],
    ) -> Result<Reply, RpcError> {
        match method {
            Method::Hello => typed::<call::Hello>(request, async |_| Ok(self.hello.clone())).await,
            Method::Negotiate => {
                typed::<call::Negotiate>(request, async |it| {
                    self.check_open(&it.thread_id).map(|()| self.hello.clone())
                })
                .await
            }
            Method::Shutdown => {
                self.retire(End::Stopped).await;
                typed::<call::Shutdown>(request, async |_| Ok(ShuttingDown { shutting_down: true }))
                    .await
            }
            Method::List => {
                let session = self.session.get().filter(|_| !self.retiring.get());
                typed::<call::List>(request, async |_| {
                    Ok(Vec::from_iter(session.map(|it| it.info())))
                })
                .await
            }
            Method::Info => {
                typed::<call::Info>(request, async |it| Ok(self.session(&it.thread_id)?.info()))
                    .await
            }
            Method::Configure => {
                typed::<call::Configure>(request, async |it| self.configure(it).await).await
            }
            Method::Kill => typed::<call::Kill>(request, async |it| Ok(self.kill(it).await)).await,
            Method::Interrupt => {
                typed::<call::Interrupt>(request, async |it| {
                    self.session(&it.thread_id)?.interrupt(&it).await
                })
                .await
            }
            Method::ReadOutput => {
                typed::<call::ReadOutput>(request, async |it| {
                    check_key("consumer_id", &it.consumer_id, Code::INVALID_PARAMS)?;
                    self.session(&it.thread_id)?.read_journal(it.consumer_id)
                })
                .await
            }
            Method::RunAction => {
                typed::<call::RunAction>(request, async |it| {
                    let keys = [("request_key", &it.request_key), ("consumer_id", &it.consumer_id)];
                    let cancellation =
                        it.options.cancellation_key.iter().map(|key| ("cancellation_key", key));
                    keys.into_iter()
                        .chain(cancellation)
                        .try_for_each(|(name, key)| check_key(name, key, Code::INTERNAL))?;
                    self.session_or_new(&it.command.thread_id, || it.snapshot.clone())?
                        .run_once(it)
                        .await
                })
                .await
            }
            Method::CancelAction => {
                typed::<call::CancelAction>(request, async |it| {
                    check_key("cancellation_key", &it.cancellation_key, Code::INVALID_PARAMS)?;
                    let is_ours = it
                        .expected_guardian_epoch
                        .is_none_or(|epoch| epoch == self.hello.daemon_epoch);
                    Ok(is_ours
                        && self
                            .session(&it.thread_id)
                            .is_ok_and(|session| session.cancel(it.cancellation_key)))
                })
                .await
            }
            Method::Start => {
                typed::<call::Start>(request, async |it| {
                    check_key("key", &it.key, Code::INVALID_PARAMS)?;
                    let snapshot =
                        || Snapshot::new("", it.workspace_root.clone().unwrap_or_default());
                    self.session_or_new(&it.thread_id, snapshot)?.start_job(it)
                })
                .await
            }
            Method::Read => {
                let params = request.params::<call::Read>()?;
                self.check_name(&params.thread_id)?;
                super::streams::read(&self.recorder, self.session.get(), params)
                    .await
                    .map(Reply::Output)
            }
            Method::Input => {
                typed::<call::Input>(request, async |it| {
                    self.session(&it.thread_id)?.input(it).await
                })
                .await
            }
            Method::View => {
                typed::<call::View>(request, async |it| self.session(&it.thread_id)?.view(it.size))
                    .await
            }
            Method::Stop => {
                typed::<call::Stop>(request, async |it| {
                    self.check_open(&it.thread_id)?;
                    self.session(&it.thread_id)?.stop_job(&it.id).await
                })
                .await
            }
            _ => Err(Code::METHOD_NOT_FOUND.because("method not found")),
        }
    }
}

fn check_key(name: &str, key: &str, code: Code) -> Result<(), RpcError> {
    if key.len() > MAX_KEY_BYTES {
        return Err(code.because(format!("{name} is longer than {MAX_KEY_BYTES} bytes")));
    }
    Ok(())
}

impl Guardian {
    fn check_name(&self, name: &str) -> Result<(), RpcError> {
        if ThreadId::new(name)? == self.name { Ok(()) } else { Err(RpcError::session_not_found()) }
    }

    fn check_open(&self, name: &str) -> Result<(), RpcError> {
        if self.retiring.get() {
            return Err(Code::RETIRING.because("the session's guardian is ending; try again"));
        }
        self.check_name(name)
    }

    fn session(&self, name: &str) -> Result<&Rc<Session>, RpcError> {
        self.check_name(name)?;
        self.session.get().filter(|_| !self.retiring.get()).ok_or_else(RpcError::session_not_found)
    }

    fn session_or_new(
        &self,
        name: &str,
        snapshot: impl FnOnce() -> Snapshot,
    ) -> Result<&Rc<Session>, RpcError> {
        self.check_open(name)?;
        if let Some(session) = self.session.get() {
            return Ok(session);
        }
        let mut snapshot = Snapshot { chat_id: self.name.to_string(), ..snapshot() };
        if snapshot.workspace_root.is_empty() {
            snapshot.workspace_root =
                std::env::home_dir().unwrap_or("/".into()).to_string_lossy().into();
        }
        let session =
            Session::new(snapshot, self.hello.daemon_epoch.clone(), self.recorder.clone())
                .map_err(|error| {
                    Code::INTERNAL.because(format!("cannot open a terminal: {error}"))
                })?;
        self.recorder.announce();
        Ok(self.session.get_or_init(|| Rc::new(session)))
    }

    async fn configure(
        &self,
        ConfigureParams { snapshot, transition }: ConfigureParams,
    ) -> Result<Configured, RpcError> {
        let existed = self.session.get().is_some();
        if !existed && transition != Transition::FirstCall {
            return Err(Code::INTERNAL.because("there is no such session to reconfigure"));
        }
        let session = self.session_or_new(&snapshot.chat_id, || snapshot.clone())?;
        let configured = match transition {
            Transition::FirstCall if existed => Ok(()),
            _ => session.configure(snapshot, transition).await,
        };
        configured.map_err(|error| Code::INTERNAL.because(error))?;
        self.recorder.touch();
        let attached_existing = existed && transition == Transition::FirstCall;
        Ok(Configured { attach_hint: None, snapshot: Some(session.snapshot()), attached_existing })
    }

    /// No command can start between the test and the retirement, since nothing is awaited there.
    async fn kill(&self, params: SessionParams) -> bool {
        let session = self.session(&params.thread_id).ok();
        if params.only_if_idle && session.is_some_and(|session| session.info().is_busy()) {
            return false;
        }
        self.retire(End::Stopped).await;
        session.is_some()
    }
}

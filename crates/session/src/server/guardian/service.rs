//! From a request to the front that answers it.

use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use sandwire_session_proto::follow::{FollowParams, Input, Launch, Stdio, Subject};
use sandwire_session_proto::jobs::{TerminateParams, Terminated};
use sandwire_session_proto::stream::End;
use sandwire_session_proto::{
    Code, ConfigureParams, Configured, MAX_KEY_BYTES, Method, RpcError, SessionParams,
    ShuttingDown, Snapshot, ThreadId, Transition, call,
};

use super::core::{Session, StartupFiles, Termination};
use super::streams::{self, Found};
use super::winx::Winx;
use super::{Guardian, Life};
use crate::server::rpc::{Exchange, Reply, Service, internal, reply, typed};

impl Service for Guardian {
    type Conversation = ();

    async fn answer(&self, (): &mut (), exchange: Exchange<'_>) -> Result<Reply, RpcError> {
        let request = exchange.request;
        match exchange.method {
            Method::Hello => Ok(reply::<call::Hello>(request, &self.hello)),
            Method::Negotiate => {
                self.check_open(&request.params::<call::Negotiate>()?.thread_id)?;
                Ok(reply::<call::Negotiate>(request, &self.hello))
            }
            Method::Shutdown => {
                self.retire(End::Stopped).await;
                Ok(reply::<call::Shutdown>(request, &ShuttingDown { shutting_down: true }))
            }
            Method::Kill => typed::<call::Kill>(request, async |it| Ok(self.kill(it).await)).await,
            method if method.is_sandwires() => self.answer_streams(exchange).await,
            _ => self.answer_winx(exchange).await,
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
    async fn answer_winx(&self, exchange: Exchange<'_>) -> Result<Reply, RpcError> {
        let request = exchange.request;
        Ok(match exchange.method {
            Method::List => {
                let info = self.winx(self.name.as_str()).map(Winx::info);
                reply::<call::List>(request, &Vec::from_iter(info))
            }
            Method::Info => {
                let params = request.params::<call::Info>()?;
                reply::<call::Info>(request, &self.winx(&params.thread_id)?.info())
            }
            Method::Configure => {
                let configured = self.configure(request.params::<call::Configure>()?).await?;
                reply::<call::Configure>(request, &configured)
            }
            Method::Interrupt => {
                let params = request.params::<call::Interrupt>()?;
                let interrupted = self.winx(&params.thread_id)?.interrupt(&params).await?;
                reply::<call::Interrupt>(request, &interrupted)
            }
            Method::ReadOutput => {
                let params = request.params::<call::ReadOutput>()?;
                check_key("consumer_id", &params.consumer_id, Code::INVALID_PARAMS)?;
                let journal = self.winx(&params.thread_id)?.read_journal(params.consumer_id)?;
                reply::<call::ReadOutput>(request, &journal)
            }
            Method::RunAction => {
                let params = request.params::<call::RunAction>()?;
                check_key("request_key", &params.request_key, Code::INTERNAL)?;
                check_key("consumer_id", &params.consumer_id, Code::INTERNAL)?;
                if let Some(key) = &params.options.cancellation_key {
                    check_key("cancellation_key", key, Code::INTERNAL)?;
                }
                let name = &params.command.thread_id;
                let winx = self.open_session(name, &params.snapshot, self.winx_files)?;
                reply::<call::RunAction>(request, &winx.run_once(params).await?)
            }
            Method::CancelAction => {
                let params = request.params::<call::CancelAction>()?;
                check_key("cancellation_key", &params.cancellation_key, Code::INVALID_PARAMS)?;
                let expected = params.expected_guardian_epoch;
                let is_marked = expected.is_none_or(|epoch| epoch == self.hello.daemon_epoch)
                    && self
                        .winx(&params.thread_id)
                        .is_ok_and(|it| it.cancel(params.cancellation_key));
                reply::<call::CancelAction>(request, &is_marked)
            }
            _ => return Err(Code::METHOD_NOT_FOUND.because("method not found")),
        })
    }

    async fn answer_streams(&self, exchange: Exchange<'_>) -> Result<Reply, RpcError> {
        let request = exchange.request;
        Ok(match exchange.method {
            Method::Start => {
                let job = request.params::<call::Start>()?;
                let launch =
                    Launch { job, stdio: Stdio::Terminal, queue: false, ..Default::default() };
                reply::<call::Start>(request, &self.start(launch, None).await?.describe())
            }
            Method::Follow => self.follow(request.params::<call::Follow>()?, exchange).await?,
            Method::Read => {
                let params = request.params::<call::Read>()?;
                self.check_name(&params.thread_id)?;
                Reply::Output(self.streams.read(self.any_session(), params).await?)
            }
            Method::Input => {
                let params = request.params::<call::Input>()?;
                let session = self.session(&params.thread_id)?;
                reply::<call::Input>(request, &self.streams.press(session, params).await?)
            }
            Method::View => {
                let params = request.params::<call::View>()?;
                let session = self.session(&params.thread_id)?;
                reply::<call::View>(request, &self.streams.view(session, &params).await)
            }
            Method::InterruptJob => {
                let params = request.params::<call::InterruptJob>()?;
                let session = self.session(&params.thread_id)?;
                reply::<call::InterruptJob>(request, &streams::interrupt(session, &params.id).await)
            }
            Method::Stop => {
                let params = request.params::<call::Stop>()?;
                self.check_open(&params.thread_id)?;
                let session = self.session(&params.thread_id)?;
                reply::<call::Stop>(request, &streams::stop(session, &params.id).await?)
            }
            Method::Jobs => {
                let jobs = self.streams.jobs(self.name.as_str(), self.any_session()).await?;
                reply::<call::Jobs>(request, &jobs)
            }
            Method::Wait => {
                let params = request.params::<call::Wait>()?;
                self.check_name(&params.thread_id)?;
                self.streams.wait(self.any_session(), (request.id, &params), exchange.link).await?
            }
            Method::Terminate => {
                let terminated = self.terminate(request.params::<call::Terminate>()?).await?;
                reply::<call::Terminate>(request, &terminated)
            }
            _ => return Err(Code::METHOD_NOT_FOUND.because("method not found")),
        })
    }

    async fn follow(
        &self,
        params: FollowParams,
        exchange: Exchange<'_>,
    ) -> Result<Reply, RpcError> {
        self.check_name(&params.thread_id)?;
        check_key("reader", &params.reader, Code::INVALID_PARAMS)?;
        if let Some(input) = &params.input {
            check_key("writer", &input.writer, Code::INVALID_PARAMS)?;
        }
        let call = (exchange.request.id, &params);
        match &params.subject {
            Subject::Start(launch) => {
                let found = self.start(Launch::clone(launch), params.input.as_ref()).await?;
                self.streams.follow_job(self.any_session(), found, call, exchange.link).await
            }
            Subject::Read(source) => {
                self.streams.follow_source(self.any_session(), source, call, exchange.link).await
            }
        }
    }

    async fn start(&self, mut launch: Launch, input: Option<&Input>) -> Result<Found, RpcError> {
        if let Some(workspace) = &mut launch.job.workspace_root
            && let Ok(rest) = Path::new(workspace).strip_prefix("~")
            && let Some(home) = std::env::home_dir()
        {
            *workspace = home.join(rest).components().as_path().to_string_lossy().into();
        }
        let params = &launch.job;
        check_key("key", &params.key, Code::INVALID_PARAMS)?;
        let snapshot = Snapshot::new("", params.workspace_root.clone().unwrap_or_default());
        let is_solitary = params.solitary;
        let is_new = self.any_session().is_none();
        let workspace = &snapshot.workspace_root;
        if is_new && params.cwd.is_none() && !workspace.is_empty() && !Path::new(workspace).is_dir()
        {
            return Err(Code::REFUSED.because(format!(
                "nothing ran, because a session cannot begin in {workspace}: it is gone, or its name \
                 is not UTF-8"
            )));
        }
        let session =
            &self.open_session(&params.thread_id, &snapshot, StartupFiles::Login)?.session;
        let started = streams::start(session, launch, input).await;
        if is_solitary && is_new {
            self.end_with(started.as_ref().ok().and_then(Found::held).cloned());
        }
        started
    }

    fn check_name(&self, name: &str) -> Result<(), RpcError> {
        if ThreadId::new(name)? == self.name { Ok(()) } else { Err(RpcError::session_not_found()) }
    }

    fn check_open(&self, name: &str) -> Result<(), RpcError> {
        if self.is_retiring() {
            return Err(Code::RETIRING.because("the session's guardian is ending; try again"));
        }
        self.check_name(name)
    }

    /// Even one that is ending, whose output can still be read.
    pub(super) fn any_session(&self) -> Option<&Session> {
        self.winx.get().map(|winx| &*winx.session)
    }

    fn winx(&self, name: &str) -> Result<&Winx, RpcError> {
        self.check_name(name)?;
        self.winx.get().filter(|_| !self.is_retiring()).ok_or_else(RpcError::session_not_found)
    }

    fn session(&self, name: &str) -> Result<&Rc<Session>, RpcError> {
        Ok(&self.winx(name)?.session)
    }

    /// Creates the session from `snapshot`, unless it exists.
    fn open_session(
        &self,
        name: &str,
        snapshot: &Snapshot,
        files: StartupFiles,
    ) -> Result<&Winx, RpcError> {
        self.check_open(name)?;
        if let Some(winx) = self.winx.get() {
            return Ok(winx);
        }
        let mut snapshot = Snapshot { chat_id: self.name.to_string(), ..snapshot.clone() };
        if snapshot.workspace_root.is_empty() {
            let home = std::env::home_dir().filter(|home| home.is_dir());
            snapshot.workspace_root = home.unwrap_or("/".into()).to_string_lossy().into();
        }
        let session = Session::new(snapshot, files, self.recorder.clone())
            .map_err(|error| internal(format!("cannot open a terminal: {error}")))?;
        self.life.send_replace(Life::Serving);
        Ok(self.winx.get_or_init(|| Winx::new(session, self.hello.daemon_epoch.clone())))
    }

    async fn configure(
        &self,
        ConfigureParams { snapshot, transition }: ConfigureParams,
    ) -> Result<Configured, RpcError> {
        let existed = self.winx.get().is_some();
        if !existed && transition != Transition::FirstCall {
            return Err(internal("there is no such session to reconfigure"));
        }
        let winx = self.open_session(&snapshot.chat_id, &snapshot, self.winx_files)?;
        let attached_existing = existed && transition == Transition::FirstCall;
        if !attached_existing {
            winx.configure(snapshot, transition).await?;
        }
        self.recorder.touch();
        let snapshot = Some(winx.session.snapshot());
        Ok(Configured { attach_hint: None, snapshot, attached_existing })
    }

    async fn terminate(&self, params: TerminateParams) -> Result<Terminated, RpcError> {
        let session = self.session(&params.thread_id)?;
        let termination = Termination::new(params.signal, Duration::from_millis(params.grace_ms));
        let Some(name) = params.id else {
            session.terminate(termination).await;
            self.retire(End::Stopped).await;
            return Ok(Terminated::default());
        };
        let job = streams::terminate(session, &name, termination).await?;
        Ok(Terminated { job: Some(job), ..Default::default() })
    }

    /// No command can start between the test and the retirement, since nothing is awaited there.
    async fn kill(&self, params: SessionParams) -> bool {
        let winx = self.winx(&params.thread_id).ok();
        if params.only_if_idle && winx.is_some_and(|winx| winx.info().is_busy()) {
            return false;
        }
        self.retire(End::Stopped).await;
        winx.is_some()
    }
}

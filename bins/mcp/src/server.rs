//! The way of a call: from the host, past the policy, to its tool, and back.

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ProgressNotificationParam, ServerCapabilities,
    ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use sandwire::hooks::Gate;
use tokio::time::{Instant, sleep};

use crate::error::Error;
use crate::place::Place;
use crate::policy::{Clearance, Policy};
use crate::tools::{self, Answer, Call, Tool};
use crate::workspace::Workspace;
use crate::{arguments, host};

const INSTRUCTIONS: &str = "These tools work in a sandbox, which may be another machine with other \
    files than your own tools see. `run` has a lasting shell there. Relative paths in all of these \
    tools begin at that shell's directory.";

/// Hosts that restart their timeout at each notification wait at least ten times as long.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) struct Server {
    workspace: Arc<Workspace>,
    policy: Option<Policy>,
}

/// A `tools/call`, as the host has sent it.
pub(crate) struct Request {
    pub(crate) params: CallToolRequestParams,
    pub(crate) context: RequestContext<RoleServer>,
}

impl Server {
    pub(crate) fn new(workspace: Workspace, gate: Option<Gate>) -> Self {
        let workspace = Arc::new(workspace);
        Self { policy: gate.map(|gate| Policy::new(gate, workspace.clone())), workspace }
    }

    async fn dispatch(&self, request: &Request) -> Result<CallToolResult, Error> {
        match &*request.params.name {
            tools::Run::NAME => self.call::<tools::Run>(request).await,
            tools::Jobs::NAME => self.call::<tools::Jobs>(request).await,
            tools::JobOutput::NAME => self.call::<tools::JobOutput>(request).await,
            tools::JobWait::NAME => self.call::<tools::JobWait>(request).await,
            tools::JobInput::NAME => self.call::<tools::JobInput>(request).await,
            tools::JobKill::NAME => self.call::<tools::JobKill>(request).await,
            tools::Read::NAME => self.call::<tools::Read>(request).await,
            tools::Write::NAME => self.call::<tools::Write>(request).await,
            tools::Edit::NAME => self.call::<tools::Edit>(request).await,
            tools::Grep::NAME => self.call::<tools::Grep>(request).await,
            tools::Find::NAME => self.call::<tools::Find>(request).await,
            name => Err(self.refuse(request, Error::NoSuchTool(name.into()))),
        }
    }

    async fn call<T: Tool>(&self, request: &Request) -> Result<CallToolResult, Error> {
        let prepared = self.prepare::<T>(request).await;
        let (mut tool, place) = prepared.map_err(|error| self.refuse(request, error))?;
        let mut clearance = Clearance::default();
        if let Some(policy) = &self.policy {
            clearance = policy.check(&mut tool, &place, request).await?;
        }
        let context = clearance.context.take();
        let call = Call {
            workspace: self.workspace.clone(),
            place,
            cancelled: request.context.ct.clone(),
            clearance,
        };
        let answer = tool.call(call).await?;
        let mut result = CallToolResult::success(answer.content());
        result.content.extend(context.map(ContentBlock::text));
        if host::gets_structures(&request.context) {
            result.structured_content = serde_json::to_value(answer).ok();
        }
        Ok(result)
    }

    async fn prepare<T: Tool>(&self, request: &Request) -> Result<(T, Place), Error> {
        let mut tool: T = arguments::parse(request.params.arguments.clone().unwrap_or_default())?;
        let place = self.workspace.place().await?;
        tool.normalize(&place);
        Ok((tool, place))
    }

    fn refuse(&self, request: &Request, error: Error) -> Error {
        if let Some(policy) = &self.policy {
            policy.record_refusal(request, &error);
        }
        error
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("sandwire", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _page: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let mut tools = tools::describe_all();
        if !host::gets_structures(&context) {
            for tool in &mut tools {
                tool.output_schema = None;
            }
        }
        Ok(ListToolsResult::with_all_items(tools))
    }

    async fn call_tool(
        &self,
        params: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let request = Request { params, context };
        let outcome = tokio::select! {
            biased;
            outcome = Box::pin(self.dispatch(&request)) => outcome,
            () = request.context.ct.cancelled() => Err(Error::Cancelled),
            outcome = report_progress(&request.context) => outcome,
        };
        match outcome {
            Ok(result) => Ok(result.into()),
            Err(Error::MustAsk(question)) => Ok((*question).into()),
            Err(error @ Error::NoSuchTool(_)) => {
                Err(ErrorData::invalid_params(error.to_string(), None))
            }
            Err(error) => {
                Ok(CallToolResult::error(vec![ContentBlock::text(error.for_model())]).into())
            }
        }
    }
}

/// Never returns.
async fn report_progress<T>(context: &RequestContext<RoleServer>) -> T {
    let Some(token) = context.meta.get_progress_token() else {
        return std::future::pending().await;
    };
    let began = Instant::now();
    loop {
        sleep(PROGRESS_INTERVAL).await;
        let seconds = began.elapsed().as_secs();
        let progress = ProgressNotificationParam::new(token.clone(), seconds as f64)
            .with_message(format!("Waiting for the sandbox: {seconds} s"));
        _ = context.peer.notify_progress(progress).await;
    }
}

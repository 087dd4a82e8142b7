//! A call as an event for the hook rules, and what follows from their decision.

use std::sync::Arc;

use futures::future::BoxFuture;
use futures::{FutureExt, TryStreamExt};
use sandwire::fs;
use sandwire::hooks::proto::{self, Event, Kind, Provider, Verdict};
use sandwire::hooks::{DirEntry, FarDisk, Gate, HandlerError};
use sandwire::transport::Printable;
use serde_json::value::{RawValue, to_raw_value};
use sha2::{Digest, Sha256};
use tokio::sync::OwnedMutexGuard;

use crate::approval::{self, Approval};
use crate::error::Error;
use crate::place::Place;
use crate::server::Request;
use crate::tools::Tool;
use crate::workspace::Workspace;

/// A line that is typed over many calls is judged whole up to this length, a terminal's own limit.
const MAX_UNFINISHED_BYTES: usize = 4096;

pub(crate) struct Policy {
    gate: Arc<Gate>,
    workspace: Arc<Workspace>,
}

/// What a call that may go ahead takes with it. The default is for a server without a policy.
#[derive(Default)]
pub(crate) struct Clearance {
    /// A handler's text for the model.
    pub(crate) context: Option<String>,
    judged: Option<Judged>,
    typing: Option<Typing>,
}

struct Judged {
    gate: Arc<Gate>,
    event: Arc<Event>,
    is_approved: bool,
}

/// No other call types into the job while this lives.
struct Typing {
    unfinished_line: OwnedMutexGuard<String>,
    before: String,
}

impl Policy {
    pub(crate) fn new(gate: Gate, workspace: Arc<Workspace>) -> Self {
        Self { gate: Arc::new(gate), workspace }
    }

    /// A handler may rewrite `tool`.
    pub(crate) async fn check<T: Tool>(
        &self,
        tool: &mut T,
        place: &Place,
        request: &Request,
    ) -> Result<Clearance, Error> {
        let mut event = self.event(request, &to_raw_value(tool)?, place);
        let mut typing = None;
        if let (Some(job), Some(call)) = (tool.types_into(), &mut event.tool) {
            let job = self.workspace.memory.job(job);
            let unfinished_line = job.unfinished_line.lock_owned().await;
            call.typed_before.clone_from(&unfinished_line);
            event.session.cwd = job.directory.unwrap_or(event.session.cwd);
            typing = Some(Typing { before: unfinished_line.clone(), unfinished_line });
        }
        let mut event = Arc::new(event);
        let decision = self.gate.decide(&event, &*self.workspace).await;
        if decision.verdict == Some(Verdict::Deny) {
            return Err(Error::Denied(decision.reason));
        }
        if let Some(input) = &decision.input {
            *tool = serde_json::from_str(input.get()).map_err(Error::BadRewrite)?;
            tool.normalize(place);
            event = Arc::new(event.rewritten(&to_raw_value(tool)?));
        }
        let is_approved = decision.verdict == Some(Verdict::Ask);
        if is_approved {
            self.get_approval(&event, decision.reason, request).await?;
        }
        if let (Some(typing), Some(call)) = (&mut typing, &event.tool) {
            let line = call.unfinished_line();
            *typing.unfinished_line = line[..line.floor_char_boundary(MAX_UNFINISHED_BYTES)].into();
        }
        let judged = Judged { gate: self.gate.clone(), event, is_approved };
        Ok(Clearance { context: decision.context, judged: Some(judged), typing })
    }

    /// For a call that has failed before the rules could see it.
    pub(crate) fn record_refusal(&self, request: &Request, error: &Error) {
        let Ok(input) = to_raw_value(&request.params.arguments) else { return };
        let event = self.event(request, &input, &Place::default());
        if let Err(error) = self.gate.record_refusal(&event, error.to_string()) {
            tracing::error!("cannot write the audit log: {error}");
        }
    }

    fn event(&self, request: &Request, input: &RawValue, place: &Place) -> Event {
        let mut event = Event::new(Provider::Mcp, Kind::ToolPre);
        event.hook = "tools/call".into();
        event.session.id = self.workspace.session().into();
        event.session.cwd.clone_from(&place.directory);
        event.project.clone_from(&place.project);
        event.home.clone_from(&place.home);
        let id = request.context.id.to_string();
        let name = request.params.name.to_string();
        event.tool = Some(proto::Tool::of_mcp_server(&event.session, id, name, input));
        event
    }

    async fn get_approval(
        &self,
        event: &Event,
        reason: String,
        request: &Request,
    ) -> Result<(), Error> {
        let question = question(event, &reason);
        let input = event.tool.as_ref().map_or("", |tool| tool.input.get());
        let fingerprint = hex::encode(Sha256::digest(format!("{question}\0{input}")));
        let (verdict, outcome) = match approval::ask(request, question, fingerprint).await {
            Approval::Pending(question) => return Err(Error::MustAsk(question)),
            Approval::Given => (Verdict::Allow, Ok(())),
            Approval::Refused => (Verdict::Deny, Err(Error::Declined)),
            Approval::Impossible => (Verdict::Deny, Err(Error::CannotAsk(reason))),
        };
        let why = outcome.as_ref().map_or_else(Error::to_string, |()| "the user approved".into());
        self.gate.record_answer(event, verdict, why).map_err(Error::Unrecorded)?;
        outcome
    }
}

fn question(event: &Event, reason: &str) -> String {
    let Some(tool) = &event.tool else { return reason.into() };
    let directory = tool.directory().unwrap_or_else(|| event.session.cwd.clone());
    let mut shown = tool.subjects();
    shown.extend(tool.stdin().map(|stdin| format!("with this input:\n{stdin}")));
    let shown = shown.join("\n");
    let lines: Vec<_> = shown.lines().map(|line| Printable(line).to_string()).collect();
    format!(
        "Allow `{}` in the sandbox, in {}?\n\n{}\n\n{reason}",
        tool.name,
        Printable(directory),
        lines.join("\n")
    )
}

impl Clearance {
    /// Whether a search of `root` may show the lines of the file `path`. A file that the policy
    /// asks about is shown only if the user has just approved a search of such a place.
    pub(crate) fn may_show(&self, root: &str, path: &str) -> bool {
        let Some(Judged { gate, event, is_approved }) = &self.judged else { return true };
        match gate.verdict_on_found(event, path) {
            Some(Verdict::Deny) => false,
            Some(Verdict::Ask) => {
                *is_approved && gate.verdict_on_found(event, root) == Some(Verdict::Ask)
            }
            _ => true,
        }
    }

    /// None of the call's text has reached its job.
    pub(crate) fn undo_typing(&mut self) {
        if let Some(Typing { mut unfinished_line, before }) = self.typing.take() {
            *unfinished_line = before;
        }
    }
}

impl FarDisk for Workspace {
    fn list<'a>(
        &'a self,
        directory: &'a str,
        most: usize,
    ) -> BoxFuture<'a, Result<Vec<DirEntry>, HandlerError>> {
        let listing = async move {
            let mut pages = std::pin::pin!(self.files().await?.list_pages(directory));
            let mut entries = Vec::new();
            while entries.len() < most {
                match pages.try_next().await {
                    Ok(Some(page)) => entries.extend(page.into_iter().map(|entry| DirEntry {
                        is_directory: entry.kind == fs::proto::Kind::Dir,
                        name: entry.name,
                    })),
                    Ok(None) | Err(fs::Error::File { .. }) => break,
                    Err(error) => return Err(error.into()),
                }
            }
            Ok(entries)
        };
        listing.boxed()
    }
}

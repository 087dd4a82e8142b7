use crate::decision::Capabilities;
use crate::json::{Json, Member, object, pick, value};
use crate::{Body, Decision, Event, Fault, Inventory, Kind, Subagent, Tool, Usage, Verdict};

pub(super) const HOOKS: &[(&str, Kind)] = &[
    ("tool.execute.before", Kind::ToolPre),
    ("tool.execute.after", Kind::ToolPost),
    ("chat.message", Kind::Prompt),
    ("permission.asked", Kind::Permission),
    ("session.created", Kind::SessionStart),
    ("server.instance.disposed", Kind::SessionEnd),
    ("session.idle", Kind::AgentStop),
    ("experimental.session.compacting", Kind::CompactPre),
    ("session.compacted", Kind::CompactPost),
    ("chat.params", Kind::ModelRequest),
    ("chat.headers", Kind::ModelRequest),
    ("experimental.text.complete", Kind::ModelResponse),
    ("tui.toast.show", Kind::Notification),
    ("file.edited", Kind::FileEdited),
];

pub(crate) fn read(mut event: Box<Event>, input: Json, output: Json) -> Result<Body, Fault> {
    let [session, directory, worktree, parent, info, name, call, part] = input.members([
        "sessionID",
        "directory",
        "worktree",
        "parentID",
        "info",
        "tool",
        "callID",
        "part",
    ]);
    let [args, error, message, parts] = output.members(["args", "error", "message", "parts"]);
    let [own_id, own_parent] = if event.kind == Kind::SessionStart { info } else { Json(None) }
        .members(["id", "parentID"]);
    event.session.id = session.or(message.get("sessionID")).or(own_id).text();
    event.session.cwd = directory.or(worktree).text();
    // Outside a repository the host calls the whole file system its worktree.
    event.project = match worktree.text() {
        root if root.is_empty() || root == "/" => directory.text(),
        root => root,
    };
    if parent.or(own_parent).parse::<String>().is_some() {
        event.subagent = Some(Subagent { id: event.session.id.clone(), ..Subagent::default() });
    }
    match event.kind {
        Kind::ToolPre | Kind::ToolPost => {
            let mut tool = Tool::from_json(&event.session, call.text(), name.text(), args);
            if event.kind == Kind::ToolPost {
                (tool.output, tool.error) = (output.owned(), error.described());
            }
            event.tool = Some(tool);
        }
        Kind::Permission => {
            let [old, new, metadata] = input.members(["type", "permission", "metadata"]);
            event.tool = Some(Tool::from_json(
                &event.session,
                call.or(name.get("callID")).text(),
                new.or(old).text(),
                metadata,
            ));
        }
        Kind::Prompt if !parts.is_none_or(&['[']) => return Err(Fault::Mistyped("prompt")),
        Kind::Prompt => {
            let texts = parts
                .items()
                .map(|part| part.members(["type", "text"]))
                .filter(|[kind, _]| kind.text() == "text");
            event.prompt = texts
                .map(|[_, text]| text.described())
                .filter(|text| !text.is_empty())
                .collect::<Vec<_>>()
                .join("\n");
        }
        Kind::SessionStart if event.subagent.is_some() => event.kind = Kind::SubagentStart,
        Kind::AgentStop => {
            let [message, usage] = input.members(["finalMessage", "usage"]);
            (event.final_message, event.usage) = (message.text(), read_usage(usage));
            if event.subagent.is_some() {
                event.kind = Kind::SubagentStop;
            }
        }
        Kind::FileEdited => event.path = input.get("file").text(),
        Kind::Notification => event.message = input.get("message").text(),
        _ if event.hook == "initialize" => {
            let inventory = input.get("mcp").parse().map(|servers| Inventory::new(servers, true));
            return Ok(Body::Initialize {
                directory: event.session.cwd,
                project: event.project,
                inventory,
            });
        }
        _ if event.hook == "message.part.updated" => read_failure(&mut event, part),
        _ => {}
    }
    Ok(Body::Event(event))
}

fn read_failure(event: &mut Event, part: Json) {
    let [kind, session, call, name, state] =
        part.members(["type", "sessionID", "callID", "tool", "state"]);
    let [status, input, error] = state.members(["status", "input", "error"]);
    if kind.text() == "tool" && status.text() == "error" {
        (event.kind, event.session.id) = (Kind::ToolError, session.text());
        event.tool = Some(Tool {
            error: error.described(),
            ..Tool::from_json(&event.session, call.text(), name.text(), input)
        });
    }
}

fn read_usage(usage: Json) -> Option<Usage> {
    let [cost, tokens] = usage.members(["cost", "tokens"]);
    let [cache_read, cache_write] =
        tokens.get("cache").members(["read", "write"]).map(|count| count.parse().unwrap_or(0));
    Some(Usage { cache_read, cache_write, cost: cost.parse(), ..tokens.parse()? })
}

pub(crate) fn capabilities(kind: Kind) -> Option<Capabilities> {
    let deny = Capabilities { verdicts: &[Verdict::Deny], ..Capabilities::default() };
    match kind {
        Kind::ToolPre => Some(Capabilities { input: true, ..deny }),
        Kind::Prompt => Some(Capabilities { context: true, ..deny }),
        Kind::Permission => Some(deny),
        Kind::ToolPost | Kind::ToolError => {
            Some(Capabilities { output: true, ..Capabilities::default() })
        }
        _ => None,
    }
}

/// The reply's `output` and `error`.
pub(crate) fn reply(decision: Decision, event: &Event) -> [Member; 2] {
    let error = decision.reason_for(Verdict::Deny).and_then(value);
    let parts = decision.context.and_then(|text| {
        let added =
            object([("type", value("text")), ("text", value(text)), ("synthetic", value(true))]);
        let original = pick(&event.raw, ["output"])[0].get("parts").items();
        value(original.map(Json::raw).chain([added.as_deref()]).collect::<Vec<_>>())
    });
    [object([("args", decision.input), ("output", decision.output), ("parts", parts)]), error]
}

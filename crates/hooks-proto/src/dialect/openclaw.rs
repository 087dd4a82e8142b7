use crate::decision::Capabilities;
use crate::json::{Json, Member, object, value};
use crate::{Body, Class, Decision, Event, Fault, Kind, Session, Subagent, Tool, Verdict};

/// How long the user has to answer a question.
const APPROVAL_MS: u32 = 60_000;

/// The longest title and description of a question. The host blocks a call whose question has more.
const TITLE_LETTERS: usize = 80;
const DESCRIPTION_LETTERS: usize = 512;

pub(super) const HOOKS: &[(&str, Kind)] = &[
    ("before_tool_call", Kind::ToolPre),
    ("after_tool_call", Kind::ToolPost),
    ("before_agent_run", Kind::Prompt),
    ("session_start", Kind::SessionStart),
    ("session_end", Kind::SessionEnd),
    ("agent_end", Kind::AgentStop),
    ("subagent_spawned", Kind::SubagentStart),
    ("subagent_ended", Kind::SubagentStop),
    ("before_compaction", Kind::CompactPre),
    ("after_compaction", Kind::CompactPost),
    ("llm_input", Kind::ModelRequest),
    ("llm_output", Kind::ModelResponse),
];

pub(crate) fn read(mut event: Box<Event>, payload: Json, context: Json) -> Result<Body, Fault> {
    // `cwd` and `agentWorkspaceDir` are what our shim finds in the host's configuration.
    let [id, key, turn, cwd, workspace, agent_workspace, model] = context.members([
        "sessionId",
        "sessionKey",
        "runId",
        "cwd",
        "workspaceDir",
        "agentWorkspaceDir",
        "modelId",
    ]);
    event.project = cwd.or(workspace).or(agent_workspace).text();
    let [own_id, own_turn, name, call, params, result, error, duration, reason] =
        payload.members([
            "sessionId",
            "runId",
            "toolName",
            "toolCallId",
            "params",
            "result",
            "error",
            "durationMs",
            "reason",
        ]);
    event.session = Session {
        id: id.or(key).or(own_id).text(),
        turn: turn.or(own_turn).text(),
        cwd: cwd.or(workspace).text(),
        model: model.text(),
    };
    match event.kind {
        Kind::ToolPre | Kind::ToolPost => {
            let mut tool = Tool::from_json(&event.session, call.text(), name.text(), params);
            if is_code_mode(event.kind, &tool, payload, context) {
                tool.set_class(Class::Other);
            }
            let tool = Tool {
                output: result.owned(),
                error: error.described(),
                duration_ms: duration.parse(),
                ..tool
            };
            if event.kind == Kind::ToolPost && !tool.error.is_empty() {
                event.kind = Kind::ToolError;
            }
            event.tool = Some(tool);
        }
        Kind::Prompt => {
            event.prompt = payload.get("prompt").parse().ok_or(Fault::Mistyped("prompt"))?
        }
        Kind::SessionStart => {
            event.source =
                if payload.get("resumedFrom").text().is_empty() { "startup" } else { "resume" }
                    .into()
        }
        Kind::SessionEnd => event.reason = reason.text(),
        Kind::AgentStop => {
            let [message, usage] = payload.members(["finalMessage", "usage"]);
            (event.final_message, event.usage) = (message.text(), usage.parse());
        }
        Kind::SubagentStart => {
            let [id, r#type] = payload.members(["childSessionKey", "agentId"]).map(Json::text);
            event.subagent = Some(Subagent { id, r#type });
        }
        _ if event.hook == "gate_timeout" => {
            return Ok(Body::GateTimeout { call: call.text(), reason: reason.text() });
        }
        _ => {}
    }
    Ok(Body::Event(event))
}

/// Code Mode's `exec` holds JavaScript, and each tool that the script calls fires its own hook.
fn is_code_mode(kind: Kind, tool: &Tool, payload: Json, context: Json) -> bool {
    if tool.name != "exec" {
        return false;
    }
    // The model writes the input, so that is only trusted afterwards, when the host gives no kind.
    payload.get("toolKind").or(context.get("toolKind")).text() == "code_mode_exec"
        || kind == Kind::ToolPost && tool.json().get("code").0.is_some()
}

impl Tool {
    /// Whether OpenClaw's result says that the call never ran.
    pub fn was_blocked(&self) -> bool {
        Json::of(self.output.as_deref()).get("details").get("status").text() == "blocked"
    }
}

pub(crate) fn capabilities(kind: Kind) -> Option<Capabilities> {
    match kind {
        Kind::ToolPre => Some(Capabilities {
            verdicts: &[Verdict::Deny, Verdict::Ask],
            input: true,
            ..Capabilities::default()
        }),
        Kind::Prompt => {
            Some(Capabilities { verdicts: &[Verdict::Deny], ..Capabilities::default() })
        }
        _ => None,
    }
}

/// The reply's `output`.
pub(crate) fn reply(decision: Decision, kind: Kind) -> Member {
    let denial = decision.reason_for(Verdict::Deny);
    if kind == Kind::Prompt {
        return object([
            ("outcome", value("block")),
            ("reason", value(denial?)),
            ("message", value(denial)),
        ]);
    }
    let approval = decision.reason_for(Verdict::Ask).and_then(|reason| {
        let title = reason.lines().find(|line| !line.trim().is_empty());
        object([
            ("title", value(shortened(title.unwrap_or("Approval required"), TITLE_LETTERS))),
            ("description", value(shortened(reason, DESCRIPTION_LETTERS))),
            ("timeoutMs", value(APPROVAL_MS)),
            ("timeoutBehavior", value("deny")),
        ])
    });
    object([
        ("block", denial.and_then(|_| value(true))),
        ("blockReason", denial.and_then(value)),
        ("requireApproval", approval),
        ("params", decision.input),
    ])
}

/// As much of `text` as the host shows in `limit` letters.
fn shortened(text: &str, limit: usize) -> String {
    const ELLIPSIS: &str = "...";
    if text.chars().map(shown_length).sum::<usize>() <= limit {
        return text.to_owned();
    }
    let mut length = ELLIPSIS.len();
    let fits = |letter: &char| {
        length += shown_length(*letter);
        length <= limit
    };
    text.chars().take_while(fits).collect::<String>() + ELLIPSIS
}

/// At most. The host spells out invisible characters, as `\u{200B}`, before it counts.
fn shown_length(letter: char) -> usize {
    match letter {
        // Hangul's fillers are letters, but blank.
        '\u{115f}' | '\u{1160}' | '\u{3164}' | '\u{ffa0}' => letter.escape_unicode().len(),
        ' '..='~' | '\n' => 1,
        _ if letter.is_alphanumeric() => letter.len_utf16(),
        _ => letter.escape_unicode().len(),
    }
}

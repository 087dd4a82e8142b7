use crate::decision::Capabilities;
use crate::json::{Json, Member, object, pick, value};
use crate::{Body, Decision, Event, Fault, Kind, Session, Subagent, Tool, Verdict};

/// A command in the text of a skill or a slash command, which runs without a tool call.
pub(crate) const SKILL_SHELL: &str = "PreSkillShellCommand";

pub(super) const HOOKS: &[(&str, Kind)] = &[
    ("PreToolUse", Kind::ToolPre),
    (SKILL_SHELL, Kind::ToolPre),
    ("PostToolUse", Kind::ToolPost),
    ("PostToolUseFailure", Kind::ToolError),
    ("UserPromptSubmit", Kind::Prompt),
    ("PermissionRequest", Kind::Permission),
    ("SessionStart", Kind::SessionStart),
    ("SessionEnd", Kind::SessionEnd),
    ("Stop", Kind::AgentStop),
    ("SubagentStart", Kind::SubagentStart),
    ("SubagentStop", Kind::SubagentStop),
    ("PreCompact", Kind::CompactPre),
    ("PostCompact", Kind::CompactPost),
    ("MessageDisplay", Kind::ModelResponse),
    ("Notification", Kind::Notification),
    ("FileChanged", Kind::FileEdited),
];

pub(crate) fn read(mut event: Box<Event>, text: &str) -> Result<Body, Fault> {
    let names = [
        "session_id",
        "prompt_id",
        "cwd",
        "model",
        "agent_id",
        "agent_type",
        "message",
        "source",
        "reason",
        "last_assistant_message",
        "file_path",
    ];
    let [id, turn, cwd, model, agent, r#type, message, source, reason, last, path] =
        pick(text, names).map(Json::text);
    event.session = Session { id, turn, cwd, model };
    event.subagent = (!agent.is_empty()).then_some(Subagent { id: agent, r#type });
    (event.message, event.source, event.reason, event.final_message, event.path) =
        (message, source, reason, last, path);
    if event.kind.has_tool() {
        let names = [
            "tool_use_id",
            "tool_name",
            "tool_input",
            "tool_response",
            "tool_error",
            "error",
            "duration_ms",
        ];
        let [call, name, input, output, tool_error, error, duration] = pick(text, names);
        let tool = Tool::from_json(&event.session, call.text(), name.text(), input);
        event.tool = Some(Tool {
            output: output.owned(),
            error: tool_error.or(error).described(),
            duration_ms: duration.parse(),
            ..tool
        });
    } else if event.kind == Kind::Prompt {
        event.prompt = pick(text, ["prompt"])[0].parse().ok_or(Fault::Mistyped("prompt"))?;
    }
    Ok(Body::Event(event))
}

pub(crate) fn capabilities(kind: Kind) -> Option<Capabilities> {
    use Verdict::{Allow, Ask, Continue, Deny, FlagOutput};
    let least = Capabilities {
        system_message: true,
        stop: kind.has_tool() || kind == Kind::Prompt,
        ..Capabilities::default()
    };
    Some(match kind {
        Kind::ToolPre => {
            Capabilities { verdicts: &[Allow, Ask, Deny], input: true, context: true, ..least }
        }
        Kind::Permission => Capabilities { verdicts: &[Allow, Deny], input: true, ..least },
        Kind::Prompt => Capabilities { verdicts: &[Deny], context: true, ..least },
        Kind::ToolPost | Kind::ToolError => Capabilities {
            verdicts: &[FlagOutput],
            context: true,
            output: kind == Kind::ToolPost,
            ..least
        },
        Kind::AgentStop | Kind::SubagentStop => Capabilities { verdicts: &[Continue], ..least },
        Kind::SessionStart => Capabilities { context: true, ..least },
        Kind::CompactPre => least,
        _ => return None,
    })
}

/// A skill's command either runs as it is written or does not run.
pub(crate) fn fitted_to_skill(decision: Decision) -> Decision {
    let fitted = match decision.verdict {
        Some(Verdict::Ask | Verdict::Deny) => Decision::deny(decision.reason),
        _ if decision.input.is_some() => {
            Decision::deny("a handler rewrote this command, and a skill's cannot be rewritten")
        }
        _ => Decision::default(),
    };
    Decision { system_message: decision.system_message, stop: decision.stop, ..fitted }
}

pub(crate) fn reply(decision: Decision, event: &Event) -> Member {
    let kind = event.kind;
    let is_permission = matches!(kind, Kind::ToolPre | Kind::Permission);
    let (permission, block) =
        if is_permission { (decision.verdict, None) } else { (None, decision.verdict) };
    let explained =
        permission.filter(|verdict| *verdict != Verdict::Allow || !decision.reason.is_empty());
    // Upstream sends only the members after this one, which Claude Code ignores in a permission request.
    let answer = permission.filter(|_| kind == Kind::Permission).and_then(|verdict| {
        object([
            ("behavior", value(verdict)),
            ("message", decision.reason_for(Verdict::Deny).and_then(value)),
            ("updatedInput", decision.input.clone().filter(|_| verdict == Verdict::Allow)),
        ])
    });
    let specific = [
        ("decision", answer),
        ("permissionDecision", permission.and_then(value)),
        ("permissionDecisionReason", explained.and_then(|_| value(&decision.reason))),
        ("updatedInput", decision.input),
        ("additionalContext", decision.context.and_then(value)),
        ("updatedToolOutput", decision.output),
    ];
    let named = HOOKS.iter().find(|hook| hook.0 == event.hook);
    let hook = named
        .or_else(|| HOOKS.iter().find(|hook| hook.1 == kind))
        .filter(|_| specific.iter().any(|member| member.1.is_some()));
    let [a, b, c, d, e, f] = specific;
    object([
        (
            "hookSpecificOutput",
            hook.and_then(|hook| object([("hookEventName", value(hook.0)), a, b, c, d, e, f])),
        ),
        ("decision", block.and_then(|_| value("block"))),
        ("reason", block.and_then(|_| value(&decision.reason))),
        ("continue", decision.stop.as_ref().and_then(|_| value(false))),
        ("stopReason", decision.stop.and_then(value)),
        ("systemMessage", decision.system_message.and_then(value)),
    ])
}

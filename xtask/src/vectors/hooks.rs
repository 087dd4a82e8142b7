use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use sandwire_hooks::proto::{Decision, Event, Kind, Provider};
use sandwire_hooks::{Daemon, Fail, Handler, HandlerError, Policy};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{Tally, Verdict, same};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Recorded {
    name: String,
    provider: String,
    fixture: String,
    handler: serde_json::Map<String, Value>,
    stdin: String,
    stdout: String,
    events: Vec<Value>,
}

const RULE: &str = r"fail = 'open'
[[rule]]
tool = 'shell'
matches = 'rm\s+-rf'
decision = 'deny'
reason = 'no recursive delete'";

/// Where upstream lets a call through, or leaves it unanswered.
const LET_THROUGH: [&str; 5] =
    ["seq_string", "seq_float", "two_values_on_a_line", "timeout_float", "command_as_array"];

/// Where upstream misses a field.
const MISREAD: [&str; 2] = ["opencode/permission_asked", "opencode/v2/session_created"];

pub(super) fn check(dir: &Path, tally: &mut Tally) -> Result<()> {
    let skipped = |reason: &str| Ok(Verdict::Skipped(reason.into()));
    tally.records(&dir.join("framing.ndjson"), |run: Recorded| {
        if LET_THROUGH.contains(&&*run.name) && run.stdout.len() <= "{\"seq\":1}\n".len() {
            return skipped("upstream lets a mistyped gate through");
        }
        run.replay(Policy::parse(RULE, "policy".as_ref())?)
    })?;
    tally.records(&dir.join("decisions.ndjson"), |mut run: Recorded| {
        let (fail, fallback) = (run.handler.remove("fail"), run.handler.remove("ask_fallback"));
        let decision = run.handler.get("decision").cloned().unwrap_or_default();
        if run.handler.contains_key("unsupported")
            || decision == "ask" && run.provider == "opencode" && fallback.is_none()
        {
            return skipped("a setting or a fallback that sandwire does not have");
        } else if decision == "replace-output" {
            run.handler.remove("decision");
        }
        run.stdin = serde_json::from_slice::<Value>(&std::fs::read(
            dir.join("fixtures").join(&run.fixture),
        )?)?
        .to_string();
        let fail = if fail.is_some() { Fail::Closed } else { Fail::Open };
        run.replay(Scripted {
            decision: json!(run.handler).to_string(),
            fail,
            seen: Arc::default(),
        })
    })?;
    tally.records(&dir.join("events.ndjson"), |run: Recorded| {
        let (decision, seen) = (
            if run.stdout.contains("block") {
                r#"{"decision":"deny","reason":"no"}"#
            } else {
                "{}"
            },
            Arc::default(),
        );
        run.replay(Scripted {
            decision: decision.into(),
            fail: Fail::Open,
            seen: Arc::clone(&seen),
        })?;
        if MISREAD.contains(&&*run.name) {
            return skipped("upstream misses a field");
        }
        let mut seen = seen.lock().unwrap().clone();
        seen.sort_by_key(|event| event["seq"].as_i64());
        same(
            seen,
            reworded(&json!(run.events).to_string())?
                .remove(0)
                .as_array()
                .cloned()
                .unwrap_or_default(),
        )
    })
}

impl Recorded {
    fn replay(&self, handler: impl Handler) -> Result<Verdict> {
        let provider = self.provider.parse()?;
        let (daemon, mut stdout) = (Daemon::new(provider, handler), Vec::new());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        match provider {
            Provider::Claude => stdout = runtime.block_on(daemon.answer(self.stdin.as_bytes())),
            _ => runtime.block_on(daemon.serve(self.stdin.as_bytes(), &mut stdout))?,
        }
        let mut replies = reworded(&String::from_utf8(stdout)?)?;
        // The one member that we add, because Claude Code reads no other there.
        for specific in replies.iter_mut().filter_map(|it| it.get_mut("hookSpecificOutput")) {
            specific.as_object_mut().map(|members| members.remove("decision"));
        }
        same(replies, reworded(&self.stdout)?)
    }
}

/// Lines of JSON, with our words for the default reasons.
fn reworded(text: &str) -> Result<Vec<Value>> {
    let text = text
        .replace("blocked by agenthooks handler", "blocked by a sandwire hook")
        .replace(
            "agenthooks: hook handler failed (fail-closed policy)",
            "sandwire could not check this: scripted",
        )
        .replace("agenthooks: hook timed out (fail-closed)", "there was no decision in time");
    Ok(text.lines().map(serde_json::from_str).collect::<Result<_, _>>()?)
}

struct Scripted {
    /// One that does not parse makes the handler fail.
    decision: String,
    fail: Fail,
    seen: Arc<Mutex<Vec<Value>>>,
}

impl Handler for Scripted {
    async fn decide(&self, event: &Arc<Event>, _: Instant) -> Result<Decision, HandlerError> {
        self.seen
            .lock()
            .unwrap()
            .extend((event.kind != Kind::Inventory).then(|| in_recorders_layout(event)));
        Ok(serde_json::from_str(&self.decision).map_err(|_| "scripted")?)
    }

    fn fail(&self) -> Fail {
        self.fail
    }
}

fn in_recorders_layout(event: &Event) -> Value {
    let ours = json!(event);
    let (session, tool) = (&ours["session"], &ours["tool"]);
    let mut theirs = json!({
        "seq": ours["raw"]["seq"], "session": session["id"], "turn": session["turn"], "cwd": session["cwd"], "model": session["model"],
        "agent_id": ours["subagent"]["id"], "agent_type": ours["subagent"]["type"], "error": tool["error"],
        "failed": matches!(event.kind, Kind::ToolPost | Kind::ToolError).then(|| tool["error"].is_string()),
    });
    for name in ["kind", "prompt", "final_message", "path", "message", "source", "reason", "tool"] {
        theirs[name] = ours[name].clone();
    }
    if let Some(tool) = theirs["tool"].as_object_mut() {
        tool.retain(|name, _| !["output", "error", "duration_ms"].contains(&&**name));
    }
    theirs.as_object_mut().unwrap().retain(|_, value| !value.is_null() && value != "");
    theirs
}

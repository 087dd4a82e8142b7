//! Gates under a policy of 50 rules.

use std::fs::File;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::binary;
use crate::measure::{Target, bare_spawn, race, speed_row, time_row};

fn shell_call(n: usize) -> (&'static str, Value) {
    let commands = [
        format!("cargo test -p crate{n} -- --nocapture"),
        format!("git diff HEAD~{n} --stat"),
        format!("cd packages/p{n} && npm run build 2>&1 | tail -20"),
        format!("grep -rn \"fn handle_{n}\" src --include='*.rs' | head"),
        format!("git add -A && git commit -m \"Fix the parser for case {n}\""),
        format!("ls -la build/{n}"),
        format!("python3 -m pytest tests/test_{n}.py -x -q"),
        format!("git push origin topic-{n}"),
        format!("sed -n '{n},+40p' src/main.rs"),
        format!("for f in $(git ls-files '*.md'); do wc -l \"$f\"; done | sort -n | tail -{n}"),
        format!("rm -rf /var/{n}"),
    ];
    (
        "bash",
        json!({"command": commands[n % commands.len()], "description": "One step of the task"}),
    )
}

fn any_call(n: usize) -> (&'static str, Value) {
    let path = format!("/srv/app/src/module{n}/mod.rs");
    match n % 5 {
        0 => ("read", json!({"filePath": path})),
        1 => (
            "edit",
            json!({"filePath": path, "oldString": "let a = 1;\n".repeat(n % 9), "newString": "let b = 2;\n".repeat(n % 13)}),
        ),
        2 => ("grep", json!({"pattern": format!("handle_{n}"), "path": "src"})),
        _ => shell_call(n),
    }
}

fn large_call(n: usize) -> (&'static str, Value) {
    (
        "write",
        json!({"filePath": format!("src/{n}.rs"), "content": "println!(\"a line of code\");\n".repeat(10_000)}),
    )
}

fn feed(command: &mut Command, input: &Path) -> Result<()> {
    let status = command.stdin(File::open(input)?).stdout(Stdio::null()).status()?;
    ensure!(status.success(), "{command:?} ended with {status}");
    Ok(())
}

pub(crate) fn run() -> Result<()> {
    let dir = tempfile::tempdir()?;
    let (policy, input) = (dir.path().join("policy.toml"), dir.path().join("input"));
    std::fs::write(&policy, include_str!("hooks-policy.toml"))?;
    let hooks = |verb, provider| {
        feed(
            Command::new(binary("sandwire-guardian"))
                .args(["hooks", verb, "--provider", provider, "--policy"])
                .arg(&policy),
            &input,
        )
    };
    for (measure, count, call) in [
        ("50,000 pipelined gates, 40% of them shell lines", 50_000, any_call as fn(_) -> _),
        ("50,000, all shell lines", 50_000, shell_call),
        ("100 writes of 300 KB", 100, large_call),
    ] {
        let frame = |n| {
            let (tool, args) = call(n);
            let input = json!({"tool": tool, "sessionID": "ses_0123456789abcdefghijklmnop", "callID": format!("call_{n:024}")});
            format!(
                r#"{{"seq":{n},"hook":"tool.execute.before","input":{input},"output":{{"args":{args}}}}}"#
            ) + "\n"
        };
        let frames: String = (0..count).map(frame).collect();
        std::fs::write(&input, &frames)?;
        let [ours, jq] = race(
            5,
            [&mut || hooks("serve", "opencode"), &mut || {
                feed(Command::new("jq").args(["-c", "{seq}"]), &input)
            }],
        )?;
        speed_row(measure, frames.len(), ours, ("`jq -c '{seq}'`", jq), Target::AtLeast(1.0));
    }
    for (measure, n) in
        [("A whole `hooks run`, no rule matching", 4), ("The same, denied by a regex", 10)]
    {
        let event = json!({"hook_event_name": "PreToolUse", "session_id": "s", "cwd": "/srv/app", "tool_name": "Bash", "tool_input": shell_call(n).1});
        std::fs::write(&input, event.to_string())?;
        let [ours, spawn] = race(300, [&mut || hooks("run", "claude"), &mut bare_spawn])?;
        time_row(measure, ours, ("a bare spawn", spawn), Target::AtMost(5.0));
    }
    Ok(())
}

//! `hooks`, as each host calls it.

mod author;
mod daemon;
mod hosts;
mod policy;

use std::process::Command;

use sandwire_testkit::Run;
use serde_json::{Value, json};

use crate::support::Home;

const NO_DELETE: &str = r#"
[[rule]]
on = ["tool.pre", "prompt.submitted", "permission.request"]
matches = 'rm\s+-rf'
decision = "deny"
reason = "no recursive delete"
"#;

fn project(policy: &str) -> Home {
    let home = Home::new();
    std::fs::write(home.path("policy.toml"), policy).unwrap();
    home
}

fn hooks(home: &Home, verb: &str, provider: &str) -> Command {
    let mut command = home.cli(&["hooks", verb, "--provider", provider, "--policy", "policy.toml"]);
    command.env_remove("XDG_CONFIG_HOME");
    command
}

fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The replies to `frames`, by `seq`.
fn serve(home: &Home, provider: &str, frames: &[String]) -> Vec<Value> {
    let mut replies =
        json_lines(&hooks(home, "serve", provider).feed(frames.join("\n").as_bytes()).ok());
    replies.sort_by_key(|reply| reply["seq"].as_i64());
    replies
}

/// An OpenCode gate.
fn gate(seq: usize, tool: &str, args: impl std::fmt::Display) -> String {
    format!(
        r#"{{"seq":{seq},"hook":"tool.execute.before","input":{{"tool":"{tool}","sessionID":"s","directory":"/p"}},"output":{{"args":{args}}}}}"#
    )
}

fn bash(seq: usize, command: &str) -> String {
    gate(seq, "bash", json!({ "command": command }))
}

fn errors(replies: &[Value]) -> String {
    replies
        .iter()
        .map(|reply| format!("{} {}\n", reply["seq"], reply["error"].as_str().unwrap_or("-")))
        .collect()
}

/// A handler of these kinds that runs a shell script.
fn handler(on: &[&str], script: &str) -> String {
    format!("[[handler]]\non = {}\ncommand = {}\n", json!(on), json!(["sh", "-c", script]))
}

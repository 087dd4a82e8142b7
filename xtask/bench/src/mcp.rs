//! Calls through the MCP server, as a host makes them.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::link::{Bench, round_trips_row};
use crate::measure::{Target, race, succeed, time_row};

pub(crate) fn run() -> Result<()> {
    let bench = Bench::start()?;
    let text: String = (0..200).map(|number| format!("let value_{number} = 1;\n")).collect();
    sandwire_testkit::tree::make(bench.dir.path(), &[("project/small", &text)]);
    local(&bench)?;
    on_link(&bench)
}

fn local(bench: &Bench) -> Result<()> {
    let mut server = bench.ours("sandwire-mcp", "", &["--connect", "local"]);
    let mut host = Host::start(server.env("HOME", bench.dir.path()).env_remove("XDG_STATE_HOME"))?;
    let mut bash = || succeed(Command::new("bash").args(["-c", "true"]).stdin(Stdio::null()));
    let [ours, bash] =
        race(500, [&mut || host.call("run", json!({"command": "true"})), &mut bash])?;
    time_row("`run` of `true`, `local`", ours, ("`bash -c true`", bash), Target::AtMost(1.5));

    let flood = "seq 10000000";
    let mut bash =
        || succeed(Command::new("bash").args(["-c", &format!("{flood} | cat >/dev/null")]));
    let [ours, bash] = race(5, [&mut || host.call("run", json!({"command": flood})), &mut bash])?;
    time_row("`run` with 79 MB of output, `local`", ours, ("into `cat`", bash), Target::None);
    Ok(())
}

fn on_link(bench: &Bench) -> Result<()> {
    let mut host =
        Host::start(&mut bench.ours("sandwire-mcp", "distant", &["--cwd", "~/project"]))?;
    for (tool, arguments) in [
        ("run", json!({"command": "echo hello"})),
        ("read", json!({"path": "small"})),
        ("edit", json!({"path": "small", "old": "value_7 ", "new": "value_7  "})),
        ("write", json!({"path": "other", "content": "text"})),
        ("grep", json!({"pattern": "value_1"})),
        ("find", json!({})),
    ] {
        let [seconds] = race(20, [&mut || host.call(tool, arguments.clone())])?;
        round_trips_row(&format!("`{tool}` on the link"), seconds);
    }
    Ok(())
}

struct Host {
    server: Child,
    answers: BufReader<ChildStdout>,
    next_id: u64,
}

impl Host {
    fn start(server: &mut Command) -> Result<Self> {
        let mut server = server.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let answers = BufReader::new(server.stdout.take().context("no stdout")?);
        let mut host = Self { server, answers, next_id: 0 };
        let client = json!({"name": "bench", "version": "0"});
        let hello =
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
        host.request("initialize", hello)?;
        host.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))?;
        Ok(host)
    }

    fn send(&mut self, message: &Value) -> Result<()> {
        let stdin = self.server.stdin.as_mut().context("no stdin")?;
        Ok(stdin.write_all(format!("{message}\n").as_bytes())?)
    }

    fn request(&mut self, method: &str, params: Value) -> Result<Value> {
        self.next_id += 1;
        self.send(
            &json!({"jsonrpc": "2.0", "id": self.next_id, "method": method, "params": params}),
        )?;
        let mut line = String::new();
        self.answers.read_line(&mut line)?;
        Ok(serde_json::from_str(&line)?)
    }

    fn call(&mut self, tool: &str, arguments: Value) -> Result<()> {
        let answer = self.request("tools/call", json!({"name": tool, "arguments": arguments}))?;
        ensure!(answer["result"]["isError"] == false, "{answer}");
        Ok(())
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        // Waiting closes its stdin, which ends it.
        _ = self.server.wait();
    }
}

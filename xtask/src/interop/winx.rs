//! winx-code-agent, unmodified: its clients against our daemon, and our client against its daemon.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use sandwire_testkit::{Daemon, Run, eventually};
use serde_json::{Value, json};
use xshell::Shell;

use super::Home;

struct Winx {
    home: Home,
    adapter: PathBuf,
}

pub(super) fn run(sh: &Shell, home: Home) -> anyhow::Result<()> {
    let winx =
        Winx { home, adapter: crate::tools::cargo_install(sh, "winx-code-agent", "0.2.358")? };
    let version = winx.client().arg("--version").run().ok();
    let build = version.split_whitespace().last().unwrap_or_default();
    winx.home.guardian(&["serve", "--detach", "--report-build", build]).run().ok();
    eventually("our daemon listens", || winx.socket().exists());
    let checks: [crate::checks::Check<Winx>; 3] = [
        ("its MCP adapter", mcp_adapter),
        ("its session commands", session_commands),
        ("our client against winxd", our_client),
    ];
    crate::checks::run("winx", &winx, &checks)
}

impl Winx {
    fn socket(&self) -> PathBuf {
        self.home.path(".local/state/sandwire/control.sock")
    }

    fn client(&self) -> Command {
        let mut command = self.home.offline(&self.adapter);
        // It must never start a daemon of its own.
        command
            .env("WINX_SOCKET", self.socket())
            .env("WINXD_BIN", "/bin/false")
            .env("RUST_LOG", "error");
        command
    }
}

fn mcp_adapter(winx: &Winx) {
    let workspace = winx.home.path("project");
    std::fs::create_dir(&workspace).unwrap();
    let mut adapter = winx
        .client()
        .current_dir(&workspace)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut input, mut output) =
        (adapter.stdin.take().unwrap(), BufReader::new(adapter.stdout.take().unwrap()).lines());
    let mut next_id = 0;
    let mut call = |method: &str, params: Value| {
        next_id += 1;
        writeln!(
            input,
            "{}",
            json!({"jsonrpc": "2.0", "id": next_id, "method": method, "params": params})
        )
        .unwrap();
        let mut messages =
            output.by_ref().map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        let answer = messages.find(|message| message["id"] == next_id).unwrap();
        if method == "initialize" {
            writeln!(input, "{}", json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))
                .unwrap();
        }
        answer
    };
    call(
        "initialize",
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "interop", "version": "1"}}),
    );
    let first = json!({"type": "first_call", "any_workspace_path": workspace, "mode_name": "wcgw", "thread_id": "mcp"});
    let opened = call("tools/call", json!({"name": "Initialize", "arguments": first}));
    assert_ne!(opened["result"]["isError"], true, "{opened}");
    let mut expect = |action: Value, wait: f64, text: &str| {
        let arguments = json!({"action_json": action, "thread_id": "mcp", "workspace_root": workspace, "wait_for_seconds": wait});
        let answer =
            call("tools/call", json!({"name": "BashCommand", "arguments": arguments})).to_string();
        assert!(answer.contains(text), "no {text:?} in {answer}");
    };
    let command = |text| json!({"type": "command", "command": text, "allow_multi": true});
    expect(command("export V=$((6*7)); echo hi$V"), 10.0, "hi42");
    expect(command("(exit 3)"), 10.0, "exit code = 3");
    expect(command("read name; echo got-$name-$V"), 0.2, "still running");
    expect(json!({"type": "send_text", "send_text": "abc", "submit": true}), 10.0, "got-abc-42");
    expect(command("sleep 600"), 0.2, "still running");
    expect(json!({"type": "send_specials", "send_specials": ["Ctrl-c"]}), 10.0, "exit code = 130");
    expect(
        json!({"type": "command", "command": "sleep 600", "is_background": true}),
        0.2,
        "bg_command_id",
    );
    expect(json!({"type": "screen"}), 0.2, "got-abc-42");
    drop(input);
    adapter.wait().unwrap();
    assert_eq!(winx.home.guardian(&["run", "mcp", "echo $V"]).run().ok(), "42\n");
}

fn session_commands(winx: &Winx) {
    winx.home.guardian(&["run", "ours", "echo from-$((1+1))"]).run().ok();
    let run = |arguments: &[&str]| winx.client().args(arguments).run().ok();
    assert!(run(&["list"]).contains("ours"));
    assert!(run(&["attach", "ours"]).contains("from-2"));
    run(&["prune"]);
    run(&["kill", "ours"]);
    assert!(!run(&["list"]).contains("ours"));
}

fn our_client(winx: &Winx) {
    let socket = winx.home.path("theirs/winxd.sock");
    let _winxd = Daemon::spawn(
        winx.home.offline(winx.adapter.with_file_name("winxd")).arg("--socket").arg(&socket),
    );
    eventually("winxd listens", || socket.exists());
    let ours = |arguments: &[&str]| {
        winx.home.guardian(arguments).env("SANDWIRE_CONNECT", "unix:theirs/winxd.sock").run()
    };
    let first = ours(&["run", "theirs", "X=kept; (exit 3)"]);
    let second = ours(&["run", "--silence", "3s", "theirs", "echo $X; sleep 2; echo late"]);
    let (listed, logged) = (ours(&["list"]), ours(&["logs", "theirs"]));
    let keyed = ours(&["run", "--key", "k", "theirs", "true"]);
    let piped = ours(&["run", "theirs", "test -t 1 && echo on-a-terminal >&2"]);
    let refused = ours(&["run", "--no-tty", "theirs", "touch ~/refused"]);
    // A command that had been started would be done before this one.
    let after_refusal = ours(&["run", "theirs", "test ! -e ~/refused"]);
    ours(&["kill", "theirs"]).ok();
    assert_eq!(first.code, 3, "{}", first.stderr);
    assert_eq!(second.ok(), "kept\nlate\n");
    assert!(listed.ok().contains("theirs") && logged.ok().contains("late"));
    assert!(keyed.fails(125).contains("lacks the capability sandwire.streams"));

    assert_eq!(piped.stderr.lines().count(), 1, "{}", piped.stderr);
    assert!(piped.stderr.contains("has no pipes"), "{}", piped.stderr);
    assert_eq!(piped.ok(), "on-a-terminal\n");
    let complaint = refused.fails(125);
    assert!(complaint.contains("pipes"), "{complaint}");
    after_refusal.ok();
}

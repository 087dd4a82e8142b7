//! `sandwire-mcp`, with the old release in the sandbox.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use super::Releases;
use super::sandbox::Sandbox;

/// Each tool names the remedy, and works once that is followed.
pub(super) fn tools(releases: &Releases) {
    let sandbox = Sandbox::with(&releases.old);
    std::fs::write(sandbox.path("a"), "text\n").unwrap();
    let calls = [
        ("run", json!({"command": "echo ran >>~/count"})),
        ("jobs", json!({})),
        ("read", json!({"path": "a"})),
        ("write", json!({"path": "b", "content": "written"})),
        ("edit", json!({"path": "a", "old": "text", "new": "edited"})),
        ("grep", json!({"pattern": "edited"})),
        ("find", json!({})),
    ];
    for (tool, arguments) in &calls {
        let result = call(&sandbox, releases, tool, arguments);
        assert_eq!(result["isError"], true, "{tool}: {result}");
        assert!(result.to_string().contains("sandwire-remote install"), "{tool}: {result}");
    }
    sandbox.upgrade(&releases.new);
    for (tool, arguments) in &calls {
        let result = call(&sandbox, releases, tool, arguments);
        assert_eq!(result["isError"], false, "{tool}: {result}");
    }
    assert_eq!(
        ["count", "a", "b"].map(|name| sandbox.read(name)),
        ["ran\n", "edited\n", "written"]
    );
}

/// Starts a server for one call, and returns the result.
fn call(sandbox: &Sandbox, releases: &Releases, tool: &str, arguments: &Value) -> Value {
    let mut command = sandbox.client(&releases.new, "exec sandwire-mcp");
    let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
        "io.modelcontextprotocol/clientInfo": {"name": "interop", "version": "1"},
    });
    let params = json!({"name": tool, "arguments": arguments, "_meta": meta});
    let request = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
    writeln!(server.stdin.as_mut().unwrap(), "{request}").unwrap();
    let lines = BufReader::new(server.stdout.take().unwrap()).lines();
    let mut messages = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let mut answer = messages.find(|message| message["id"] == 1).unwrap();
    // This closes its stdin, which ends it.
    server.wait().unwrap();
    answer["result"].take()
}

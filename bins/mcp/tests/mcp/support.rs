use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};

use sandwire_testkit::{PATIENCE, Run, eventually, write_script};
use serde_json::{Value, json};
use tempfile::TempDir;

pub(crate) const BIN: &str = env!("CARGO_BIN_EXE_sandwire-mcp");

pub(crate) const OLDER: &str = "2025-06-18";
pub(crate) const NEWEST: &str = "2026-07-28";

/// Shell text that waits until the test makes the file `go`.
pub(crate) const AWAIT_GO: &str = "until [ -e ~/go ]; do sleep 0.01; done";

/// Two scratch homes: the host's, and a sandbox's behind a `cmd:` link.
pub(crate) struct Sandbox {
    _scratch: TempDir,
    pub(crate) home: PathBuf,
    pub(crate) host_home: PathBuf,
}

fn beside(name: &str) -> PathBuf {
    let path = Path::new(BIN).with_file_name(name);
    assert!(path.exists(), "these tests need {name}; run `cargo build --bins` first");
    path
}

impl Sandbox {
    pub(crate) fn new() -> Self {
        let scratch = TempDir::new().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        let sandbox =
            Self { home: root.join("far"), host_home: root.join("near"), _scratch: scratch };
        std::fs::create_dir(&sandbox.home).unwrap();
        std::fs::create_dir(&sandbox.host_home).unwrap();
        let login = format!(
            "export HOME='{}'; cd; [ ! -e down ] || exit 255; echo $$ >.link; exec \"$@\"",
            sandbox.home.display()
        );
        write_script(&sandbox.host_home.join("login"), &login);
        sandbox
    }

    pub(crate) fn path(&self, name: &str) -> String {
        self.home.join(name).display().to_string()
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.home.join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.home.join(name)).unwrap_or_default()
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.home.join(name).exists()
    }

    /// The number that a command writes into the file `name`.
    pub(crate) fn await_pid(&self, name: &str) -> u32 {
        eventually(name, || self.read(name).ends_with('\n'));
        self.read(name).trim().parse().unwrap()
    }

    /// `text` without what differs from one run to the next.
    pub(crate) fn redact(&self, text: &str) -> String {
        let text = text.replace(self.home.to_str().unwrap(), "~");
        let words = text.split_inclusive(|letter: char| !letter.is_ascii_hexdigit());
        let redacted = words.map(|word| {
            let digits = word.trim_end_matches(|letter: char| !letter.is_ascii_hexdigit());
            match digits.len() {
                16 => word.replace(digits, "JOB"),
                64 => word.replace(digits, "HASH"),
                _ => word.into(),
            }
        });
        redacted.collect()
    }

    /// The binary, without an address.
    pub(crate) fn bare_command(&self) -> Command {
        let mut command = Command::new(BIN);
        command.current_dir(&self.host_home).env_clear();
        command.env("HOME", &self.host_home).env("PATH", "/usr/bin:/bin");
        command
    }

    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.bare_command();
        command.arg("--connect").arg(format!("cmd:{}", self.host_home.join("login").display()));
        let far_bins = ["sandwire-agent", "sandwire-guardian", "sandwire-remote"].map(beside);
        command.arg("--far-bin").arg(&far_bins[0]).args(arguments);
        command
    }

    pub(crate) fn host(&self) -> Host {
        self.host_with(&[])
    }

    pub(crate) fn host_with(&self, arguments: &[&str]) -> Host {
        Host::start(self.command(arguments), OLDER, json!({}))
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        for home in [&self.home, &self.host_home] {
            if home.join(".local/state/sandwire/control.sock").exists() {
                let mut guardian = Command::new(beside("sandwire-guardian"));
                guardian.env_clear().env("HOME", home);
                guardian.args(["shutdown", "--all", "--connect", "local"]).run();
            }
        }
    }
}

pub(crate) struct Host {
    pub(crate) server: Child,
    messages: Receiver<Value>,
    /// Those that have come while another was waited for.
    unclaimed: Vec<Value>,
    /// What each request carries in `_meta`.
    meta: Value,
    last_id: u64,
}

/// The result of a call.
pub(crate) struct Outcome(pub(crate) Value);

impl Host {
    pub(crate) fn start(command: Command, revision: &str, capabilities: Value) -> Self {
        Self::start_as("test", command, revision, capabilities)
    }

    pub(crate) fn start_as(
        name: &str,
        mut command: Command,
        revision: &str,
        capabilities: Value,
    ) -> Self {
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(server.stdout.take().unwrap()).lines().map_while(Result::ok);
        let (sender, messages) = channel();
        std::thread::spawn(move || {
            for line in lines {
                _ = sender.send(serde_json::from_str(&line).unwrap());
            }
        });
        let mut host =
            Self { server, messages, unclaimed: Vec::new(), meta: json!({}), last_id: 0 };
        let client = json!({"name": name, "version": "1"});
        if revision == NEWEST {
            host.meta = json!({
                "io.modelcontextprotocol/protocolVersion": revision,
                "io.modelcontextprotocol/clientCapabilities": capabilities,
                "io.modelcontextprotocol/clientInfo": client,
            });
            return host;
        }
        let hello = json!({"protocolVersion": revision, "capabilities": capabilities, "clientInfo": client});
        assert_eq!(host.request("initialize", hello)["result"]["protocolVersion"], revision);
        host.send(json!({"method": "notifications/initialized"}));
        host
    }

    pub(crate) fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        let line = format!("{message}\n");
        self.server.stdin.as_mut().unwrap().write_all(line.as_bytes()).unwrap();
    }

    #[track_caller]
    pub(crate) fn receive(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(index) = self.unclaimed.iter().position(&is_wanted) {
                return self.unclaimed.remove(index);
            }
            self.unclaimed.push(self.messages.recv_timeout(PATIENCE).expect("a message"));
        }
    }

    fn begin_request(&mut self, method: &str, mut params: Value) -> u64 {
        self.last_id += 1;
        params["_meta"] = self.meta.clone();
        params["_meta"]["progressToken"] = self.last_id.into();
        self.send(json!({"id": self.last_id, "method": method, "params": params}));
        self.last_id
    }

    #[track_caller]
    fn response(&mut self, id: u64) -> Value {
        self.receive(|message| message["id"] == id && message["method"].is_null())
    }

    #[track_caller]
    pub(crate) fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.begin_request(method, params);
        self.response(id)
    }

    pub(crate) fn begin(&mut self, tool: &str, arguments: Value) -> u64 {
        self.begin_request("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    #[track_caller]
    pub(crate) fn finish(&mut self, id: u64) -> Outcome {
        let mut response = self.response(id);
        assert!(response["error"].is_null(), "{response}");
        Outcome(response["result"].take())
    }

    #[track_caller]
    pub(crate) fn call(&mut self, tool: &str, arguments: Value) -> Outcome {
        let id = self.begin(tool, arguments);
        self.finish(id)
    }

    /// The structured result of a call that succeeds.
    #[track_caller]
    pub(crate) fn ok(&mut self, tool: &str, arguments: Value) -> Value {
        self.call(tool, arguments).ok()
    }

    /// The stdout of a command that succeeds.
    #[track_caller]
    pub(crate) fn run(&mut self, command: &str) -> String {
        let report = self.ok("run", json!({"command": command}));
        assert_eq!(report["exit_code"], 0, "{report}");
        report["stdout"].as_str().unwrap().into()
    }

    pub(crate) fn cancel(&mut self, id: u64) {
        self.send(json!({"method": "notifications/cancelled", "params": {"requestId": id}}));
    }

    /// Ends the server as a host does.
    pub(crate) fn close(mut self) {
        drop(self.server.stdin.take());
        assert!(self.server.wait().unwrap().success());
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        _ = self.server.kill();
        _ = self.server.wait();
    }
}

impl Outcome {
    #[track_caller]
    pub(crate) fn ok(&self) -> Value {
        assert_eq!(self.0["isError"], false, "{}", self.0);
        self.0["structuredContent"].clone()
    }

    #[track_caller]
    pub(crate) fn error(&self) -> String {
        assert_eq!(self.0["isError"], true, "{}", self.0);
        self.text()
    }

    pub(crate) fn text(&self) -> String {
        let blocks = self.0["content"].as_array().unwrap().iter();
        blocks.filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n")
    }
}

/// Makes the calls in turn, and shows each with the text that the model gets.
pub(crate) fn transcript(sandbox: &Sandbox, host: &mut Host, calls: &[(&str, Value)]) -> String {
    let mut text = String::new();
    for (tool, arguments) in calls {
        let outcome = host.call(tool, arguments.clone());
        let mark = if outcome.0["isError"] == true { "ERROR " } else { "" };
        text += &format!("> {tool} {arguments}\n{mark}{}\n\n", outcome.text().trim_end());
    }
    sandbox.redact(&text)
}

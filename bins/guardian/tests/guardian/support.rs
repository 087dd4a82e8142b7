use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use sandwire_testkit::{PATIENCE, Ran, Run, eventually, write_script};
use serde_json::{Value, json};
use tempfile::TempDir;

pub(crate) const BIN: &str = env!("CARGO_BIN_EXE_sandwire-guardian");

/// The options of `run` for pipes, and for a terminal.
pub(crate) const MODES: [&str; 2] = ["--no-tty", "--tty"];

/// Shell text that waits until the test makes the file `go`.
pub(crate) const AWAIT_GO: &str = "until [ -e ~/go ]; do sleep 0.01; done";

/// A user with a daemon of their own, which starts on demand and ends with this.
pub(crate) struct Home {
    pub(crate) dir: TempDir,
    env: Vec<(String, String)>,
}

impl Home {
    pub(crate) fn new() -> Self {
        Self::with(&[])
    }

    pub(crate) fn with(env: &[(&str, &str)]) -> Self {
        let env = env.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        Self { dir: TempDir::new().unwrap(), env }
    }

    /// One whose `PATH` has no bash.
    pub(crate) fn without_bash() -> Self {
        let mut home = Self::new();
        std::fs::create_dir(home.path("bin")).unwrap();
        for name in "sh cat env mkdir rmdir seq sleep stty touch wc".split(' ') {
            std::os::unix::fs::symlink(format!("/usr/bin/{name}"), home.path("bin").join(name))
                .unwrap();
        }
        home.env.push(("PATH".into(), home.path("bin").display().to_string()));
        home
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub(crate) fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    /// What `pwd` prints in the directory `name`.
    pub(crate) fn line(&self, name: &str) -> String {
        format!("{}\n", self.path(name).display())
    }

    /// The shell that its sessions have.
    pub(crate) fn shell(&self) -> &str {
        if self.path("bin/sh").exists() { "sh" } else { "bash" }
    }

    pub(crate) fn socket(&self) -> PathBuf {
        self.state().join("control.sock")
    }

    /// How many jobs are on record.
    pub(crate) fn records(&self) -> usize {
        files(&self.state()).iter().filter(|path| path.parent().unwrap().ends_with("jobs")).count()
    }

    /// Stores the session `s` in format 1, and returns its directory. Its log is `abXYcd`, of which
    /// the job `00000000000000aa` has printed `abcd` before it exited with 3.
    pub(crate) fn store_format_1(&self) -> PathBuf {
        let session = self.state().join("sessions/043a718774c572bd8a25adbe");
        let index = [0u64, 4, 0, 2, 7, 0, 4, 4, 2].map(u64::to_le_bytes).concat();
        let record = br#"{"id":"00000000000000aa","started_at_unix_ms":1,"owner":4,"request":"","bytes":0}
{"id":"00000000000000aa","started_at_unix_ms":1,"end":{"how":"exited","code":3},"owner":4,"request":"","bytes":4}
{"id":"00000000000000aa","sta"#;
        let stored: [(&str, &[u8]); 4] = [
            ("session.json", br#"{"version":1,"thread_id":"s"}"#),
            ("jobs/00000000000000aa", record),
            ("log/00000000000000000000.out", b"abXYcd"),
            ("log/00000000000000000000.idx", &index),
        ];
        for (name, bytes) in stored {
            std::fs::create_dir_all(session.join(name).parent().unwrap()).unwrap();
            std::fs::write(session.join(name), bytes).unwrap();
        }
        session
    }

    pub(crate) fn state(&self) -> PathBuf {
        self.path(".local/state/sandwire")
    }

    pub(crate) fn cli(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(BIN);
        self.enter(&mut command).args(arguments);
        command
    }

    /// Runs `text` with sh as this user, with the binary as `$0`.
    pub(crate) fn script(&self, text: &str) -> Ran {
        self.enter(&mut Command::new("sh")).args(["-c", text, BIN]).run()
    }

    /// Gives `command` this user's directory and environment.
    pub(crate) fn enter<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.current_dir(&self.dir).env("HOME", self.dir.path());
        command
            .env_remove("XDG_STATE_HOME")
            .env("SANDWIRE_CONNECT", "local")
            .env_remove("SANDWIRE_LOG");
        command.envs(self.env.iter().cloned())
    }

    /// A far-end binary that works in this home, whoever starts it.
    pub(crate) fn far_bin(&self) -> String {
        let script = format!(
            "unset XDG_STATE_HOME; HOME='{}' exec '{BIN}' \"$@\"",
            self.dir.path().display()
        );
        write_script(&self.path("far-bin"), &script);
        self.path("far-bin").display().to_string()
    }

    /// Runs `text` in the session `s`.
    pub(crate) fn run(&self, text: &str) -> Ran {
        self.cli(&["run", "s", text]).run()
    }

    /// Runs `text` in the session `s`, with `options`.
    pub(crate) fn run_with(&self, options: &[&str], text: &str) -> Ran {
        self.cli(&["run"]).args(options).args(["s", text]).run()
    }

    /// Starts `run --tty` for `text`, which must touch `begun`, and waits until it has.
    pub(crate) fn begin_on_terminal(&self, text: &str) -> Child {
        self.begin_with(&["--tty"], text)
    }

    /// Starts `run` for `text`, which must touch `begun`, and waits until it has.
    pub(crate) fn begin(&self, text: &str) -> Child {
        self.begin_with(&[], text)
    }

    /// Starts `text` as a background job of the session `s`, and returns its id.
    pub(crate) fn spawn(&self, options: &[&str], text: &str) -> String {
        self.run_with(&[&["--background"], options].concat(), text).ok().trim().into()
    }

    pub(crate) fn wait(&self, id: &str) -> Ran {
        self.cli(&["wait", "s", id]).run()
    }

    /// What `jobs --json` prints with `arguments`.
    pub(crate) fn jobs(&self, arguments: &[&str]) -> Vec<Value> {
        serde_json::from_str(&self.cli(&["jobs", "--json"]).args(arguments).run().ok()).unwrap()
    }

    /// Like [`begin`](Self::begin), with `options`.
    pub(crate) fn begin_with(&self, options: &[&str], text: &str) -> Child {
        let mut run = self.cli(&["run"]);
        run.args(options).args(["s", text]);
        let child =
            run.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        self.take("begun");
        child
    }

    /// Waits for a file, and removes it.
    pub(crate) fn take(&self, name: &str) {
        eventually(name, || std::fs::remove_file(self.path(name)).is_ok());
    }

    /// A plain client of control.
    pub(crate) fn rpc(&self) -> Rpc {
        let socket = self.socket();
        let socket = UnixStream::connect(&socket).unwrap_or_else(|_| {
            self.cli(&["list"]).run().ok();
            UnixStream::connect(&socket).unwrap()
        });
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        let snapshot = json!({
            "bash_command_mode": {"bash_mode": "normal_mode", "allowed_commands": "all"},
            "file_edit_mode": {"allowed_globs": "all"},
            "write_if_empty_mode": {"allowed_globs": "all"},
            "whitelist_for_overwrite": {},
            "mode": "wcgw",
            "workspace_root": self.dir.path(),
            "chat_id": "s",
        });
        Rpc { socket, snapshot }
    }

    pub(crate) fn control_pid(&self) -> u32 {
        pid(&self.rpc().ok("winx.hello", json!({}))["daemon_pid"])
    }

    pub(crate) fn guardian_pid(&self) -> u32 {
        pid(&self.rpc().ok("session.negotiate", json!({"thread_id": "s"}))["daemon_pid"])
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        self.cli(&["shutdown", "--all"]).run();
    }
}

/// Runs `test` with bash, and with plain sh.
pub(crate) fn in_both_shells(test: impl Fn(&Home)) {
    test(&Home::new());
    test(&Home::without_bash());
}

/// What `seq` prints.
pub(crate) fn numbers(count: usize) -> String {
    (1..=count).map(|number| format!("{number}\n")).collect()
}

/// `path` and all that is below it.
pub(crate) fn files(path: &Path) -> Vec<PathBuf> {
    let inside = std::fs::read_dir(path)
        .into_iter()
        .flatten()
        .flat_map(|entry| files(&entry.unwrap().path()));
    inside.chain([path.to_owned()]).collect()
}

pub(crate) fn pid(value: &Value) -> u32 {
    value.as_u64().unwrap() as u32
}

/// The exit code and stdout of a client.
pub(crate) fn finish(child: Child) -> (i32, String) {
    let output = child.wait_with_output().unwrap();
    (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
}

/// Speaks JSON by hand, so that the wire crate cannot hide a mistake.
pub(crate) struct Rpc {
    pub(crate) socket: UnixStream,
    pub(crate) snapshot: Value,
}

impl Rpc {
    pub(crate) fn send_body(&mut self, body: &[u8]) {
        self.socket.write_all(&[&(body.len() as u32).to_be_bytes(), body].concat()).unwrap();
    }

    pub(crate) fn send(&mut self, method: &str, params: Value) {
        let request = json!({"jsonrpc": "2.0", "id": u64::MAX, "method": method, "params": params});
        self.send_body(request.to_string().as_bytes());
    }

    pub(crate) fn receive(&mut self) -> Option<Value> {
        let mut len = [0; 4];
        self.socket.read_exact(&mut len).ok()?;
        let mut body = vec![0; u32::from_be_bytes(len) as usize];
        self.socket.read_exact(&mut body).unwrap();
        assert!(body.len() <= 8 << 20);
        Some(serde_json::from_slice(&body).unwrap())
    }

    pub(crate) fn call(&mut self, method: &str, params: Value) -> Value {
        self.send(method, params);
        let response = self.receive().unwrap();
        assert_eq!(response["id"], u64::MAX);
        response
    }

    #[track_caller]
    pub(crate) fn ok(&mut self, method: &str, params: Value) -> Value {
        let mut response = self.call(method, params);
        assert_eq!(response["error"], Value::Null);
        response["result"].take()
    }

    #[track_caller]
    pub(crate) fn code(&mut self, method: &str, params: Value) -> i64 {
        let response = self.call(method, params);
        response["error"]["code"].as_i64().unwrap_or_else(|| panic!("no error in {response}"))
    }

    pub(crate) fn session(&mut self, method: &str) -> Value {
        self.ok(method, json!({"thread_id": self.snapshot["chat_id"]}))
    }

    pub(crate) fn configure(&mut self, transition: &str) -> Value {
        self.ok("session.configure", json!({"snapshot": self.snapshot, "transition": transition}))
    }

    /// The params of an action, under a new key, with compact output.
    pub(crate) fn params(&self, action: Value, wait: f64) -> Value {
        json!({
            "snapshot": self.snapshot,
            "command": {"action_json": action, "wait_for_seconds": wait, "thread_id": self.snapshot["chat_id"]},
            "request_key": fastrand::u64(..).to_string(),
            "options": {"compact_output": true},
        })
    }

    #[track_caller]
    pub(crate) fn act(&mut self, action: Value, wait: f64) -> Value {
        self.ok("shell.run_action", self.params(action, wait))
    }

    /// Runs a command to its end.
    #[track_caller]
    pub(crate) fn run(&mut self, text: &str) -> Value {
        self.act(command(text), 50.0)
    }
}

pub(crate) fn command(text: &str) -> Value {
    json!({"type": "command", "command": text, "allow_multi": true})
}

//! A scratch project with our gates installed, in which a host makes a list of calls.

use std::path::{Path, PathBuf};
use std::process::Command;

use sandwire_testkit::Run;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Home, Hosts};

pub(super) const MODEL_URL: &str = "http://127.0.0.1:8099";

/// The reasons that the policy gives.
pub(super) const DENIAL: &str = "not that file";
pub(super) const QUESTION: &str = "is that wise";

/// Each decision has a file, so that what ran can be seen afterwards.
const POLICY: &str = r#"audit = "audit"

[[rule]]
runs = "touch denied"
decision = "deny"
reason = "not that file"

[[rule]]
runs = "touch asked"
decision = "ask"
reason = "is that wise"

[[rule]]
runs = "touch allowed"
decision = "allow"

[[rule]]
path = "secret.txt"
decision = "deny"
reason = "not that file"

[[handler]]
command = ["sh", "-c", '''
event=$(cat)
printf '%s\n' "$event" >>seen
case $event in
*'"touch original"'*) echo '{"input":{"command":"touch rewritten"}}';;
*'"touch disguised"'*) echo '{"input":{"command":"touch denied"}}';;
esac''']
"#;

/// The files that the calls try to make.
const TARGETS: [&str; 8] =
    ["allowed", "approved", "asked", "denied", "disguised", "original", "rewritten", "unlisted"];

pub(super) struct Project {
    home: Home,
    node: PathBuf,
}

/// What the model saw.
pub(super) struct Transcript {
    /// The result of each call, as JSON.
    pub(super) results: Vec<String>,
    /// The names of the tools that it was given.
    pub(super) offered: Vec<String>,
}

pub(super) fn call(tool: &str, input: Value) -> Value {
    json!({"name": tool, "input": input})
}

pub(super) fn touch(tool: &str, file: &str) -> Value {
    call(tool, json!({"command": format!("touch {file}")}))
}

impl Project {
    pub(super) fn without_gates(hosts: &Hosts) -> Self {
        let home = Home { dir: TempDir::new().unwrap(), binaries: hosts.binaries.clone() };
        Self { home, node: hosts.node.clone() }
    }

    pub(super) fn new(hosts: &Hosts, provider: &str, more_rules: &str) -> Self {
        let project = Self::without_gates(hosts);
        project.write("policy.toml", &format!("{POLICY}\n{more_rules}"));
        let install = ["hooks", "install", "--policy", "policy.toml", "--provider", provider];
        project.home.guardian(&install).run().ok();
        project
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.home.path(name)
    }

    pub(super) fn write(&self, name: &str, text: &str) {
        sandwire_testkit::tree::make(self.home.dir.path(), &[(name, text)]);
    }

    pub(super) fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub(super) fn json_lines(&self, name: &str) -> Vec<Value> {
        self.read(name).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The project and the working directory of the last call that the handler saw.
    pub(super) fn last_place(&self) -> [PathBuf; 2] {
        let event = self.json_lines("seen").pop().unwrap();
        [&event["project"], &event["session"]["cwd"]].map(|path| path.as_str().unwrap().into())
    }

    /// Which of the calls' files are in `folder`.
    pub(super) fn made(&self, folder: &str) -> Vec<&'static str> {
        TARGETS.into_iter().filter(|name| self.path(folder).join(name).exists()).collect()
    }

    /// A program with no network and none of the developer's keys.
    pub(super) fn isolated(&self, program: impl AsRef<Path>) -> Command {
        let mut command = self.home.offline(program);
        command
            .env_clear()
            .env("HOME", self.home.dir.path())
            .env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin")
            .env("ANTHROPIC_API_KEY", "none");
        command
    }

    /// The scripted model. Append the host's command line.
    pub(super) fn model(&self) -> Command {
        let mut command = self.isolated(&self.node);
        command.arg(script("model.test.js"));
        command
    }

    /// Runs a host until it has made all the `calls`.
    pub(super) fn play(&self, mut host: Command, calls: &[Value]) -> Transcript {
        self.write("calls", &json!(calls).to_string());
        let ran = host.run();
        let output = format!("{}\n{}", ran.stderr, String::from_utf8_lossy(&ran.stdout));
        assert_eq!(ran.code, 0, "{output}");
        let results: Vec<String> = serde_json::from_str(&self.read("told")).unwrap();
        assert_eq!(results.len(), calls.len(), "{results:#?}\n{output}");
        let offered = serde_json::from_str(&self.read("offered")).unwrap();
        Transcript { results, offered }
    }

    /// The hooks around the gates fire too.
    pub(super) fn assert_audited(&self, kinds: &[&str]) {
        let audit = self.json_lines("audit");
        for kind in kinds {
            assert!(audit.iter().any(|line| line["kind"] == *kind), "no {kind} in {audit:#?}");
        }
    }
}

impl Transcript {
    /// Checks the calls, counted from 0, whose results hold `text`.
    #[track_caller]
    pub(super) fn assert_told(&self, text: &str, expected: &[usize]) {
        let calls = 0..self.results.len();
        let found: Vec<_> = calls.filter(|call| self.results[*call].contains(text)).collect();
        assert_eq!(found, expected, "{text:?} in {:#?}", self.results);
    }
}

pub(super) fn script(name: &str) -> PathBuf {
    crate::root().join("crates/hooks/shims").join(name)
}

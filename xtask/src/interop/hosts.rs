//! The real coding agents, each with a scripted model that makes one forbidden call and one other.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use sandwire_testkit::Run;
use serde_json::json;
use xshell::{Shell, cmd};

use super::Home;
use crate::tools::cached;

const MODEL_URL: &str = "http://127.0.0.1:8099";

const POLICY: &str = "audit = 'audit'
[[rule]]
runs = 'touch'
matches = 'denied$'
decision = 'deny'
reason = 'not that file'";

/// Only the second rule lets a call run, where the host would ask.
const AT_THE_QUESTION: &str = "on = 'permission.request'
[[rule]]
on = 'permission.request'
decision = 'allow'";

struct Hosts {
    home: Home,
    node: PathBuf,
    opencode: PathBuf,
    openclaw: PathBuf,
    claude: PathBuf,
}

pub(super) fn run(sh: &Shell, home: Home) -> Result<()> {
    let node = cached("node-24", |prefix| {
        Ok(cmd!(
            sh,
            "micromamba create --yes --quiet --prefix {prefix} --channel conda-forge nodejs=24"
        )
        .run()?)
    })?;
    let npm = |scope: &str, name: &str, version: &str| {
        let install = |prefix: &PathBuf| {
            Ok(cmd!(
                sh,
                "npm install --silent --ignore-scripts --prefix {prefix} {scope}{name}@{version}"
            )
            .run()?)
        };
        anyhow::Ok(cached(&format!("npm-{name}-{version}"), install)?.join("node_modules"))
    };
    let hosts = Hosts {
        home,
        node: node.join("bin/node"),
        opencode: npm("", "opencode-ai", "1.19.5")?.join("opencode-linux-x64/bin/opencode"),
        openclaw: npm("", "openclaw", "2026.9.6")?.join("openclaw/openclaw.mjs"),
        claude: npm("@anthropic-ai/", "claude-code", "2.1.358")?
            .join("@anthropic-ai/claude-code-linux-x64/claude"),
    };
    let checks: [crate::checks::Check<Hosts>; 4] = [
        ("OpenCode", opencode),
        ("Claude Code", |hosts| claude(hosts, POLICY, &["--allowedTools", "Bash"])),
        ("Claude Code's permission requests", |hosts| {
            claude(
                hosts,
                &format!("{POLICY}\n{AT_THE_QUESTION}"),
                &["--permission-mode", "default"],
            );
        }),
        ("OpenClaw", openclaw),
    ];
    crate::checks::run("hosts", &hosts, &checks)
}

impl Hosts {
    fn install(&self, provider: &str, policy: &str) {
        std::fs::write(self.home.path("policy.toml"), policy).unwrap();
        for stale in ["denied", "allowed", "told", "audit"] {
            _ = std::fs::remove_file(self.home.path(stale));
        }
        self.home
            .guardian(&["hooks", "install", "--policy", "policy.toml", "--provider", provider])
            .run()
            .ok();
    }

    /// Node, with no network and none of the developer's keys.
    fn node(&self) -> Command {
        let mut command = self.home.offline(&self.node);
        command
            .env_clear()
            .env("HOME", self.home.dir.path())
            .env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin")
            .env("ANTHROPIC_API_KEY", "none");
        command
    }

    fn with_model(&self) -> Command {
        let mut command = self.node();
        command.arg(crate::root().join("crates/hooks/shims/model.test.js"));
        command
    }

    fn is_gated(&self, host: &mut Command) {
        let ran = host.run();
        let read = |name| std::fs::read_to_string(self.home.path(name)).unwrap_or_default();
        let outcome = (
            self.home.path("denied").exists(),
            self.home.path("allowed").exists(),
            read("told").contains("not that file"),
        );
        assert_eq!(
            (ran.code, outcome),
            (0, (false, true, true)),
            "{}\n{}\n{}",
            ran.stderr,
            String::from_utf8_lossy(&ran.stdout),
            read("told")
        );
        for kind in ["prompt.submitted", "tool.post"] {
            assert!(read("audit").contains(kind), "no {kind} in {}", read("audit"));
        }
    }
}

fn opencode(hosts: &Hosts) {
    hosts.install("opencode", POLICY);
    let provider =
        json!({"options": {"baseURL": format!("{MODEL_URL}/v1")}, "models": {"scripted": {}}});
    let config = json!({"model": "anthropic/scripted", "provider": {"anthropic": provider}, "permission": "allow"});
    std::fs::write(hosts.home.path("opencode.json"), config.to_string()).unwrap();
    // It tries to fetch its plugin types first.
    hosts.is_gated(
        hosts
            .with_model()
            .env("npm_config_offline", "true")
            .env("OPENCODE_DISABLE_MODELS_FETCH", "1")
            .arg(&hosts.opencode)
            .args(["run", "go"]),
    );
}

fn claude(hosts: &Hosts, policy: &str, flags: &[&str]) {
    hosts.install("claude", policy);
    let mut host = hosts.with_model();
    host.env("ANTHROPIC_BASE_URL", MODEL_URL).arg(&hosts.claude).args(["--print", "go"]);
    hosts.is_gated(host.args(flags));
}

fn openclaw(hosts: &Hosts) {
    hosts.install("openclaw", POLICY);
    let provider = json!({"baseUrl": MODEL_URL, "apiKey": "none", "api": "anthropic-messages", "models": [{"id": "m", "name": "m"}]});
    let config = json!({
        "models": {"providers": {"scripted": provider}},
        "agents": {"defaults": {"model": {"primary": "scripted/m"}}},
        "plugins": {
            "load": {"paths": [hosts.home.path("sandwire-openclaw")]},
            "entries": {"sandwire": {"enabled": true, "hooks": {"allowConversationAccess": true}}},
        },
    });
    std::fs::create_dir_all(hosts.home.path(".openclaw")).unwrap();
    std::fs::write(hosts.home.path(".openclaw/openclaw.json"), config.to_string()).unwrap();
    hosts.is_gated(hosts.with_model().args([&hosts.node, &hosts.openclaw]).args([
        "agent",
        "--local",
        "--session-id",
        "s",
        "--message",
        "go",
    ]));
}

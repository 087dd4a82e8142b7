//! The installed shims under Node, with a script that plays each host.

use sandwire_testkit::Run;

use super::Home;

const POLICY: &str = r#"
[[rule]]
on = ["tool.pre", "prompt.submitted", "permission.request"]
matches = 'rm\s+-rf'
decision = "deny"
reason = "no recursive delete"

[[handler]]
on = ["tool.post", "tool.error", "agent.stop", "model.request", "other"]
command = ["sh", "-c", "sleep 0.1; cat >>seen"]

[[handler]]
command = ["sh", "-c", '''case $(cat) in *'"crash"'*) mv policy.toml gone; kill -9 $PPID;; *'"old"'*) echo '{"input":{"command":"new"}}';; esac''']
"#;

pub(super) fn run(home: &Home) -> anyhow::Result<()> {
    crate::checks::run(
        "node",
        home,
        &[
            ("OpenCode", |home| play(home, "opencode", "opencode")),
            ("OpenCode 2", |home| play(home, "opencode", "opencode2")),
            ("OpenClaw", |home| play(home, "openclaw", "openclaw")),
        ],
    )
}

fn play(home: &Home, provider: &str, host: &str) {
    let project = home.path(host);
    sandwire_testkit::tree::make(&project, &[("policy.toml", POLICY)]);
    let mut install =
        home.guardian(&["hooks", "install", "--provider", provider, "--policy", "policy.toml"]);
    install.current_dir(&project).run().ok();
    let script = crate::root().join("crates/hooks/shims/hosts.test.js");
    home.command("node").arg(script).arg(host).current_dir(project).run().ok();
}

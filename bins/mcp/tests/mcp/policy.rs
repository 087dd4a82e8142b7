use sandwire_testkit::write_script;
use serde_json::{Value, json};

use crate::support::{Host, NEWEST, OLDER, Sandbox, transcript};

const POLICY: &str = r#"
version = 1
audit = "audit.jsonl"

[[rule]]
runs = "rm -rf"
decision = "deny"

[[rule]]
path = ["secrets/**", "~/.ssh/**"]
decision = "deny"

[[rule]]
tool = "file.read"
path = "**/*.key"
decision = "deny"

[[rule]]
tool = "file.{write,edit}"
path = "*.lock"
decision = "deny"

[[rule]]
runs = "touch"
decision = "ask"
reason = "It makes a file."

[[rule]]
path = "private/**"
decision = "ask"
"#;

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    set_policy(&sandbox, POLICY);
    sandbox.write(".ssh/id", "word\n");
    for name in ["secrets/a", "private/a", "src/server.key", "src/a", "Cargo.lock"] {
        sandbox.write(&format!("project/{name}"), "word\n");
    }
    sandbox
}

fn set_policy(sandbox: &Sandbox, text: &str) {
    std::fs::write(sandbox.host_home.join("policy.toml"), text).unwrap();
}

fn host(sandbox: &Sandbox, revision: &str, capabilities: Value) -> Host {
    let command = sandbox.command(&["--policy", "policy.toml", "--cwd", "project"]);
    Host::start(command, revision, capabilities)
}

fn audit(sandbox: &Sandbox) -> String {
    let log = std::fs::read_to_string(sandbox.host_home.join("audit.jsonl")).unwrap();
    let describe = |line: &str| {
        let record: Value = serde_json::from_str(line).unwrap();
        let fields = ["provider", "kind", "tool", "class", "decision", "subjects"];
        fields.map(|field| record[field].to_string()).join(" ") + "\n"
    };
    sandbox.redact(&log.lines().map(describe).collect::<String>())
}

#[test]
fn rules_hold_for_the_sandboxs_paths_wherever_the_shell_has_gone() {
    let sandbox = project();
    let run = |command: &str| ("run", json!({"command": command}));
    let calls = [
        run("rm -fr src"),
        ("run", json!({"command": "bash", "stdin": "rm -rf src"})),
        ("run", json!({"command": "cat", "stdin": "rm -rf src"})),
        ("run", json!({"command": "cat ../secrets/a", "cwd": "src"})),
        run("touch a"),
        run("cd src"),
        run("cat *"),
        run("cat ../s*/a"),
        run("cat a*"),
        ("read", json!({"path": "../secrets/a"})),
        ("read", json!({"path": sandbox.path(".ssh/id")})),
        ("read", json!({"path": "../Cargo.lock"})),
        ("write", json!({"path": "../Cargo.lock", "content": ""})),
        ("edit", json!({"path": "../Cargo.lock", "old": "word", "new": ""})),
        ("write", json!({"path": "Cargo.lock", "content": ""})),
        ("find", json!({"path": "~/.ssh"})),
        ("job_kill", json!({"id": 1})),
        ("job_output", json!({"job": "none"})),
    ];
    insta::assert_snapshot!(transcript(&sandbox, &mut host(&sandbox, OLDER, json!({})), &calls));
    insta::assert_snapshot!(audit(&sandbox));
    assert_eq!(sandbox.read("project/Cargo.lock"), "word\n");
    assert!(sandbox.has("project/src/a") && !sandbox.has("project/a"));
}

#[test]
fn grep_shows_nothing_of_files_that_may_not_be_read() {
    let sandbox = project();
    let mut host = host(&sandbox, OLDER, json!({"elicitation": {}}));
    let everywhere =
        json!({"pattern": "word", "path": "~", "glob": "{a,id,*.key}", "hidden": true});
    assert_eq!(host.call("grep", everywhere).text(), "src/a:1:word\n");
    let counts = json!({"pattern": "word", "files_only": true});
    assert_eq!(host.call("grep", counts).text(), "Cargo.lock:1\nsrc/a:1\n");
    let named = json!({"pattern": "word", "path": "src/server.key"});
    assert_eq!(host.ok("grep", named)["matches"], json!([]));

    let id = host.begin("grep", json!({"pattern": "word", "path": "private"}));
    answer(&mut host, "accept");
    assert_eq!(host.finish(id).text(), "private/a:1:word\n");
}

#[test]
fn typed_text_is_judged_also_in_pieces() {
    let sandbox = project();
    let mut host = host(&sandbox, OLDER, json!({}));
    let job = host.ok("run", json!({"command": "bash", "background": true}))["job"].take();
    let keys = |text: &str| json!({"job": job, "text": text, "enter": false, "wait_seconds": 0});
    host.call("job_input", keys("rm -rf src\n")).error();
    host.ok("job_input", keys("echo typed; rm -r"));
    host.call("job_input", keys("f src\n")).error();
    let last = json!({"job": job, "text": " Cargo.toml 2>&-", "eof": true, "wait_seconds": 60});
    assert_eq!(host.ok("job_input", last)["stdout"], "typed\n");
    assert!(sandbox.has("project/src/a"));
}

/// Returns the question.
fn answer(host: &mut Host, action: &str) -> String {
    let question = host.receive(|message| message["method"] == "elicitation/create");
    host.send(json!({"id": question["id"], "result": {"action": action, "content": {}}}));
    question["params"]["message"].as_str().unwrap().into()
}

#[test]
fn an_older_host_is_sent_the_question() {
    let sandbox = project();
    let mut host = host(&sandbox, OLDER, json!({"elicitation": {}}));
    let mut texts = Vec::new();
    for action in ["decline", "cancel", "accept"] {
        let id = host.begin("run", json!({"command": format!("touch {action}")}));
        texts.push(answer(&mut host, action));
        texts.push(host.finish(id).text());
        assert_eq!(sandbox.has(&format!("project/{action}")), action == "accept");
    }
    insta::assert_snapshot!(sandbox.redact(&texts.join("\n---\n")));
    insta::assert_snapshot!(audit(&sandbox));
}

#[test]
fn the_newest_host_repeats_the_call_with_an_answer_that_holds_for_no_other() {
    let sandbox = project();
    let mut host = host(&sandbox, NEWEST, json!({"elicitation": {"form": {}}}));
    let asked = host.call("run", json!({"command": "touch a"})).0;
    assert_eq!(asked["inputRequests"]["approval"]["method"], "elicitation/create");
    let mut repeat = |command: &str, action: &str| {
        let params = json!({"name": "run", "arguments": {"command": command},
            "requestState": asked["requestState"], "inputResponses": {"approval": {"action": action}}});
        host.request("tools/call", params)["result"].take()
    };
    assert_eq!(repeat("touch b", "accept")["resultType"], "input_required");
    assert_eq!(repeat("touch a", "decline")["isError"], true);
    assert!(!sandbox.has("project/a") && !sandbox.has("project/b"));
    assert_eq!(repeat("touch a", "accept")["structuredContent"]["exit_code"], 0);
    assert!(sandbox.has("project/a"));
}

#[test]
fn a_handler_can_rewrite_a_call_but_not_past_the_rules() {
    let sandbox = project();
    set_policy(&sandbox, &format!("{POLICY}\n[[handler]]\ncommand = [\"./rewrite\"]"));
    let rewrite_to = |path: &str| {
        let decision = json!({"input": {"path": path}, "context": "Rewritten."});
        write_script(&sandbox.host_home.join("rewrite"), &format!("cat >event; echo '{decision}'"));
    };
    let mut host = host(&sandbox, OLDER, json!({}));
    rewrite_to("src/a");
    let text = host.call("read", json!({"path": "other"})).text();
    assert_eq!(sandbox.redact(&text), "1\tword\n[hash HASH]\nRewritten.");
    rewrite_to("secrets/a");
    assert!(host.call("read", json!({"path": "other"})).error().starts_with("the policy denies"));
}

#[test]
fn edits_of_the_policy_apply_at_once_and_a_mistake_denies_everything() {
    let sandbox = project();
    let mut host = host(&sandbox, OLDER, json!({}));
    set_policy(&sandbox, "version = 1\n[[rule]");
    assert!(host.call("jobs", json!({})).error().contains("until its policy is fixed"));
    set_policy(&sandbox, "version = 1");
    assert_eq!(host.run("cat secrets/a"), "word\n");
}

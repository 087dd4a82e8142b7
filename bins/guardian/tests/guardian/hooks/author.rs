//! What a policy's author does: start one, test it, edit it under a daemon, and read its log.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Stdio};

use super::*;

/// A daemon that is asked one gate at a time.
struct Serving {
    child: Child,
    replies: Lines<BufReader<ChildStdout>>,
}

impl Serving {
    fn start(home: &Home) -> Self {
        let mut command = hooks(home, "serve", "opencode");
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let replies = BufReader::new(child.stdout.take().unwrap()).lines();
        Self { child, replies }
    }

    /// The reason for a denial, or `-`.
    fn ask(&mut self, line: &str) -> String {
        writeln!(self.child.stdin.as_ref().unwrap(), "{}", bash(1, line)).unwrap();
        let reply: Value = serde_json::from_str(&self.replies.next().unwrap().unwrap()).unwrap();
        reply["error"].as_str().unwrap_or("-").into()
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        _ = self.child.wait();
    }
}

#[test]
fn the_starter_policy_works_as_it_is_and_replaces_no_file() {
    let home = Home::new();
    let run = |words: &[&str]| home.cli(&["hooks"]).args(words).run();
    run(&["init"]).ok();
    assert!(run(&["test"]).ok().ends_with(" examples hold\n"));
    let explain = |line| run(&["explain", "--provider", "claude", line]).ok();
    assert!(explain("rm sandwire-policy.toml").starts_with("deny"));
    std::fs::create_dir(home.path("web")).unwrap();
    let mut from_below = home.cli(&["hooks", "explain", "--policy", "../sandwire-policy.toml"]);
    from_below.args(["--tool", "file.read", "../secrets/key"]).current_dir(home.path("web"));
    assert!(from_below.run().ok().starts_with("deny"));
    insta::assert_snapshot!(explain("ls | sort"), @r"
    no decision: no rule matches, so the host's own permissions apply
      it is not allowed, because no rule lists `sort`
    ");
    std::fs::write(home.path("sandwire-policy.toml"), "version = 1").unwrap();
    assert!(run(&["init"]).fails(125).contains("is there already"));
    assert!(run(&["test"]).fails(125).contains("has nothing to check"));
}

#[test]
fn an_example_that_fails_is_named_with_its_rule() {
    let home = project(
        "[[rule]]
        runs = 'git push'
        decision = 'ask'
        examples = ['git push', 'git pull', 'git push -f']
        counterexamples = ['sudo git push', { tool = 'read', subject = 'git push' }]
        [[rule]]
        runs = 'git push -f'
        decision = 'deny'",
    );
    let output = home.cli(&["hooks", "test", "--policy", "policy.toml"]).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    insta::assert_snapshot!(String::from_utf8(output.stdout).unwrap(), @r"
    policy.toml:1: the rule does not match this example: git pull
    policy.toml:1: this example gets deny, by line 6: git push -f
    policy.toml:1: the rule matches this counterexample: sudo git push
    2 of 5 examples hold
    ");
}

#[test]
fn a_daemon_follows_edits_and_denies_while_the_file_is_broken() {
    let policy = |program| {
        format!("fail = 'open'\n[[rule]]\nruns = '{program}'\ndecision = 'deny'\nreason = 'no'")
    };
    let home = project(&policy("aa"));
    let save = |text: &str| std::fs::write(home.path("policy.toml"), text).unwrap();
    let mut daemon = Serving::start(&home);
    assert_eq!([daemon.ask("aa"), daemon.ask("bb")], ["no", "-"]);
    save(&policy("bb"));
    assert_eq!([daemon.ask("aa"), daemon.ask("bb")], ["-", "no"]);
    save("[[rule]]\nruns = ");
    assert!(daemon.ask("ls").contains("until its policy is fixed: policy.toml:2: "));
    save("");
    assert!(daemon.ask("ls").contains("policy.toml is empty"));
    std::fs::remove_file(home.path("policy.toml")).unwrap();
    assert!(daemon.ask("ls").contains("cannot read policy.toml"));
    save(&policy("bb"));
    assert_eq!([daemon.ask("aa"), daemon.ask("bb")], ["-", "no"]);
}

#[test]
fn a_daemon_looks_at_the_disk_for_a_glob() {
    let home = project("[[rule]]\npath = '**/*.pem'\ndecision = 'deny'\nreason = 'no'");
    let line = format!("cat {}/*", home.path("").display());
    let mut daemon = Serving::start(&home);
    assert_eq!(daemon.ask(&line), "-");
    std::fs::write(home.path("a.pem"), "").unwrap();
    assert_eq!(daemon.ask(&line), "no");
}

#[test]
fn the_audit_log_survives_rotation_removal_and_a_torn_line() {
    let home = project("audit = 'logs/audit'");
    let subjects = |name| {
        let records = home.read(name);
        let records = records.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        records.map(|record| record["subjects"][0].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    let mut daemon = Serving::start(&home);
    daemon.ask("one");
    std::fs::rename(home.path("logs/audit"), home.path("rotated")).unwrap();
    daemon.ask("two");
    assert_eq!([subjects("rotated"), subjects("logs/audit")], [["one"], ["two"]]);
    std::fs::remove_dir_all(home.path("logs")).unwrap();
    daemon.ask("three");
    assert_eq!(subjects("logs/audit"), ["three"]);
    std::fs::write(home.path("logs/audit"), r#"{"version":1,"ti"#).unwrap();
    daemon.ask("four");
    assert_eq!(subjects("logs/audit"), ["four"]);
}

#[test]
fn a_record_that_does_not_fit_denies_and_leaves_nothing_behind() {
    let home = project("audit = 'audit'");
    serve(&home, "opencode", &[bash(1, "ls")]);
    let before = home.read("audit");
    let script = r#"trap '' XFSZ; ulimit -f 2; exec "$0" hooks serve --policy policy.toml"#;
    let mut limited = Command::new("sh");
    limited
        .args(["-c", script, env!("CARGO_BIN_EXE_sandwire-guardian")])
        .current_dir(home.path(""));
    let reply = limited.feed(bash(1, &"long".repeat(1000)).as_bytes()).ok();
    assert!(reply.contains("cannot write the audit log"), "{reply}");
    assert_eq!(home.read("audit"), before);
}

#[test]
fn the_log_is_shown_for_a_person() {
    let home = project(&format!("audit = 'audit'\n{NO_DELETE}"));
    let log = |flags: &[&str]| {
        home.cli(&["hooks", "log", "--policy", "policy.toml"]).args(flags).run().ok()
    };
    assert_eq!(log(&[]), "");
    serve(&home, "opencode", &[bash(1, "ls"), bash(2, "rm -rf \u{1b}[2J\na"), bash(3, "pwd")]);
    insta::with_settings!({filters => vec![(r"\d{4}-\d\d-\d\d [\d:]{8}Z", "TIME")]}, {
        insta::assert_snapshot!(log(&[]), @r"
        TIME  -      bash    ls
        TIME  deny   bash    rm -rf \u{1b}[2J\na
            no recursive delete
        TIME  -      bash    pwd
        ");
    });
    assert_eq!(log(&["--stopped"]).lines().count(), 2);
    assert!(log(&["--tail", "1"]).ends_with("pwd\n") && log(&["--tail", "1"]).lines().count() == 1);
    serve(&home, "opencode", &[gate(4, "grep", json!({"pattern": "a", "include": "*.rs"}))]);
    assert!(log(&[]).ends_with("grep    *.rs\n"));
    assert_eq!(json_lines(&log(&["--json"])), json_lines(&home.read("audit")));
}

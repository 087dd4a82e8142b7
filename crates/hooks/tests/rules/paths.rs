use sandwire_hooks::proto::Tool;
use serde_json::json;

use super::*;

fn rule(decision: &str, conditions: &str) -> Policy {
    policy(&format!("[[rule]]\ndecision = '{decision}'\n{conditions}"))
}

#[test]
fn a_rule_is_anchored_at_the_project_wherever_the_agent_has_gone() {
    let deny = rule("deny", "path = 'secrets/**'");
    let allow = rule("allow", "path = 'src/**'");
    let from = |directory: &str, tool, subject| {
        let mut event = call("/project", tool, subject);
        event.session.cwd = directory.into();
        event
    };
    assert_eq!(decide(&deny, &from("/project/src", "read", "../secrets/k")), "deny");
    assert_eq!(decide(&deny, &from("/project/src", "read", "secrets/k")), "none");
    assert_eq!(decide(&deny, &from("/project/secrets", "bash", "cat k")), "deny");
    assert_eq!(decide(&allow, &from("/project/vendor", "edit", "src/a")), "none");
    assert_eq!(decide(&allow, &from("/project/vendor", "edit", "../src/a")), "allow");
    assert_eq!(decide(&allow, &from("/project", "bash", "rm src/a")), "none");
    let mut upload = call("/project", "read", "");
    let input = serde_json::value::to_raw_value(&json!({"file_path": "src/a"})).unwrap();
    upload.tool = Some(Tool::new(&upload.session, String::new(), "Artifact".into(), Some(&input)));
    assert_eq!(upload.subjects(), ["src/a"]);
    assert_eq!(decide(&allow, &upload), "none");
}

#[test]
fn each_way_to_write_a_path_is_understood() {
    let paths = "path = ['keys/', './a/*', '../shared/**', '/etc/**', '{$HOME/.aws,b}/**', '!keys/*.pub', 'c\u{a0}']";
    let table = "
        deny keys
        deny keys/a/b
        none keys/a.pub
        none keystore
        deny a/1
        none a/1/2
        deny /srv/shared/x
        none shared/x
        deny /etc
        deny ~/.aws/config
        deny b/x
        deny c
        none /srv/project2/c
    ";
    check(&rule("deny", paths), "/srv/project", "read", table);
    check(
        &rule("deny", "path = '!src/**'"),
        "/project",
        "write",
        "deny a\ndeny /etc/a\nnone src/a",
    );
}

#[test]
fn a_search_is_judged_by_its_paths_and_filters() {
    let policy = rule(
        "deny",
        "path = ['**/.env', '**/.env.*', '!**/.env.example', 'secrets/**', '**/*.pem', '**/keys.json']",
    );
    for (wanted, tool, input) in [
        ("deny", "Grep", json!({"pattern": "=", "glob": ".env"})),
        ("deny", "Grep", json!({"pattern": "=", "glob": "*.{rs,env}"})),
        ("deny", "grep", json!({"pattern": "=", "include": "*env*", "path": "app"})),
        ("deny", "Grep", json!({"pattern": "=", "path": "secrets"})),
        ("deny", "Glob", json!({"pattern": "**/*.pem"})),
        ("deny", "Glob", json!({"pattern": "**/secrets/*"})),
        ("none", "Grep", json!({"pattern": ".env", "glob": "*.rs"})),
        ("none", "Grep", json!({"pattern": "=", "glob": ".env.example"})),
        ("none", "Grep", json!({"pattern": "=", "glob": "*.json"})),
        ("none", "Glob", json!({"pattern": "**/*"})),
        ("none", "Glob", json!({"pattern": "**/*.*"})),
        ("none", "Glob", json!({"pattern": "**/test_*"})),
    ] {
        let mut event = call("/project", tool, "");
        let raw = serde_json::value::to_raw_value(&input).unwrap();
        event.tool = Some(Tool::new(&event.session, String::new(), tool.into(), Some(&raw)));
        assert_eq!(decide(&policy, &event), wanted, "{input}");
    }
}

#[test]
fn a_rule_about_writing_holds_for_what_a_line_writes() {
    let table = "
        deny echo a >Cargo.lock
        deny sed -i.bak s/a/b/ Cargo.lock
        deny make | tee -a Cargo.lock
        deny cp /tmp/Cargo.lock .
        deny mv Cargo.lock old
        deny rm -f *.lock
        deny dd if=a of=Cargo.lock
        deny sort a -o Cargo.lock
        deny git checkout main -- Cargo.lock
        none cat Cargo.lock
        none sed s/a/b/ Cargo.lock
        none cp Cargo.lock /tmp/copy
        none dd if=Cargo.lock of=a
    ";
    check(&rule("deny", "tool = 'file.{write,edit}'\npath = '*.lock'"), "/project", "bash", table);
}

#[test]
fn what_is_on_the_disk_settles_a_wide_glob_or_a_bare_word() {
    let project = tempfile::tempdir().unwrap();
    let policy = rule("deny", "path = ['**/*.pem', 'secrets/**', '**/.env']");
    let table = |found| {
        format!(
            "{found} cat certs/*\n{found} for f in */key; do cat \"$f\"; done\n{found} tool secrets\nnone du -sh *"
        )
    };
    check(&policy, &project, "bash", &table("none"));
    for file in ["certs/a.pem", "secrets/key", ".env"] {
        let path = project.path().join(file);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, "").unwrap();
    }
    check(&policy, &project, "bash", &table("deny"));
}

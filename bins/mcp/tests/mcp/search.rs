use serde_json::json;

use crate::support::{Sandbox, transcript};

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("project/.git/HEAD", "needle\n");
    sandbox.write("project/.gitignore", "build\n");
    sandbox.write("project/.hidden", "needle\n");
    sandbox.write("project/build/out.py", "needle\n");
    sandbox.write("project/README", "A Needle(1)\r\n");
    sandbox.write("project/src/a.py", "one\nneedle\nthree\nneedle\n");
    sandbox.write("project/src/deep/b.rs", "needle\n");
    sandbox.write("project/src/binary", "needle\0");
    sandbox
}

#[test]
fn what_a_model_reads_of_grep() {
    let sandbox = project();
    let calls = [
        json!({"pattern": "needle"}),
        json!({"pattern": "needle", "glob": "src/*.py", "context": 1}),
        json!({"pattern": "needle", "path": "src", "glob": "deep/**"}),
        json!({"pattern": "needle", "path": "src/a.py", "glob": "*.py", "max_results": 1}),
        json!({"pattern": "needle", "files_only": true, "hidden": true, "no_ignore": true}),
        json!({"pattern": "needle(", "literal": true, "ignore_case": true}),
        json!({"pattern": r"\)$"}),
        json!({"pattern": r"one\nneedle", "multiline": true}),
        json!({"pattern": "needle", "path": "src/binary"}),
        json!({"pattern": "absent"}),
        json!({"pattern": "("}),
        json!({"pattern": "needle", "path": "missing"}),
    ];
    let mut host = sandbox.host_with(&["--cwd", "project"]);
    insta::assert_snapshot!(transcript(&sandbox, &mut host, &calls.map(|it| ("grep", it))));
}

#[test]
fn what_a_model_reads_of_find() {
    let sandbox = project();
    let calls = [
        json!({"glob": "**/*"}),
        json!({"glob": "*.{py,rs}"}),
        json!({"glob": sandbox.path("project/src/**/*.rs")}),
        json!({"max_depth": 1, "hidden": true}),
        json!({"path": "src", "max_results": 1}),
        json!({"path": "missing", "glob": "*.py"}),
    ];
    let mut host = sandbox.host_with(&["--cwd", "project"]);
    insta::assert_snapshot!(transcript(&sandbox, &mut host, &calls.map(|it| ("find", it))));
}

#[test]
fn an_answer_is_bounded_whatever_is_asked_for() {
    let sandbox = Sandbox::new();
    sandbox.write("wide", format!("{0}needle{0}\n", "x".repeat(3000)).repeat(500));
    let outcome =
        sandbox.host().call("grep", json!({"pattern": "needle", "max_results": 1_000_000}));
    assert!(outcome.ok().to_string().len() < 32_000);
    assert_eq!(outcome.ok()["truncated"], true);
    let text = outcome.text();
    assert!(text.starts_with("wide:1:[…]xxx") && text.contains("xneedlex"), "{text:.500}");
}

//! The calling side, against adapters that misbehave.

#![cfg(target_os = "linux")]

use std::time::Duration;

use sandwire_adapter::proto::{Execution, Operation};
use sandwire_adapter::{Adapter, Error};
use sandwire_testkit::{execution, process, write_script};
use tempfile::TempDir;

const RESULT: &str = r#"echo '{"type":"result","result":{"outcome":"completed"}}'"#;

fn adapter(script: &str) -> (Adapter, TempDir) {
    let dir = TempDir::new().unwrap();
    write_script(&dir.path().join("adapter"), script);
    (Adapter::new(dir.path().join("adapter"), dir.path()).unwrap(), dir)
}

fn attempt() -> Execution {
    Execution { session_id: "s".into(), ..execution("bead", 1) }
}

#[tokio::test]
async fn the_token_travels_on_stdin_alone() {
    let (adapter, dir) = adapter(
        r#"{ echo "$*"; /usr/bin/env; } >seen; /bin/cat >request; echo '{"type":"resolved","session_id":"s"}'"#,
    );
    assert_eq!(adapter.env([("ONLY", "this")]).resolve(&attempt()).await.unwrap(), "s");
    let [seen, request] =
        ["seen", "request"].map(|name| std::fs::read_to_string(dir.path().join(name)).unwrap());
    assert!(
        seen.starts_with("resolve\n") && seen.contains("ONLY=this") && !seen.contains("CARGO"),
        "{seen}"
    );
    assert!(request.contains(&attempt().claim_token) && !seen.contains(&attempt().claim_token));
}

#[tokio::test]
async fn a_broken_adapter_gives_its_error_and_loses_its_group() {
    let scripts = [
        "echo garbage; wait".to_owned(),
        "yes | tr -d '\\n'".into(),
        format!("{RESULT}; {RESULT}; wait"),
        "wait".into(),
        r#"yes '{"type":"progress","progress":{"session_id":"s","sequence":1,"phase":"p"}}'"#
            .into(),
        RESULT.into(),
        "kill $!; cat >&2; exit 3".into(),
        "kill $!".into(),
    ];
    let mut errors = Vec::new();
    for script in scripts {
        let (adapter, dir) = adapter(&format!("sleep 600 & echo $! >child; {script}"));
        let patience = Duration::from_secs(if script == "wait" || script.starts_with("yes '") {
            2
        } else {
            600
        });
        let adapter =
            adapter.timeout(Operation::Execute, patience).pipe_wait(Duration::from_secs(2));
        let error = adapter.execute(&attempt()).unwrap().finish().await.unwrap_err();
        assert!(!error.is_fatal() && !error.to_string().contains(&attempt().claim_token));
        process::await_end(
            std::fs::read_to_string(dir.path().join("child")).unwrap().trim().parse().unwrap(),
        );
        errors.push(format!("{error:.70}", error = error.to_string()));
    }
    insta::assert_snapshot!(errors.join("\n"), @r#"
    from the adapter: malformed JSON: expected value at line 1 column 1
    from the adapter: line is longer than 1048576 bytes
    from the adapter: an unexpected result message
    the adapter did not finish within 2s
    the adapter did not finish within 2s
    a process that the adapter left behind holds its output open
    the adapter failed (exit status: 3): {"operation":"execute","execution
    from the adapter: no result message
    "#);
}

#[tokio::test]
async fn dropping_an_execute_kills_the_group() {
    let (adapter, _dir) = adapter(
        r#"sleep 600 & echo '{"type":"progress","progress":{"session_id":"s","sequence":'$!',"phase":"p"}}'; wait"#,
    );
    let child = adapter.execute(&attempt()).unwrap().progress().await.unwrap().unwrap().sequence;
    process::await_end(child as u32);
}

#[tokio::test]
async fn bad_settings_and_requests_start_nothing() {
    assert!(
        [("sh", "/"), ("/etc/passwd", "/"), ("/", "/"), ("/bin/sh", "."), ("/bin/sh", "/bin/sh")]
            .iter()
            .all(|(program, dir)| Adapter::new(program, dir).is_err())
    );
    let (adapter, dir) = adapter("touch ran");
    assert!(
        matches!(adapter.execute(&execution("bead", 1)), Err(error @ Error::Request(_)) if error.is_fatal())
    );
    assert!(!dir.path().join("ran").exists());
}

//! The files that release 0.1.0's own binaries wrote, in `fixtures/release-0.1.0`.

use std::path::Path;
use std::process::Command;

use sandwire_adapter::proto::Request;
use sandwire_testkit::{Run, execution};

use crate::support::Home;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures");

fn restored() -> Home {
    let home = Home::with(&[("SANDWIRE_RETENTION", "1000years")]);
    let samples = Path::new(FIXTURES).join("release-0.1.0/.");
    Command::new("cp").arg("-r").arg(samples).arg(home.dir.path()).run().ok();
    std::fs::create_dir_all(home.state().parent().unwrap()).unwrap();
    std::fs::rename(home.path("state"), home.state()).unwrap();
    home
}

#[test]
fn a_log_opens_whole_and_a_key_does_not_run_again() {
    let home = restored();
    let log = home.cli(&["logs", "s"]).run();
    assert_eq!((log.code, log.stdout), (0, std::fs::read(home.path("s.log")).unwrap()));
    for _stored_and_then_live in 0..2 {
        assert_eq!(home.wait("binary").stdout, b"a\0\xff");
        let repeat = home.run_with(&["--key", "build"], "touch ~/ran; echo built; (exit 3)");
        assert_eq!((repeat.code, &repeat.stdout[..]), (3, &b"built\n"[..]));
        home.run("true").ok();
    }
    assert!(!home.path("ran").exists());
}

#[test]
fn a_claim_keeps_its_session_its_result_and_its_generation() {
    let home = restored();
    let adapter = |operation, request: &[u8]| {
        home.cli(&["adapter", "--run", "touch ~/ran", operation]).feed(request)
    };
    let resolve = |generation| {
        adapter("resolve", &Request::Resolve(execution("bead", generation)).to_line().unwrap())
    };
    assert_eq!(resolve(2).ok(), home.read("resolved.message"));
    resolve(1).fails(125);
    let messages = adapter("execute", home.read("execute.request").as_bytes()).ok();
    assert_eq!(messages.lines().last(), Some(home.read("result.message").trim_end()));
    assert!(!home.path("ran").exists());
}

#[test]
fn a_policy_decides_as_before_and_its_audit_log_opens_whole() {
    let home = restored();
    let hooks = |arguments: &[&str]| {
        home.cli(&["hooks"]).args(arguments).args(["--policy", "policy.toml"]).run().ok()
    };
    let decides = |arguments: &[&str], decision| {
        let explanation = hooks(&[&["explain"], arguments].concat());
        assert!(explanation.starts_with(decision), "{arguments:?}: {explanation}");
    };
    decides(&["rm -rf x"], "deny");
    decides(&["make && sudo git push"], "ask");
    decides(&["--tool", "read", "config/.env"], "deny");
    decides(&["git status"], "allow");
    assert_eq!(hooks(&["log", "--json"]), home.read("audit.jsonl"));
    assert!(hooks(&["log", "--stopped"]).contains("no recursive delete"));
}

/// The keys that policies have gained since that release.
#[test]
fn a_policy_with_examples_and_runners_passes_its_own_test() {
    let policy = format!("{FIXTURES}/policy/examples-and-runners.toml");
    Home::new().cli(&["hooks", "test", "--policy", &policy]).run().ok();
}

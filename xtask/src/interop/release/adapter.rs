//! Claims and jobs of the old release's adapter.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use sandwire_adapter_proto::{Execution, Message, Request};
use sandwire_testkit::{Ran, Run, execution};

use super::Releases;
use super::sandbox::Sandbox;

pub(super) fn claims(releases: &Releases) {
    let sandbox = Sandbox::with(&releases.old);
    let stale = resolve(&sandbox, execution("bead", 1));
    let done = resolve(&sandbox, execution("bead", 2));
    let waiting = resolve(&sandbox, execution("other", 1));
    let result = |execution: &Execution| {
        let messages = adapter(&sandbox, &Request::Execute(execution.clone())).ok();
        messages.lines().last().unwrap().to_owned()
    };
    let first = result(&done);
    assert!(first.contains("completed") && first.contains("file:p"), "{first}");
    sandbox.sh("sandwire-guardian shutdown --all").ok();

    sandbox.install(&releases.new);
    assert_eq!(resolve(&sandbox, execution("bead", 2)).session_id, done.session_id);
    assert_eq!(result(&done), first);
    adapter(&sandbox, &Request::Execute(stale)).fails(125);
    assert!(result(&waiting).contains("completed"));
    assert_eq!(sandbox.read("count"), "bead\nother\n");
}

/// A worker dies in the upgrade, and its retry finds the job.
pub(super) fn running_job(releases: &Releases) {
    let sandbox = Sandbox::with(&releases.old);
    sandbox.sh("touch hold").ok();
    let request = Request::Execute(resolve(&sandbox, execution("bead", 1)));
    let mut first =
        command(&sandbox, &request).stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    first.stdin.take().unwrap().write_all(&request.to_line().unwrap()).unwrap();
    sandbox.await_file("count");
    first.kill().unwrap();
    first.wait().unwrap();

    sandbox.upgrade(&releases.new);
    let mut retry =
        command(&sandbox, &request).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    retry.stdin.take().unwrap().write_all(&request.to_line().unwrap()).unwrap();
    let mut messages = BufReader::new(retry.stdout.take().unwrap()).lines().map(Result::unwrap);
    let attached = messages.next().unwrap();
    assert!(attached.contains("progress"), "{attached}");
    sandbox.sh("rm hold").ok();
    let result = messages.last().unwrap();
    assert!(retry.wait().unwrap().success());
    assert!(result.contains("completed") && result.contains("file:p"), "{result}");
    assert_eq!(sandbox.read("count"), "bead\n");
}

fn adapter(sandbox: &Sandbox, request: &Request) -> Ran {
    command(sandbox, request).feed(&request.to_line().unwrap())
}

fn command(sandbox: &Sandbox, request: &Request) -> Command {
    let job = r#"echo $SANDWIRE_BEAD_ID >>~/count
        while [ -e ~/hold ]; do sleep 0.01; done
        echo "artifact patch file:p $(sha256sum </dev/null)" >$SANDWIRE_REPORT"#;
    let operation = request.operation().to_string();
    sandbox.home.guardian(&["adapter", "--run", job, &operation])
}

fn resolve(sandbox: &Sandbox, execution: Execution) -> Execution {
    let answer = adapter(sandbox, &Request::Resolve(execution.clone())).ok();
    let Ok(Message::Resolved { session_id }) = Message::parse(answer.as_bytes()) else {
        panic!("{answer}")
    };
    Execution { session_id, ..execution }
}

//! `adapter`: each job runs once, whatever dies.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use sandwire_adapter::proto::{Checkpoint, Execution, Message, Request};
use sandwire_testkit::process::{self, Signal};
use sandwire_testkit::{Ran, Run, eventually, execution, start_agent};

use crate::support::{Home, finish};

fn call(home: &Home, job: &str, request: &Request) -> Ran {
    home.cli(&["adapter", "--run", job, &request.operation().to_string()])
        .feed(&request.to_line().unwrap())
}

fn spawn(home: &Home, job: &str, request: &Request) -> Child {
    let mut adapter = home.cli(&["adapter", "--run", job, &request.operation().to_string()]);
    let mut child =
        adapter.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(&request.to_line().unwrap()).unwrap();
    child
}

fn session_in(answer: &str) -> String {
    let Message::Resolved { session_id } = Message::parse(answer.as_bytes()).unwrap() else {
        panic!("{answer}")
    };
    session_id
}

fn resolved(home: &Home, bead: &str, generation: i64) -> Execution {
    let execution = execution(bead, generation);
    Execution {
        session_id: session_in(&call(home, "", &Request::Resolve(execution.clone())).ok()),
        ..execution
    }
}

fn outcome(output: &str) -> String {
    let Message::Result(report) =
        Message::parse(output.lines().last().unwrap().as_bytes()).unwrap()
    else {
        panic!("{output}")
    };
    report.outcome
}

#[track_caller]
fn refused(ran: Ran) -> String {
    assert!(ran.stdout.is_empty());
    ran.fails(125)
}

#[test]
fn a_job_is_a_session_that_reports_and_is_found_again() {
    let home = Home::new();
    let job = r#"echo ran >>count; env >env; echo "hello $SANDWIRE_BEAD_ID"; echo phase testing >$SANDWIRE_REPORT; read go
        printf 'nonsense\nphase agent-complete\nartifact patch file:p %s' "$(sha256sum </dev/null)" >$SANDWIRE_REPORT"#;
    let execution = resolved(&home, "bead-1", 1);
    let session = execution.session_id.as_str();
    assert!(resolved(&home, "bead-1", 1) == execution && !home.path("count").exists());

    let mut first = spawn(&home, job, &Request::Execute(execution.clone()));
    let testing = BufReader::new(first.stdout.take().unwrap()).lines().nth(1).unwrap().unwrap();
    first.kill().and(first.wait()).unwrap();
    assert!(home.cli(&["list"]).run().ok().contains(session));
    sandwire_testkit::Terminal::open(&home.cli(&["attach", session])).expect("hello bead-1");

    let resume_from = Some(Checkpoint {
        sequence: 2,
        phase: "testing".into(),
        ..Checkpoint::attached(&execution)
    });
    let mut second = spawn(
        &home,
        "a newer command",
        &Request::Execute(Execution { resume_from, ..execution.clone() }),
    );
    let mut lines = BufReader::new(second.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(lines.next().unwrap(), testing);
    home.cli(&["send", session, ""]).run().ok();
    let rest: Vec<_> = lines.collect();
    assert!(second.wait().unwrap().success());
    insta::assert_snapshot!(rest.join("\n").replace(session, "S"), @r#"
    {"type":"progress","progress":{"session_id":"S","sequence":3,"phase":"testing","artifact_refs":[{"kind":"patch","uri":"file:p","sha256":"e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"}]}}
    {"type":"result","result":{"session_id":"S","outcome":"completed","artifact_refs":[{"kind":"patch","uri":"file:p","sha256":"e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"}]}}
    "#);

    eventually("the session ends", || home.cli(&["list", "--json"]).run().ok() == "[]\n");
    assert_eq!(
        call(&home, job, &Request::Cancel((&execution).into())).ok(),
        "{\"type\":\"canceled\"}\n"
    );
    assert_eq!(
        call(&home, job, &Request::Execute(execution.clone())).ok().lines().last(),
        rest.last().map(String::as_str)
    );
    assert!(home.cli(&["logs", session]).run().ok().starts_with("hello bead-1"));
    assert!(home.read("count") == "ran\n" && home.read("env").contains("SANDWIRE_EVENT={"));
    std::process::Command::new("grep")
        .args(["-r", "-D", "skip", &execution.claim_token])
        .arg(home.dir.path())
        .run()
        .fails(1);
}

#[test]
fn fences_hold() {
    let home = Home::new();
    let (old, new) = (resolved(&home, "b", 1), resolved(&home, "b", 3));
    let stolen = Execution { claim_token: "other".into(), ..new.clone() };
    let misdirected = Execution { session_id: old.session_id.clone(), ..new.clone() };
    let requests = [
        Request::Resolve(execution("b", 1)),
        Request::Resolve(execution("b", 2)),
        Request::Resolve(Execution { session_id: String::new(), ..stolen.clone() }),
        Request::Execute(old.clone()),
        Request::Execute(stolen.clone()),
        Request::Execute(misdirected.clone()),
        Request::Execute(Execution { session_id: "unknown".into(), ..execution("c", 1) }),
        Request::Cancel((&stolen).into()),
        Request::Cancel((&misdirected).into()),
    ];
    let mut reasons =
        Vec::from(requests.map(|request| refused(call(&home, "touch ran", &request))));
    let raw = |words: &[&str], text: &[u8]| {
        refused(home.cli(&["adapter", "--run", "touch ran"]).args(words).feed(text))
    };
    let line = Request::Execute(new).to_line().unwrap();
    reasons.extend([
        raw(&["resolve"], &line),
        raw(&["cancel"], br#"{"operation":"cancel","x":1}"#),
        raw(&["--connect", "unix:none", "execute"], &line),
    ]);
    insta::assert_snapshot!(reasons.concat().replace("sandwire-guardian: ", ""), @"
    a higher generation has been resolved
    a higher generation is claimed
    that generation is claimed with another token
    a higher generation has been resolved
    that generation is claimed with another token
    that session does not belong to this claim
    claim not found
    that generation is claimed with another token
    that session does not belong to this claim
    the request is for execute, not resolve
    invalid request: malformed JSON: unknown field `x`, expected one of `operation`, `execution`, `cancellation`
    cannot reach unix:none: no such file or directory
    ");
    call(&home, "", &Request::Cancel((&old).into())).ok();
    assert!(!home.path("ran").exists());
}

#[test]
fn a_cancel_ends_every_descendant_or_forestalls_the_job() {
    let home = Home::new();
    let (running, unstarted) = (resolved(&home, "a", 1), resolved(&home, "b", 1));
    let job = "trap '' TERM HUP; (setsid sleep 600 & echo $! >pids); sleep 600 & echo $! $$ >>pids; touch begun; wait";
    let attached = spawn(&home, job, &Request::Execute(running.clone()));
    home.take("begun");
    for execution in [&running, &running, &unstarted] {
        call(&home, job, &Request::Cancel(execution.into())).ok();
        assert!(
            home.read("pids")
                .split_whitespace()
                .all(|pid| !process::is_running(pid.parse().unwrap()))
        );
    }
    assert_eq!(outcome(&finish(attached).1), "canceled");
    assert_eq!(outcome(&call(&home, "touch ran", &Request::Execute(unstarted)).ok()), "canceled");
    assert!(!home.path("ran").exists());
    eventually("no session is left", || home.cli(&["list", "--json"]).run().ok() == "[]\n");
}

#[test]
fn a_job_that_fails_or_loses_its_guardian_is_failed_for_good() {
    let home = Home::new();
    for (bead, job) in [
        ("exit", "exit 3"),
        ("signal", "kill -KILL $$"),
        ("crash", "kill -KILL $PPID; sleep 600"),
        ("shutdown", "kill -TERM $PPID; sleep 600"),
    ] {
        let execute = Request::Execute(resolved(&home, bead, 1));
        for _ in 0..2 {
            assert_eq!(
                outcome(&call(&home, &format!("echo {bead} >>count; {job}"), &execute).ok()),
                "failed",
                "{bead}"
            );
        }
    }
    assert_eq!(home.read("count"), "exit\nsignal\ncrash\nshutdown\n");
}

#[test]
fn a_job_runs_behind_an_agent_and_its_claim_expires_with_its_record() {
    let home = Home::new();
    start_agent(&home.path("agent.sock"));
    let execute = Request::Execute(resolved(&home, "b", 1));
    let mut adapter = home.cli(&[
        "adapter",
        "--connect",
        "agent:unix:agent.sock",
        "--far-bin",
        &home.far_bin(),
        "--run",
        "echo ran >>count",
        "execute",
    ]);
    assert_eq!(outcome(&adapter.feed(&execute.to_line().unwrap()).ok()), "completed");
    // Only now, or the sweep that control begins with could take the claim before the job starts.
    home.cli(&["shutdown"]).run().ok();
    eventually("all is gone", || {
        home.cli(&["prune"]).env("SANDWIRE_RETENTION", "0").run().ok();
        ["claims", "sessions"]
            .iter()
            .all(|dir| std::fs::read_dir(home.state().join(dir)).unwrap().count() == 0)
    });
    refused(call(&home, "echo ran >>count", &execute));
    assert_eq!(home.read("count"), "ran\n");
}

#[test]
fn two_hundred_jobs_run_once_while_adapters_and_control_are_killed() {
    const JOB: &str =
        "echo $SANDWIRE_BEAD_ID >>count; sleep 0.02; echo phase late >$SANDWIRE_REPORT";
    let (home, done) = (Home::new(), AtomicBool::new(false));
    // As a workflow engine does: again and again, until an attempt gets through.
    let insist = |request: &Request, random: &mut fastrand::Rng| loop {
        let mut adapter = spawn(&home, JOB, request);
        if random.bool() {
            std::thread::sleep(Duration::from_micros(random.u64(..40_000)));
            adapter.kill().unwrap();
        }
        let output = adapter.wait_with_output().unwrap();
        if output.status.success() {
            break String::from_utf8(output.stdout).unwrap();
        }
    };
    let kills = std::thread::scope(|scope| {
        let killer = scope.spawn(|| {
            let kill = |_: &u32| {
                let control = home.control_pid();
                process::signal(control, Signal::KILL);
                process::await_end(control);
                std::thread::sleep(Duration::from_millis(fastrand::u64(100..300)));
                !done.load(SeqCst)
            };
            (0..).take_while(kill).count()
        });
        let workers = [0, 1, 2, 3].map(|worker| {
            scope.spawn(move || {
                let mut random = fastrand::Rng::with_seed(worker);
                for number in (worker..200).step_by(4) {
                    let execution = execution(&format!("{number:03}"), 1);
                    let session_id =
                        session_in(&insist(&Request::Resolve(execution.clone()), &mut random));
                    assert_eq!(
                        outcome(&insist(
                            &Request::Execute(Execution { session_id, ..execution }),
                            &mut random
                        )),
                        "completed"
                    );
                }
            })
        });
        let ended = workers.map(|worker| worker.join().is_ok());
        done.store(true, SeqCst);
        assert_eq!(ended, [true; 4]);
        killer.join().unwrap()
    });
    let mut ran: Vec<_> =
        home.read("count").lines().map(|line| line.parse::<u32>().unwrap()).collect();
    ran.sort_unstable();
    assert!(ran.into_iter().eq(0..200) && kills > 0);
}

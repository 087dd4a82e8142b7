//! Daemons that die and links that fail cost no byte and run nothing twice.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::sync::atomic::Ordering::SeqCst;

use sandwire_testkit::link::{self, Fate};
use sandwire_testkit::process::{self, Signal};
use sandwire_testkit::{Daemon, Run, start_agent, vmm};
use serde_json::json;

use crate::support::{BIN, Home, finish, numbers};

#[test]
fn control_is_killed_in_mid_command_a_hundred_times() {
    let home = Home::new();
    home.run("mkfifo go").ok();
    for round in 0..100 {
        let control = home.control_pid();
        let run = home.begin(&format!("echo {round} >>count; seq 3000; : >begun; seq 3001 9000; read <go; seq 9001 9999; (exit {round})"));
        process::signal(control, Signal::KILL);
        std::fs::write(home.path("go"), "\n").unwrap();
        assert!(finish(run) == (round, numbers(9999)), "round {round}");
    }
    assert_eq!(home.read("count"), format!("0\n{}", numbers(99)));
}

#[test]
fn a_newer_control_takes_over_running_guardians() {
    let home = Home::new();
    let serve = |binary: &str, build| {
        let mut serve = std::process::Command::new(binary);
        serve.args(["serve", "--listen", "unix:own.sock", "--report-build", build]);
        Daemon::listening(serve.current_dir(&home.dir).env("HOME", home.dir.path()))
    };
    let client =
        |arguments: &[&str]| home.cli(arguments).env("SANDWIRE_CONNECT", "unix:own.sock").run();
    insta::assert_snapshot!(client(&["list"]).fails(125), @"sandwire-guardian: cannot reach unix:own.sock: no such file or directory");

    // An upgrade also replaces the file that the old processes run.
    std::process::Command::new("cp").arg(BIN).arg(home.path("old")).run().ok();
    let mut old = serve(home.path("old").to_str().unwrap(), "old");
    std::fs::remove_file(home.path("old")).unwrap();
    client(&["run", "s", "X=kept"]).ok();
    let id = client(&["run", "--background", "s", "read x; echo got $x"]).ok();
    let refusal = home.cli(&["serve", "--listen", "unix:own.sock"]).run().fails(125);
    assert!(refusal.contains("already serves"), "{refusal}");
    assert!(old.stop(Signal::TERM).success());

    let _new = serve(BIN, "new");
    client(&["send", "--job", id.trim(), "s", "it"]).ok();
    assert_eq!(client(&["wait", "s", id.trim()]).ok(), "got it\n");
    assert_eq!(client(&["run", "s", "echo $X"]).ok(), "kept\n");
    client(&["shutdown", "--all"]).ok();
}

#[test]
fn every_address_reaches_the_same_session() {
    let home = Home::new();
    start_agent(&home.path("agent.sock"));
    let guest = home.path("agent.sock");
    vmm::listen(&home.path("v.sock"), move |_, host| vmm::relay(host, &guest));
    let addresses = [
        "hvsock:v.sock:1024",
        "agent:unix:agent.sock",
        "cmd:env",
        "local",
        "unix:.local/state/sandwire/control.sock",
    ];
    let far_bin = home.far_bin();
    for (round, address) in addresses.into_iter().enumerate() {
        let ran = home
            .cli(&["run", "--connect", address, "--far-bin", &far_bin, "s", "echo $((ROUND++))"])
            .run();
        assert_eq!(ran.ok(), format!("{round}\n"));
    }
    let fails = |address, far_bin| {
        home.cli(&["list", "--connect", address, "--far-bin", far_bin]).run().fails(125)
    };
    insta::assert_snapshot!(fails("agent:unix:agent.sock", "no-such-guardian"), @r#"sandwire-guardian: `no-such-guardian` ended (exit status: 127): exec: start no-such-guardian: exec: "no-such-guardian": executable file not found in $PATH (to put sandwire there, run `sandwire-remote install` with this address)"#);
    insta::assert_snapshot!(fails(r#"cmd:sh -c 'echo Welcome; sleep 600' sh"#, BIN), @r#"sandwire-guardian: the far end sent "Welcome\n" instead of a frame: is it a guardian, and do its shell's start-up files print nothing?"#);
}

fn survives(fate: fn(usize) -> Fate, rounds: u64) {
    for round in 0..rounds {
        // No daemon runs yet, so the first links are also the ones that start it.
        let home = Home::new();
        start_agent(&home.path("agent.sock"));
        let mut random = fastrand::Rng::with_seed(round);
        let failures = link::relay(
            &home.path("link.sock"),
            home.path("agent.sock"),
            move |number| match number {
                0..2 => fate(random.usize(..2000)),
                2..5 => fate(random.usize(..200_000)),
                _ => Fate::Healthy,
            },
        );
        let mut run = home.cli(&[
            "run",
            "--connect",
            "agent:unix:link.sock",
            "--silence",
            "1s",
            "--far-bin",
            &home.far_bin(),
        ]);
        let ran = run.args(["s", "echo ran >>~/count; seq 100000; (exit 9)"]).run();
        assert!(
            ran.code == 9 && ran.stdout == numbers(100_000).as_bytes(),
            "round {round}: {}",
            ran.stderr
        );
        assert_eq!(home.read("count"), "ran\n");
        assert!(failures.load(SeqCst) >= 3);
    }
}

#[test]
fn a_link_is_cut_at_random_points() {
    survives(Fate::CutAfter, 20);
}

#[test]
fn a_link_goes_silent_at_random_points() {
    survives(Fate::SilentAfter, 3);
}

#[test]
fn a_follower_of_the_log_rides_out_cuts_until_the_session_ends() {
    let home = Home::new();
    home.run("true").ok();
    link::relay(&home.path("link.sock"), home.state().join("control.sock"), |number| {
        Fate::CutAfter(3000 << number.min(20))
    });
    let mut logs = home
        .cli(&["logs", "--lf", "--follow", "--connect", "unix:link.sock", "s"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(logs.stdout.take().unwrap()).lines();
    home.run("seq 20000").ok();
    (1..=20_000).for_each(|number| assert_eq!(lines.next().unwrap().unwrap(), number.to_string()));
    home.cli(&["kill", "s"]).run().ok();
    assert!(lines.next().is_none() && logs.wait().unwrap().success());
}

#[test]
fn a_client_that_gives_up_says_how_to_find_the_job() {
    let home = Home::new();
    home.run("true").ok();
    link::relay(&home.path("link.sock"), home.state().join("control.sock"), |number| {
        Fate::CutAfter(if number == 0 { 5000 } else { 0 })
    });
    let ran = home
        .cli(&["run", "--connect", "unix:link.sock", "--reconnect", "0.1", "s", "seq 9000"])
        .run();
    let complaint = ran.fails(125);
    assert!(complaint.contains("the outcome is unknown"), "{complaint}");
    assert_eq!(
        home.cli(&["wait", "s", complaint.split(' ').next_back().unwrap().trim()]).run().ok(),
        numbers(9000)
    );
}

#[test]
fn a_dead_guardian_costs_its_own_session_and_reruns_nothing() {
    let home = Home::new();
    home.cli(&["run", "other", "X=kept"]).run().ok();
    let keyed = || {
        home.cli(&["run", "--key", "k", "s", "echo ran >>count; echo partial; : >begun; sleep 600"])
    };
    let run = keyed().stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    home.take("begun");
    sandwire_testkit::eventually("it is logged", || {
        !home.cli(&["logs", "s"]).run().stdout.is_empty()
    });
    process::signal(home.guardian_pid(), Signal::KILL);
    assert_eq!(finish(run), (125, "partial\n".into()));
    assert_eq!(home.rpc().ok("session.list", json!({})).as_array().unwrap().len(), 1);
    insta::assert_snapshot!(keyed().run().fails(125), @"sandwire-guardian: the command's guardian or shell died, so the outcome is unknown");
    assert_eq!(home.read("count"), "ran\n");
    assert_eq!(home.cli(&["run", "other", "echo $X"]).run().ok(), "kept\n");
}

#[test]
fn bad_frames_and_stalled_readers_harm_nobody() {
    let home = Home::new();
    for body in [
        &b""[..],
        b"not json",
        b"[\"2.0\",1,\"winx.hello\",{}]",
        br#"{"jsonrpc":"2.0","id":"1","method":"winx.hello","params":{}}"#,
    ] {
        let mut rpc = home.rpc();
        rpc.send_body(body);
        assert_eq!(rpc.receive(), None);
    }
    let mut oversize = home.rpc();
    std::io::Write::write_all(&mut oversize.socket, &[0, 0x80, 0, 1]).unwrap();
    assert_eq!(oversize.receive(), None);

    home.run("seq 200000").ok();
    let mut stalled = home.rpc();
    (0..20).for_each(|_| {
        stalled
            .send("sandwire.read", json!({"thread_id": "s", "source": {"of": "log"}, "offset": 0}))
    });
    assert!(home.run("seq 2000000").ok().ends_with("\n2000000\n"));
}

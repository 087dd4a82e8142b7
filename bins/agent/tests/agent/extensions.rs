//! Negotiation, options, signals and keepalives.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixListener;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;

use sandwire_testkit::process::{self, Signal};
use sandwire_testkit::{Run, Terminal, noise};

use crate::support::{Agent, BIN, binary, exec_at};

/// Starts a client, and returns it with the pids that its command prints on one line.
fn begin(client: &mut Command) -> (Child, Vec<u32>) {
    let (mut client, mut line) =
        (client.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap(), Vec::new());
    let mut byte = [0];
    while byte != *b"\n" {
        client.stdout.as_mut().unwrap().read_exact(&mut byte).unwrap();
        line.extend(byte);
    }
    (
        client,
        String::from_utf8(line)
            .unwrap()
            .split_whitespace()
            .map(|pid| pid.parse().unwrap())
            .collect(),
    )
}

#[test]
fn a_hello_is_answered_and_guards_the_request_behind_it() {
    let agent = Agent::start();
    insta::assert_snapshot!(binary().args(["info", "--connect", &agent.address()]).run().ok(), @"
    sandwire-agent 0.1.0, extension version 1
    capabilities: cwd user timeout bytes tty forward clock signals status raw keepalive link sockets listen path limits usage ports
    ");
    for hello in
        [r#"{"version":2,"capabilities":[]}"#, r#"{"version":1,"capabilities":["teleport"]}"#]
    {
        let mut wire = agent.connect();
        wire.send_bytes(format!("{{\"type\":\"hello\",\"sandwire\":{hello}}}\n").as_bytes());
        wire.exec(&["touch", "ran"]);
        assert!(wire.line().starts_with(r#"{"type":"hello","sandwire":{"#));
        assert!(wire.finish().error().starts_with("hello: "));
    }
    assert!(!agent.path("ran").exists());
}

#[test]
fn a_plain_agent_runs_only_what_it_would_not_get_wrong() {
    let dir = tempfile::tempdir().unwrap();
    let (listener, (ran, runs)) =
        (UnixListener::bind(dir.path().join("plain.sock")).unwrap(), mpsc::channel());
    // It echoes its input, and knows only upstream's frames.
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            for line in BufReader::new(&socket).lines().map_while(Result::ok) {
                let answer = match line.split('"').nth(3).unwrap() {
                    "exec" => {
                        ran.send(()).map(|()| r#"{"type":"started","pid":9}"#.into()).unwrap()
                    }
                    "stdin" => line.replacen("stdin", "stdout", 1),
                    "stdin_close" => r#"{"type":"exit","exit_code":-1}"#.into(),
                    other => format!(
                        r#"{{"type":"error","message":"expected first frame type \"exec\" or \"reseed\", got \"{other}\""}}"#
                    ),
                };
                if writeln!(&socket, "{answer}").is_err() || answer.starts_with(r#"{"type":"e"#) {
                    break;
                }
            }
        }
    });
    let client = |words: &str| {
        binary()
            .args(words.split(' '))
            .env("SANDWIRE_CONNECT", "unix:plain.sock")
            .current_dir(&dir)
            .run()
    };
    for (words, needed) in [
        ("exec --cwd / x", "cwd"),
        ("exec --user 1 x", "user"),
        ("exec --timeout 1 x", "timeout"),
        ("exec --tty x", "tty"),
        ("forward 0:80", "forward"),
    ] {
        assert_eq!(
            client(words).fails(125),
            format!(
                "sandwire-agent: nothing was done, because that needs an agent with the capability `{needed}` (if it is too old, run `sandwire-remote install` with this address)\n"
            )
        );
    }
    assert_eq!(client("info").ok(), "a plain agent, with no extension\n");
    assert!(runs.try_recv().is_err());

    let data = noise(5 << 20);
    let echoed = exec_at("unix:plain.sock").arg("cat").current_dir(&dir).feed(&data);
    assert!(echoed.code == 255 && echoed.stdout == data);
}

#[test]
fn options_reach_the_command_or_fail_by_their_kind() {
    let odd = |bytes| OsStr::from_bytes(bytes);
    let mut client = exec_at("local");
    client
        .args(["--cwd", "/usr", "--env"])
        .arg(odd(b"A=\xfe"))
        .args(["sh", "-c", r#"printf %s "$0 $A $PWD""#])
        .arg(odd(b"\xff"));
    assert_eq!(client.run().stdout, b"\xff \xfe /usr");
    let run = |words: &[&str]| exec_at("local").args(words).run();
    let failures = [
        run(&["--cwd", "/no/dir", "true"]),
        run(&["--user", "no-such-user", "true"]),
        run(&["--plain", "--cwd", "/", "true"]),
    ];
    insta::assert_snapshot!(failures.map(|ran| ran.fails(125)).concat(), @"
    sandwire-agent: exec: start true: chdir /no/dir: no such file or directory
    sandwire-agent: exec: start true: change user: there is no user no-such-user
    sandwire-agent: nothing was done, because that needs an agent with the capability `cwd` (if it is too old, run `sandwire-remote install` with this address)
    ");
    assert_eq!(run(&["sh", "-c", "kill -SEGV $$"]).code, 139);
}

#[test]
fn a_tilde_in_cwd_is_the_home_at_the_far_end() {
    let home = tempfile::tempdir().unwrap();
    let far_home = home.path().display();
    std::fs::create_dir(home.path().join("a b")).unwrap();
    let pwd = |directory| {
        let mut client = exec_at(&format!("cmd:env HOME={far_home}"));
        client.args(["--far-bin", BIN, "--cwd", directory, "pwd"]).env("HOME", "/usr").run()
    };
    assert_eq!(pwd("~/a b").ok(), format!("{far_home}/a b\n"));
    assert_eq!(pwd("~").ok(), format!("{far_home}\n"));
    assert!(pwd("~a b").fails(125).contains("chdir ~a b"));
}

#[test]
fn bulk_data_is_whole_in_plain_and_raw_frames_to_any_kind_of_output() {
    let (agent, data) = (Agent::start(), noise(30 << 20));
    std::fs::write(agent.path("data"), &data).unwrap();
    for flag in ["--plain", "--"] {
        let script = r#""$0" "$@" tee /dev/stderr <data 2>>appended | cat >piped; "$0" "$@" sh -c 'sleep 0.2; cat' <piped >direct"#;
        Command::new("sh")
            .args(["-c", script, BIN, "exec", "--connect", &agent.address(), flag])
            .current_dir(&agent.dir)
            .run()
            .ok();
        for name in ["appended", "direct"] {
            assert!(std::fs::read(agent.path(name)).unwrap() == data, "{flag} {name}");
            std::fs::remove_file(agent.path(name)).unwrap();
        }
    }
    agent.assert_unharmed();
}

/// Prints its own pid, a stubborn child's, that of a child in a session of its own, and a daemon's.
const FAMILY: &str = r#"
    sh -c 'trap "" TERM; sleep 600' & stubborn=$!
    setsid sleep 600 & escaped=$!
    daemon=$(setsid sh -c 'sleep 600 >/dev/null 2>&1 & echo $!')
    trap 'touch termed' TERM
    echo $$ $stubborn $escaped $daemon; wait"#;

#[test]
fn a_timeout_or_a_disconnect_ends_all_but_a_true_daemon() {
    for timeout in ["3s", "1h"] {
        let agent = Agent::start();
        let (mut client, pids) = begin(
            agent.exec().args(["--timeout", timeout, "sh", "-c", FAMILY]).stdin(Stdio::null()),
        );
        if timeout == "1h" {
            client.kill().unwrap();
            pids[..3].iter().copied().for_each(process::await_end);
        }
        let code = client.wait().unwrap().code();
        assert!(
            pids[..3].iter().all(|&pid| !process::is_running(pid)) && process::is_running(pids[3])
        );
        assert!(agent.path("termed").exists() && code == (timeout == "3s").then_some(124));
        process::signal(pids[3], Signal::KILL);
        agent.assert_unharmed();
    }
}

#[test]
fn signals_overtake_input_that_is_backed_up() {
    let agent = Agent::start();
    let script = "trap 'exit 5' INT; sleep 0.5; echo $$; while :; do sleep 0.05; done";
    for (signal, flag, code) in
        [(Signal::INT, "--", 5), (Signal::TERM, "--", 143), (Signal::INT, "--plain", 130)]
    {
        let (mut client, pids) = begin(
            agent
                .exec()
                .args([flag, "sh", "-c", script])
                .stdin(std::fs::File::open("/dev/zero").unwrap()),
        );
        process::signal(client.id(), signal);
        assert_eq!(client.wait().unwrap().code(), Some(code));
        process::await_end(pids[0]);
    }
    assert!(process::peak_mib(agent.daemon.id()) < 30.0);
}

#[test]
fn ctrl_c_goes_through_a_carrier_that_shares_the_terminal() {
    let mut client = exec_at(r#"cmd:sh -c 'cat | "$@"' sh"#);
    client.args([
        "--far-bin",
        BIN,
        "sh",
        "-c",
        "trap 'echo caught; exit 5' INT; echo ready; while :; do sleep 0.05; done",
    ]);
    assert_eq!(
        Terminal::open(&client).expect("ready").press("\x03").expect("caught").wait(),
        Some(5)
    );
}

#[test]
fn a_frozen_end_is_lost_and_a_slow_one_is_not() {
    let agent = Agent::start();
    let client = |script| {
        begin(agent.exec().args(["--silence", "2s", "sh", "-c", script]).stdin(Stdio::null()))
    };
    let (slow, _) = client("echo $$; head -c 20000000 /dev/zero");
    let (quiet, _) = client("echo $$; exec >&- 2>&-; sleep 5");
    let (mut frozen, pids) = client("echo $$; sleep 600");
    process::signal(frozen.id(), Signal::STOP);
    process::await_end(pids[0]);
    process::signal(frozen.id(), Signal::CONT);
    assert_eq!(frozen.wait().unwrap().code(), Some(125));
    assert!(quiet.wait_with_output().unwrap().status.success());
    let output = slow.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stdout.len()), (Some(0), 20_000_000));

    let (waiting, _) = client("echo $$; sleep 600");
    process::signal(agent.daemon.id(), Signal::STOP);
    let complaint = waiting.wait_with_output().unwrap().stderr;
    process::signal(agent.daemon.id(), Signal::CONT);
    insta::assert_snapshot!(String::from_utf8(complaint).unwrap(), @"sandwire-agent: connection lost, so the outcome is unknown: the link was silent for 2s");
    agent.assert_unharmed();
}

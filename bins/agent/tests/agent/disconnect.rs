//! A command lives as long as its client, and no longer.

use std::io::{BufRead, BufReader, Write};
use std::net::Shutdown;
use std::process::Stdio;

use sandwire_exec_proto::Frame;
use sandwire_testkit::process::{self, Signal};
use sandwire_testkit::{eventually, noise};

use crate::support::{Agent, Wire, encode, exec_at};

const GROUP: &str = "sleep 600 & echo $!; wait";

fn closing_kills_the_group(prepare: impl FnOnce(&mut Wire)) {
    let agent = Agent::start();
    let (mut wire, leader) = agent.sh(GROUP);
    let member = wire.pid();
    prepare(&mut wire);
    assert!(process::is_running(leader));
    drop(wire);
    process::await_end(leader);
    process::await_end(member);
    agent.assert_unharmed();
}

#[test]
fn a_close_kills_a_silent_command() {
    closing_kills_the_group(|_| {});
}

#[test]
fn a_close_kills_after_the_end_of_input() {
    closing_kills_the_group(|wire| wire.send(&Frame::StdinClose));
}

#[test]
fn a_close_kills_after_a_half_close() {
    closing_kills_the_group(|wire| wire.socket().shutdown(Shutdown::Write).unwrap());
}

#[test]
fn a_close_kills_while_input_is_backed_up() {
    closing_kills_the_group(|wire| {
        let frame = encode(&Frame::Stdin(noise(32 << 10).into()));
        wire.socket().set_write_timeout(Some(std::time::Duration::from_millis(300))).unwrap();
        while wire.socket().write_all(&frame).is_ok() {}
    });
}

#[test]
fn a_half_close_ends_only_the_input() {
    let agent = Agent::start();
    let (mut wire, _) = agent.sh("wc -c; sleep 0.5; echo after");
    wire.send_bytes(br#"{"type":"stdin","data":"YWJjZGU="}"#);
    wire.socket().shutdown(Shutdown::Write).unwrap();
    assert_eq!(wire.finish().ok(), "5\nafter\n");
}

#[test]
fn on_stdio_a_killed_client_takes_its_command_along() {
    for input in ["/dev/null", "/dev/zero"] {
        let mut client = exec_at("local");
        client.args(["sh", "-c", GROUP]).stdin(std::fs::File::open(input).unwrap());
        let mut client = client.stdout(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(client.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        client.kill().unwrap();
        client.wait().unwrap();
        process::await_end(line.parse().unwrap());
    }
}

#[test]
fn a_stopped_agent_ends_every_session_and_exits_0() {
    for signal in [Signal::TERM, Signal::INT] {
        let mut agent = Agent::start();
        let (_idle, (_stalled, flood)) = (agent.connect(), agent.sh("yes"));
        let (mut wire, _) = agent.sh(GROUP);
        let member = wire.pid();
        assert!(agent.daemon.stop(signal).success());
        process::await_end(flood);
        process::await_end(member);
        assert!(!agent.path("agent.sock").exists());
    }
}

#[test]
fn orphans_are_reaped() {
    let agent = Agent::start();
    let (mut wire, _) = agent.sh("sleep 600 >/dev/null 2>&1 & echo $!");
    let orphan = wire.pid();
    wire.finish().ok();
    eventually("the agent adopts it", || process::children(agent.daemon.id()) == [orphan]);
    for code in 0..200 {
        let ending = agent.sh(&format!("sleep 0.1 >/dev/null 2>&1 & exit {code}")).0.finish();
        assert_eq!(ending.last, Frame::exit(code));
    }
    process::signal(orphan, Signal::KILL);
    agent.assert_unharmed();
}

//! A bad client costs its own connection and nothing more.

use sandwire_exec_proto::{Frame, MAX_LINE_BYTES};
use sandwire_testkit::{Run, process};

use crate::support::Agent;

#[test]
fn a_bad_first_line_gets_an_error_and_nothing_runs() {
    let agent = Agent::start();
    let endless = vec![b'x'; 3 * MAX_LINE_BYTES];
    let lines: [&[u8]; 5] = [
        b"not-json\n",
        b"\n",
        b"{\"type\":\"stdin\"}\n",
        b"{\"type\":\"\\\"\\n\\u0001\"}\n",
        &endless,
    ];
    let errors = lines.map(|line| {
        let mut wire = agent.connect();
        wire.send_bytes(line);
        wire.exec(&["touch", "ran"]);
        wire.finish().error()
    });
    insta::assert_snapshot!(errors.join("\n"), @r#"
    decode frame: expected ident at line 1 column 2
    decode frame: EOF while parsing a value at line 1 column 0
    expected first frame type "exec" or "reseed", got "stdin"
    expected first frame type "exec" or "reseed", got "\"\n\x01"
    read frame: line is longer than 8388608 bytes
    "#);
    agent.assert_unharmed();
    assert!(!agent.path("ran").exists());
}

#[test]
fn an_answer_fits_a_line_whatever_it_quotes() {
    let agent = Agent::start();
    let mut wire = agent.connect();
    wire.send_bytes(
        format!("{{\"type\":\"exec\",\"argv\":[\"{}\"]}}\n", "<".repeat(8_000_000)).as_bytes(),
    );
    assert!((1..MAX_LINE_BYTES).contains(&wire.line().len()));
}

#[test]
fn a_bad_later_line_kills_the_command() {
    let agent = Agent::start();
    let errors = [b"not-json\n".to_vec(), vec![b'x'; MAX_LINE_BYTES]].map(|line| {
        let (mut wire, _) = agent.sh("sleep 600 & echo $!; wait");
        let member = wire.pid();
        wire.send_bytes(&line);
        let error = wire.finish().error();
        process::await_end(member);
        error
    });
    insta::assert_snapshot!(errors.join("\n"), @"
    stdin: decode frame: expected ident at line 1 column 2
    stdin: read frame: line is longer than 8388608 bytes
    ");
    agent.assert_unharmed();
}

#[test]
fn garbage_after_the_end_of_input_has_no_effect() {
    let agent = Agent::start();
    let (mut wire, _) = agent.sh("cat; sleep 0.2; echo fine");
    wire.send(&Frame::StdinClose);
    wire.send_bytes(b"garbage\n{\"type\":\"stdin\",\"data\":\"eA==\"}\n");
    assert_eq!(wire.finish().ok(), "fine\n");
}

#[test]
fn a_client_that_says_nothing_is_told_so() {
    let agent = Agent::start_with("", &["--first-frame-timeout", "2s"]);
    assert_eq!(agent.connect().finish().error(), "read frame: no first frame within 2s");
    agent.assert_unharmed();
}

#[test]
fn running_out_of_descriptors_harms_no_session() {
    let agent = Agent::start_with("ulimit -n 40", &["--first-frame-timeout", "1h"]);
    let (mut running, _) = agent.sh("cat");
    let mut early = agent.connect();
    let mut crowd: Vec<_> = (0..60).map(|_| agent.connect()).collect();

    assert_eq!(crowd.pop().unwrap().finish().error(), "accept: the agent has too many open files");
    let refusal = agent.exec().arg("true").run().fails(125);
    assert_eq!(refusal, "sandwire-agent: agent: accept: the agent has too many open files\n");
    early.exec(&["true"]);
    assert_eq!(early.finish().error(), "exec: open a process and its pipes: too many open files");

    running.send(&Frame::Stdin("still here".into()));
    running.send(&Frame::StdinClose);
    assert_eq!(running.finish().ok(), "still here");
    drop(crowd);
    agent.assert_unharmed();
}

//! Flags, messages and exit codes.

use std::io::Read;
use std::process::Stdio;

use sandwire_testkit::Run;

use crate::support::{Agent, binary, exec_at};

#[test]
fn streams_stay_apart_and_the_status_is_the_commands() {
    let ran = exec_at("local").args(["--", "sh", "-c", "cat; echo err >&2; exit 7"]).feed(b"in");
    assert_eq!((ran.code, &ran.stdout[..], &ran.stderr[..]), (7, &b"in"[..], "err\n"));
}

#[test]
fn each_kind_of_failure_has_its_code() {
    let run = |argv: &[&str]| exec_at("local").arg("--plain").args(argv).run();
    insta::assert_snapshot!(run(&["no-such\x1b[2J"]).fails(127), @r#"sandwire-agent: exec: start no-such\u{1b}[2J: exec: "no-such\x1b[2J": executable file not found in $PATH"#);
    insta::assert_snapshot!(run(&["/dev/null"]).fails(126), @"sandwire-agent: exec: start /dev/null: fork/exec /dev/null: permission denied");
    assert_eq!(run(&["sh", "-c", "kill -KILL $$"]).fails(255), "");
    assert!(run(&["--no-such-flag"]).fails(125).contains("--no-such-flag"));
}

#[test]
fn there_is_no_default_address() {
    insta::assert_snapshot!(binary().args(["exec", "true"]).run().fails(125), @"sandwire-agent: no address: pass --connect ADDR or set SANDWIRE_CONNECT (`local` is this machine)");
    assert!(binary().arg("serve").run().fails(125).contains("--listen"));
    let ran = binary().args(["client", "echo", "-n", "hi"]).env("SANDWIRE_CONNECT", "local").run();
    assert_eq!(ran.ok(), "hi");
}

#[test]
fn the_client_does_not_wait_for_its_own_input() {
    let mut client = exec_at("local").arg("true").stdin(Stdio::piped()).spawn().unwrap();
    let _open = client.stdin.take();
    assert!(client.wait().unwrap().success());
}

#[test]
fn a_closed_stdout_ends_the_command_quietly() {
    let agent = Agent::start();
    let mut client = agent.exec();
    client.arg("yes").stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut client = client.spawn().unwrap();
    client.stdout.take().unwrap().read_exact(&mut [0; 2]).unwrap();
    let output = client.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(141), vec![]));
    agent.assert_unharmed();
}

#[test]
fn output_that_cannot_be_stored_is_a_failure() {
    let full = std::fs::File::create("/dev/full").unwrap();
    let output = exec_at("local").args(["echo", "hi"]).stdout(full).output().unwrap();
    assert_eq!(output.status.code(), Some(125));
    insta::assert_snapshot!(String::from_utf8(output.stderr).unwrap(), @"sandwire-agent: cannot write stdout: no space left on device");
}

#[test]
fn env_files_read_the_same_however_they_were_saved() {
    let dir = tempfile::tempdir().unwrap();
    let text = "\u{feff}A=é $HOME\r\n\r\n# note\rB=file\r\n";
    let utf16 = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let run = |bytes: Vec<u8>| {
        std::fs::write(dir.path().join("vars"), bytes).unwrap();
        let flags = ["--env", "B=flag", "--env-file", "vars", "printenv", "A", "B"];
        exec_at("local").args(flags).current_dir(&dir).run()
    };
    assert_eq!(run(text.into()).ok(), "é $HOME\nflag\n");
    assert_eq!(run(utf16).ok(), "é $HOME\nflag\n");
    insta::assert_snapshot!(run(b"A=1\nsecret\n".into()).fails(125), @"sandwire-agent: vars: line 2: expected NAME=VALUE");
    insta::assert_snapshot!(run(b"A=\xe9".into()).fails(125), @"sandwire-agent: vars is not valid UTF-8");
}

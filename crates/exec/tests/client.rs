//! The library's client against its server.

#![cfg(target_os = "linux")]

use std::time::Duration;

use futures::FutureExt;
use sandwire_exec::{Channel, Command, Error, ExitStatus, Server, StartFailure};
use sandwire_transport::Stream;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

/// Any duplex stream will do.
fn agent() -> Stream {
    let (near, far) = tokio::io::duplex(4096);
    tokio::spawn(Server::new().serve_once(Stream::new(far)));
    Stream::new(near)
}

fn sh(script: &str) -> Command {
    Command::new("sh").args(["-c", script]).clone()
}

#[tokio::test]
async fn output_collects_both_streams() {
    let output =
        sh("cat; echo $A; echo err >&2; exit 3").env("A", "out").output(agent()).await.unwrap();
    assert_eq!(output.status, ExitStatus::Code(3));
    assert_eq!((&output.stdout[..], &output.stderr[..]), (&b"out\n"[..], &b"err\n"[..]));
}

#[tokio::test]
async fn output_is_capped() {
    assert!(sh("printf 1234").output_limit(4).output(agent()).await.is_ok());
    let error = sh("yes >&2").output_limit(100_000).output(agent()).await.unwrap_err();
    assert!(matches!(error, Error::OutputLimit { channel: Channel::Stderr, limit: 100_000, .. }));
    assert_eq!(error.partial_output().unwrap().stderr, b"y\n".repeat(50_000));
}

#[tokio::test]
async fn a_child_converses_through_its_streams() {
    let script = "echo $$; seq 500000 >&2; read name; echo hello $name; cat";
    let mut child = sh(script).spawn(agent()).await.unwrap();
    drop(child.stderr.take());
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    assert_eq!(lines.next_line().await.unwrap(), child.id().map(|id| id.to_string()));
    child.stdin.as_mut().unwrap().write_all(b"you\n").await.unwrap();
    assert_eq!(lines.next_line().await.unwrap().unwrap(), "hello you");
    assert!(child.wait().await.unwrap().success());
    assert_eq!(lines.next_line().await.unwrap(), None);
}

#[tokio::test]
async fn errors_say_whether_the_command_may_have_run() {
    let error = Command::new("no-such-command").spawn(agent()).await.unwrap_err();
    assert!(matches!(error, Error::Start { failure: StartFailure::NotFound, .. }));
    assert!(error.never_started());
    let error = sh(&"x".repeat(8 << 20)).output(agent()).await.unwrap_err();
    assert!(matches!(error, Error::TooLarge) && error.never_started());

    let (near, far) = Stream::pair().unwrap();
    let server = tokio::spawn(Server::new().serve_once(far));
    let mut child = sh("sleep 600").spawn(near).await.unwrap();
    server.abort();
    assert!(child.stdout.take().unwrap().read_to_end(&mut Vec::new()).await.is_err());
    assert!(!child.wait().await.unwrap_err().never_started());
}

#[tokio::test]
async fn dropping_a_child_ends_the_command() {
    let child = sh("sleep 600").spawn(agent()).await.unwrap();
    let script = format!("while kill -0 {}; do sleep 0.01; done", child.id().unwrap());
    drop(child);
    let waited = sh(&script).timeout(Duration::from_secs(60)).output(agent()).await.unwrap();
    assert_eq!(waited.status, ExitStatus::Code(0));
}

#[tokio::test]
async fn a_wait_that_is_given_up_leaves_the_command_running() {
    let mut child = sh("read word; exit $word").spawn(agent()).await.unwrap();
    let mut stdin = child.stdin.take().unwrap();
    assert!(child.wait().now_or_never().is_none());
    stdin
        .write_all(
            b"7
",
        )
        .await
        .unwrap();
    assert_eq!(child.wait().await.unwrap(), ExitStatus::Code(7));
    assert_eq!(child.wait().await.unwrap(), ExitStatus::Code(7));
}

#[tokio::test]
async fn output_takes_input_and_keeps_what_came_before_a_loss() {
    assert_eq!(
        sh("rev")
            .input(
                "abc
"
            )
            .output(agent())
            .await
            .unwrap()
            .stdout,
        b"cba
"
    );

    let frames = "{\"type\":\"started\",\"pid\":1}
{\"type\":\"stdout\",\"data\":\"c2Fu\"}
";
    let cut = Stream::new(tokio::io::join(frames.as_bytes(), tokio::io::sink()));
    let error = sh("true").output(cut).await.unwrap_err();
    assert_eq!(error.partial_output().unwrap().stdout, b"san");
    assert!(error.link().is_some() && !error.never_started());
}

#[test]
fn only_success_is_process_code_0() {
    let codes = [0, 7, 257, 256].map(|code| ExitStatus::Code(code).process_code());
    assert_eq!(codes, [0, 7, 1, 255]);
}

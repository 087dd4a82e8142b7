//! What the client library promises, against real daemons.

use std::time::Duration;

use sandwire_connect::Connector;
use sandwire_session::{Channel, Client, Command, End, Error, Follower, Piece, Source, Stdio};
use sandwire_testkit::link::{self, Fate};
use sandwire_testkit::{Run, noise};

use crate::support::{AWAIT_GO, Home, numbers};

const SUCCESS: End = End::Exited { code: 0 };

fn connector_at(home: &Home, socket: &str) -> Connector {
    let address = format!("unix:{}", home.path(socket).display());
    Connector::new(address.parse().unwrap())
}

fn client_at(home: &Home, socket: &str) -> Client {
    Client::new(connector_at(home, socket))
}

fn client(home: &Home) -> Client {
    home.run("true").ok();
    client_at(home, home.socket().to_str().unwrap())
}

async fn rest_of_stdout(follower: &mut Follower) -> Vec<u8> {
    let mut stdout = Vec::new();
    while let Some(piece) = follower.next().await.unwrap() {
        let Piece::Output(Channel::Stdout, data) = piece else { panic!("{piece:?}") };
        stdout.extend(data);
    }
    stdout
}

#[tokio::test]
async fn a_command_has_pipes_and_an_empty_stdin_unless_told_otherwise() {
    let home = Home::new();
    let client = client(&home);
    let mut command = Command::new(r"cat; printf 'e\r\n' >&2; (exit 3)");
    assert_eq!(client.output("s", &command).await.unwrap().stdout, b"");
    let data = noise(9 << 20);
    let output = client.output("s", command.input(data.clone())).await.unwrap();
    assert!(output.stdout == data);
    assert_eq!(output.stderr, b"e\r\n");
    assert_eq!(output.end, End::Exited { code: 3 });

    let mut command = Command::new("test -t 0 && echo out && echo err >&2");
    let output = client.output("s", command.stdio(Stdio::Terminal)).await.unwrap();
    assert_eq!((&output.stdout[..], &output.stderr[..]), (&b"out\nerr\n"[..], &b""[..]));
}

#[tokio::test]
async fn a_notice_is_no_part_of_the_output() {
    let home = Home::new();
    let client = client(&home);
    client.output("s", &Command::new("exit")).await.unwrap();
    let output = client.output("s", &Command::new("true")).await.unwrap();
    assert!(output.stdout.is_empty() && output.stderr.is_empty());
    assert!(matches!(&output.notices[..], [notice] if notice.contains("a new one")), "{output:?}");
}

#[tokio::test]
async fn output_over_the_limit_is_an_error_that_names_the_job() {
    let home = Home::new();
    let client = client(&home);
    let error = client.output("s", Command::new("seq 9000").output_limit(100)).await.unwrap_err();
    assert!(!error.never_started());
    let Error::Incomplete { id, .. } = error else { panic!("{error}") };
    assert_eq!(home.wait(&id).ok(), numbers(9000));
}

#[tokio::test]
async fn dropping_the_future_of_next_loses_nothing() {
    let home = Home::new();
    home.run("true").ok();
    link::relay(&home.path("link.sock"), home.socket(), |_| Fate::CutAfter(400_000));
    let client = client_at(&home, "link.sock");
    let command = Command::new(format!("{AWAIT_GO}; seq 300000"));
    let (_, mut follower) = client.start("s", &command).await.unwrap();
    assert!(tokio::time::timeout(Duration::from_millis(1), follower.next()).await.is_err());
    home.write("go", "");
    let mut stdout = Vec::new();
    loop {
        tokio::select! {
            biased;
            piece = follower.next() => match piece.unwrap() {
                Some(Piece::Output(_, data)) => stdout.extend(data),
                Some(other) => panic!("{other:?}"),
                None => break,
            },
            () = tokio::task::yield_now() => {}
        }
    }
    assert!(stdout == numbers(300_000).as_bytes());
    assert_eq!(follower.end(), Some(SUCCESS));
}

#[tokio::test]
async fn another_follower_goes_on_from_the_offset_of_a_dropped_one() {
    let home = Home::new();
    let client = client(&home);
    let command = Command::new(format!("printf a; {AWAIT_GO}; printf b"));
    let (job, mut first) = client.start("s", &command).await.unwrap();
    assert_eq!(first.next().await.unwrap(), Some(Piece::Output(Channel::Stdout, "a".into())));
    let mut second = client.follow("s", Source::Job { id: Some(job.id) }, first.offset());
    drop(first);
    home.write("go", "");
    assert_eq!(rest_of_stdout(&mut second).await, b"b");
    assert_eq!(second.end(), Some(SUCCESS));
}

#[tokio::test]
async fn dropping_a_writer_leaves_the_input_open() {
    let home = Home::new();
    let client = client(&home);
    let (job, mut follower) = client.start("s", Command::new("cat").open_stdin()).await.unwrap();
    let mut first = follower.stdin().unwrap();
    first.write("a").await.unwrap();
    first.flush().await.unwrap();
    drop(first);
    let mut second = client.stdin("s", Some(&job.id)).await.unwrap();
    second.write("b").await.unwrap();
    second.flush().await.unwrap();
    drop(second);
    let mut third = client.stdin("s", None).await.unwrap();
    third.write("c").await.unwrap();
    third.close().await.unwrap();
    assert_eq!(rest_of_stdout(&mut follower).await, b"abc");
}

#[tokio::test]
async fn closing_succeeds_when_a_cut_loses_the_answer_and_the_job_ends() {
    let home = Home::new();
    let direct = client(&home);
    // Each try is cut a little later, so some cuts fall between the input's end and the answer.
    for (number, bytes) in (1000..2600).step_by(25).enumerate() {
        let socket = format!("link{number}.sock");
        link::relay(&home.path(&socket), home.socket(), move |connection| match connection {
            0 => Fate::CutAfter(bytes),
            _ => Fate::Healthy,
        });
        let (_, mut follower) = direct.start("s", Command::new("cat").open_stdin()).await.unwrap();
        let mut stdin = client_at(&home, &socket).stdin("s", None).await.unwrap();
        stdin.write("text").await.unwrap();
        stdin.close().await.unwrap_or_else(|error| panic!("cut after {bytes}: {error}"));
        assert_eq!(rest_of_stdout(&mut follower).await, b"text");
    }
}

#[tokio::test]
async fn taken_input_is_told_even_when_another_command_has_run_since() {
    let home = std::sync::Arc::new(Home::new());
    home.run("true").ok();
    let shared = std::sync::Arc::downgrade(&home);
    link::answerless_once(&home.path("link.sock"), home.socket(), move || {
        let home = shared.upgrade().unwrap();
        home.take("begun");
        home.run_with(&["--queue"], "true").ok();
    });
    let mut command = Command::new(": >begun; head -c 4 >got");
    command.input("text").open_stdin();
    let (_, mut follower) = client_at(&home, "link.sock").start("s", &command).await.unwrap();
    follower.stdin().unwrap().flush().await.unwrap();
    assert_eq!(home.read("got"), "text");
}

#[tokio::test]
async fn spawn_gives_all_the_input_and_holds_no_output_back() {
    let home = Home::with(&[("SANDWIRE_SESSION_LOG_LIMIT", "1MiB")]);
    let client = client(&home);
    let data = noise(9 << 20);
    let mut command = Command::new("tee got");
    let (job, _) = client.spawn("s", command.background().input(data.clone())).await.unwrap();
    home.cli(&["wait", "--quiet", "s", &job.id]).run().ok();
    assert!(std::fs::read(home.path("got")).unwrap() == data);
}

#[tokio::test]
async fn never_started_holds_only_when_nothing_ran() {
    let home = Home::new();
    let client = client(&home);
    let touch = Command::new(": >ran");
    let unreached = client_at(&home, "nobody.sock").output("s", &touch).await;
    let too_long = client.output("s", &Command::new(": >ran;".repeat(2 << 20))).await;
    let (_, mut follower) = client.start("s", &Command::new(AWAIT_GO)).await.unwrap();
    let busy = client.output("s", &touch).await;
    for refused in [unreached, too_long, busy] {
        let error = refused.unwrap_err();
        assert!(error.never_started(), "{error}");
    }
    home.write("go", "");
    rest_of_stdout(&mut follower).await;
    assert!(!home.path("ran").exists());

    // The command starts, its answer is lost, and then the daemon cannot be reached.
    let link = home.path("link.sock");
    let ran = home.path("ran");
    link::answerless_once(&link.clone(), home.socket(), move || {
        sandwire_testkit::eventually("it runs", || ran.exists());
        std::fs::remove_file(link).unwrap();
    });
    let connector = connector_at(&home, "link.sock").reconnect(Duration::from_millis(200));
    let cut_off = Client::new(connector);
    let error = cut_off.output("s", &touch).await.unwrap_err();
    assert!(!error.never_started(), "{error}");
}

#[tokio::test]
async fn a_follower_that_is_cancelled_at_every_turn_delivers_all() {
    let home = Home::new();
    let client = client(&home);
    let (job, _) = client.spawn("s", Command::new("seq 50000").background()).await.unwrap();
    let fresh = client_at(&home, home.socket().to_str().unwrap());
    let mut follower = fresh.follow("s", Source::Job { id: Some(job.id) }, 0);
    let mut stdout = Vec::new();
    loop {
        match tokio::time::timeout(Duration::ZERO, follower.next()).await {
            Ok(Ok(Some(Piece::Output(_, data)))) => stdout.extend(data),
            Ok(other) => break assert!(matches!(other, Ok(None)), "{other:?}"),
            Err(_) => {}
        }
    }
    assert!(stdout == numbers(50000).as_bytes());
}

#[tokio::test]
async fn output_past_its_limit_is_kept_in_the_error() {
    let home = Home::new();
    let mut command = Command::new("echo $WORD; seq 500000");
    command.env("WORD", "first").output_limit(1 << 20);
    let error = client(&home).output("s", &command).await.unwrap_err();
    assert!(error.partial_output().unwrap().stdout.starts_with(b"first\n1\n"), "{error}");
}

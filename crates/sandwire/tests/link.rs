//! What a `Sandbox` promises of its one link.

#![cfg(target_os = "linux")]

use std::sync::{Arc, Mutex};

use futures::FutureExt;
use futures::future::try_join_all;
use sandwire::exec::{Command, Server};
use sandwire::{Connector, Endpoint, LinkErrorKind, Sandbox, Stream};
use sandwire_testkit::noise;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;

/// The logins so far, each of which can be cut.
#[derive(Clone, Default)]
struct Logins(Arc<Mutex<Vec<JoinHandle<()>>>>);

impl Logins {
    /// A far end whose shell prints `banner` first.
    fn connector(&self, banner: &'static str) -> Connector {
        let logins = self.clone();
        Connector::with_dialer("the box", move |_| {
            let logins = logins.clone();
            async move {
                let (near, mut wire) = Stream::pair()?;
                let (mut relayed, far) = Stream::pair()?;
                wire.write_all(banner.as_bytes()).await?;
                tokio::spawn(Server::new().serve_once(far));
                logins.0.lock().unwrap().push(tokio::spawn(async move {
                    _ = tokio::io::copy_bidirectional(&mut wire, &mut relayed).await;
                }));
                Ok(near)
            }
        })
    }

    fn sandbox(&self) -> Sandbox {
        Sandbox::new(self.connector(""))
    }

    fn count(&self) -> usize {
        self.0.lock().unwrap().len()
    }

    fn cut(&self) {
        self.0.lock().unwrap().last().unwrap().abort();
    }
}

async fn echo(sandbox: &Sandbox, word: String) -> Result<String, sandwire::Error> {
    let output = sandbox.output(Command::new("printf").arg(word)).await?;
    Ok(String::from_utf8(output.stdout).unwrap())
}

#[tokio::test]
async fn many_commands_at_once_take_one_login_past_a_banner() {
    let logins = Logins::default();
    let sandbox = Sandbox::new(logins.connector("Welcome!\nno line end"));
    let words: Vec<_> = (0..60).map(|number| number.to_string()).collect();
    let echoes = try_join_all(words.iter().map(|word| echo(&sandbox, word.clone()))).await;
    assert_eq!(echoes.unwrap(), words);
    assert_eq!(logins.count(), 1);
}

#[tokio::test]
async fn stalled_streams_stall_no_other() {
    let sandbox = Logins::default().sandbox();
    let mut floods = Vec::new();
    for _ in 0..4 {
        floods.push(sandbox.spawn(Command::new("cat").arg("/dev/zero")).await.unwrap());
    }
    let data = noise(20 << 20);
    let output = sandbox.output(Command::new("cat").input(data.clone())).await.unwrap();
    assert!(output.stdout == data);
}

#[tokio::test]
async fn a_lost_link_leaves_outcomes_unknown_and_is_made_again() {
    let logins = Logins::default();
    let sandbox = logins.sandbox();
    let mut child = sandbox.spawn(Command::new("sleep").arg("600")).await.unwrap();
    logins.cut();
    let error = sandwire::Error::from(child.wait().await.unwrap_err());
    assert!(!error.never_started());
    assert_eq!(error.link().unwrap().kind(), LinkErrorKind::Lost);
    assert_eq!(echo(&sandbox, "again".into()).await.unwrap(), "again");
    assert_eq!(logins.count(), 2);
}

#[tokio::test]
async fn a_login_that_is_cut_off_is_tried_again_and_has_started_nothing() {
    let attempts = Arc::new(Mutex::new(0));
    let counted = attempts.clone();
    let sandbox = Sandbox::new(Connector::with_dialer("the box", move |_| {
        *counted.lock().unwrap() += 1;
        async { Ok(Stream::pair()?.0) }
    }));
    let error = echo(&sandbox, "x".into()).await.unwrap_err();
    assert!(error.never_started(), "{error}");
    assert_eq!(error.link().unwrap().kind(), LinkErrorKind::Unreachable);
    assert!(*attempts.lock().unwrap() > 1);
}

#[tokio::test]
async fn a_far_end_that_prints_for_ever_is_refused() {
    let sandbox = Sandbox::new(Connector::with_dialer("the box", async |_| {
        Ok(Stream::new(tokio::io::join(tokio::io::repeat(b'y'), tokio::io::sink())))
    }));
    let error = echo(&sandbox, "x".into()).await.unwrap_err();
    assert!(error.never_started(), "{error}");
    assert_eq!(error.link().unwrap().kind(), LinkErrorKind::WrongPeer);
}

#[tokio::test]
async fn a_commands_user_wins_over_the_connectors() {
    let sandbox = Sandbox::new(Logins::default().connector("").user("no-such-default"));
    let error = sandbox.output(&Command::new("true")).await.unwrap_err().to_string();
    assert!(error.contains("no-such-default"), "{error}");
    let error = sandbox.output(Command::new("true").user("no-such-own")).await.unwrap_err();
    assert!(error.to_string().contains("no-such-own"), "{error}");
}

async fn connect(endpoint: &Endpoint) -> std::io::Result<TcpStream> {
    let Endpoint::Port(port) = endpoint else { panic!("{endpoint} is no port") };
    TcpStream::connect(("127.0.0.1", *port)).await
}

#[tokio::test]
async fn a_reverse_forward_resets_at_a_loss_and_listens_again() {
    let logins = Logins::default();
    let service = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let here = Endpoint::Port(service.local_addr().unwrap().port());
    let forwarding = logins.sandbox().reverse_forward(&Endpoint::Port(0), &here).await.unwrap();
    let mut guest = connect(forwarding.endpoint()).await.unwrap();
    let (mut host, _) = service.accept().await.unwrap();
    host.write_u8(1).await.unwrap();
    assert_eq!(guest.read_u8().await.unwrap(), 1);

    logins.cut();
    assert!(guest.read_to_end(&mut Vec::new()).await.is_err());
    assert!(host.read_to_end(&mut Vec::new()).await.is_err());
    let greet = async {
        loop {
            service.accept().await.unwrap().0.write_u8(2).await.unwrap();
        }
    };
    let greeted = async {
        let greeting = async || connect(forwarding.endpoint()).await?.read_u8().await;
        while !matches!(greeting().await, Ok(2)) {
            tokio::task::yield_now().await;
        }
    };
    let greeted = tokio::time::timeout(sandwire_testkit::PATIENCE, greeted);
    tokio::select! {
        greeted = greeted => greeted.unwrap(),
        never = greet => never,
    }
    assert_eq!(logins.count(), 2);
}

#[tokio::test]
async fn a_reset_at_either_end_of_a_forward_is_a_reset_at_the_other() {
    let sandbox = Logins::default().sandbox();
    let service = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let to = Endpoint::Port(service.local_addr().unwrap().port());
    let inward = sandbox.forward(&Endpoint::Port(0), &to).await.unwrap();
    let reverse = sandbox.reverse_forward(&Endpoint::Port(0), &to).await.unwrap();
    for forwarding in [inward, reverse] {
        for round in 0..20 {
            let client = connect(forwarding.endpoint()).await.unwrap();
            let (server, _) = service.accept().await.unwrap();
            let (mut failing, mut other) =
                if round % 2 == 0 { (client, server) } else { (server, client) };
            failing.write_u8(1).await.unwrap();
            other.read_u8().await.unwrap();
            failing.set_zero_linger().unwrap();
            drop(failing);
            assert!(other.read_to_end(&mut Vec::new()).await.is_err(), "round {round}");
        }
    }
}

#[tokio::test]
async fn file_calls_take_effect_in_order_even_when_dropped() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("a");
    let files = Sandbox::connect("local").await.unwrap().files().await.unwrap();
    files.write(&path, "one").now_or_never();
    files.append(&path, " two").now_or_never();
    assert_eq!(files.read_to_end(&path, 7).await.unwrap(), "one two");
    let error = files.read_to_end(&path, 6).await.unwrap_err();
    assert_eq!(error.kind(), Some(sandwire::fs::proto::ErrorKind::TooLarge));
}

#[tokio::test]
async fn file_errors_say_whether_a_request_was_sent_and_what_was_copied() {
    let nowhere = Sandbox::new(Connector::new("agent:unix:/nowhere/agent.sock".parse().unwrap()));
    assert!(nowhere.files().await.unwrap_err().never_started());

    let (near, mut far) = Stream::pair().unwrap();
    tokio::spawn(async move { far.read_u8().await });
    let error = sandwire::fs::Client::new(near).delete("a").await.unwrap_err();
    assert!(error.link().is_some() && !error.never_started(), "{error}");

    let dir = tempfile::tempdir().unwrap();
    sandwire_testkit::tree::make(dir.path(), &[("from/a", "1"), ("from/b", "2"), ("to/b/c", "3")]);
    let files = Sandbox::connect("local").await.unwrap().files().await.unwrap();
    let options = sandwire::fs::CopyOptions::tree();
    let copied = files.put(dir.path().join("from"), dir.path().join("to"), &options).await;
    assert_eq!(copied.unwrap_err().report().unwrap().copied, 1);
}

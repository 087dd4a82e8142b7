//! A transport of the user's own.

#![cfg(target_os = "linux")]

use sandwire::exec::Command;
use sandwire::session::Command as Job;
use sandwire::{Connector, Sandbox, Stream};

#[tokio::test]
async fn every_service_goes_through_the_dialer() {
    let sandbox = Sandbox::new(Connector::with_dialer("my pool", async |argv: Vec<String>| {
        let (near, far) = Stream::pair()?;
        match &*argv[0] {
            "sandwire-agent" => drop(tokio::spawn(sandwire::exec::Server::new().serve_once(far))),
            "sandwire-remote" => drop(tokio::spawn(sandwire::fs::Server::new().serve(far))),
            other => return Err(std::io::Error::other(format!("no {other} here"))),
        }
        Ok(near)
    }));
    let dir = tempfile::tempdir().unwrap();
    sandbox.files().await.unwrap().write(dir.path().join("a"), "text").await.unwrap();
    assert_eq!(
        sandbox.output(Command::new("cat").arg("a").cwd(&dir)).await.unwrap().stdout,
        b"text"
    );
    let error = sandbox.sessions().output("s", &Job::new("true")).await.unwrap_err().to_string();
    assert!(error.contains("cannot reach my pool: no sandwire-guardian here"), "{error}");
}

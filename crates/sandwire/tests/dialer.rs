//! A transport of the user's own.

#![cfg(target_os = "linux")]

use sandwire::session::Command as Job;
use sandwire::{Connector, Sandbox, Stream};

#[tokio::test]
async fn without_an_agent_each_service_is_dialled_by_itself() {
    let sandbox = Sandbox::new(Connector::with_dialer("my pool", async |argv: Vec<String>| {
        let (near, far) = Stream::pair()?;
        match &*argv[0] {
            "sandwire-remote" => drop(tokio::spawn(sandwire::fs::Server::new().serve(far))),
            other => return Err(std::io::Error::other(format!("no {other} here"))),
        }
        Ok(near)
    }));
    let dir = tempfile::tempdir().unwrap();
    sandbox.files().await.unwrap().write(dir.path().join("a"), "text").await.unwrap();
    assert_eq!(std::fs::read(dir.path().join("a")).unwrap(), b"text");
    let error = sandbox.sessions().output("s", &Job::new("true")).await.unwrap_err().to_string();
    assert!(error.contains("cannot reach my pool: no sandwire-guardian here"), "{error}");
}

//! `forward`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::Stdio;

use sandwire_testkit::process::Signal;
use sandwire_testkit::{Daemon, Run, eventually, noise};

use crate::support::{Agent, binary};

/// Forwards to `port`, and returns the address that leads there.
fn forward(agent: &Agent, port: u16) -> (Daemon, String) {
    let (printed, stdout) = std::io::pipe().unwrap();
    let daemon = Daemon::spawn(
        binary()
            .args(["forward", "--connect", &agent.address(), &format!("0:{port}")])
            .stdout(Stdio::from(stdout)),
    );
    (daemon, BufReader::new(printed).lines().next().unwrap().unwrap())
}

fn read_all(mut socket: &TcpStream) -> std::io::Result<Vec<u8>> {
    let mut all = Vec::new();
    socket.read_to_end(&mut all).map(|_| all)
}

#[test]
fn each_direction_ends_by_itself() {
    let (agent, server, data) =
        (Agent::start(), TcpListener::bind("127.0.0.1:0").unwrap(), noise(20 << 20));
    let (_forward, address) = forward(&agent, server.local_addr().unwrap().port());
    assert!(address.starts_with("127.0.0.1:"));
    for client_first in [true, false] {
        let (near, far) = (TcpStream::connect(&address).unwrap(), server.accept().unwrap().0);
        let (first, second) = if client_first { (&near, &far) } else { (&far, &near) };
        for (mut from, to) in [(first, second), (second, first)] {
            std::thread::scope(|scope| {
                scope.spawn(|| {
                    from.write_all(&data).and_then(|()| from.shutdown(Shutdown::Write)).unwrap()
                });
                assert!(read_all(to).unwrap() == data);
            });
        }
    }
    agent.assert_unharmed();
}

#[test]
fn a_failure_is_a_reset_and_never_a_clean_end() {
    let (mut agent, server) = (Agent::start(), TcpListener::bind("127.0.0.1:0").unwrap());
    let (forward, address) = forward(&agent, server.local_addr().unwrap().port());
    let (near, _far) = (TcpStream::connect(&address).unwrap(), server.accept().unwrap().0);
    drop(server);
    assert!(TcpStream::connect(&address).and_then(|refused| read_all(&refused)).is_err());
    assert!(forward.await_log("connect to port").ends_with("in the sandbox: connection refused"));
    agent.daemon.stop(Signal::KILL);
    assert!(read_all(&near).is_err());
}

#[test]
fn sockets_are_forwarded_both_ways_and_removed_at_the_end() {
    let agent = Agent::start();
    let data = noise(10 << 20);
    for flags in [&[][..], &["--reverse"]] {
        let from = agent.path("from.sock");
        let to = agent.path(&format!("to{}.sock", flags.len()));
        let server = UnixListener::bind(&to).unwrap();
        let (printed, stdout) = std::io::pipe().unwrap();
        let mut command = binary();
        command.args(["forward", "--connect", &agent.address()]).args(flags).stdout(stdout);
        let mut daemon = Daemon::spawn(command.arg(format!("{}:{}", from.display(), to.display())));
        assert_eq!(
            BufReader::new(printed).lines().next().unwrap().unwrap(),
            from.to_str().unwrap()
        );

        // More at once than the requests that wait for one.
        let idle: Vec<_> = (0..40).map(|_| UnixStream::connect(&from).unwrap()).collect();
        let _served: Vec<_> = idle.iter().map(|_| server.accept().unwrap()).collect();
        let client = UnixStream::connect(&from).unwrap();
        let (served, _) = server.accept().unwrap();
        for (mut writer, mut reader) in [(&client, &served), (&served, &client)] {
            std::thread::scope(|scope| {
                scope.spawn(|| {
                    writer.write_all(&data).and(writer.shutdown(Shutdown::Write)).unwrap()
                });
                let mut all = Vec::new();
                reader.read_to_end(&mut all).unwrap();
                assert!(all == data);
            });
        }
        assert!(daemon.stop(Signal::TERM).success());
        eventually("the socket is removed", || !from.exists());
    }
    agent.assert_unharmed();
}

#[test]
fn a_place_that_is_taken_in_the_sandbox_is_refused() {
    let agent = Agent::start();
    std::fs::write(agent.path("notes"), "kept").unwrap();
    let mut command = binary();
    command.args(["forward", "--connect", &agent.address(), "--reverse", "./notes:1"]);
    insta::assert_snapshot!(command.run().fails(125), @"sandwire-agent: agent: forward: listen on ./notes in the sandbox: address already in use");
    assert_eq!(std::fs::read(agent.path("notes")).unwrap(), b"kept");
}

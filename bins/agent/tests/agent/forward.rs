//! `forward`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Stdio;

use sandwire_testkit::process::Signal;
use sandwire_testkit::{Daemon, noise};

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

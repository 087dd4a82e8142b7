use std::io::ErrorKind;
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::os::unix::net::UnixListener;
use std::process::{Command, Stdio};

use rustix::net::{AddressFamily, SocketType};
use sandwire_testkit::{Run, eventually, process};
use serde_json::{Value, json};

use crate::support::{Agent, binary};

fn ports(agent: &Agent, flags: &[&str]) -> Command {
    let mut command = binary();
    command.args(["ports", "--connect", &agent.address()]).args(flags);
    command
}

/// A port that is ours, and does not listen yet.
fn bound() -> (TcpListener, String) {
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::STREAM, None).unwrap();
    rustix::net::bind(&socket, &"127.0.0.1:0".parse::<std::net::SocketAddr>().unwrap()).unwrap();
    let socket = TcpListener::from(socket);
    let port = socket.local_addr().unwrap().port().to_string();
    (socket, port)
}

#[test]
fn what_listens_is_listed_with_its_process() {
    let agent = Agent::start();
    let tcp = TcpListener::bind("127.0.0.2:0").unwrap();
    let client = TcpStream::connect(tcp.local_addr().unwrap()).unwrap();
    let udp = UdpSocket::bind("127.0.0.2:0").unwrap();
    let path = agent.path("a \x1b[2J.sock");
    let _unix = UnixListener::bind(&path).unwrap();

    let listed: Vec<Value> = serde_json::from_str(&ports(&agent, &["--json"]).run().ok()).unwrap();
    let place = |socket: &Value| json!([socket["protocol"], socket["address"], socket["port"]]);
    let places: Vec<_> = listed.iter().map(place).collect();
    assert!(places.contains(&json!(["tcp", "127.0.0.2", tcp.local_addr().unwrap().port()])));
    assert!(places.contains(&json!(["udp", "127.0.0.2", udp.local_addr().unwrap().port()])));
    assert!(places.contains(&json!(["unix", path, null])));
    let connected = client.local_addr().unwrap();
    assert!(!places.contains(&json!(["tcp", connected.ip(), connected.port()])));

    let table = ports(&agent, &[]).run().ok();
    assert!(table.contains(r"a \u{1b}[2J.sock"), "{table}");
    let _in_sandbox =
        agent.sh("exec \"$(readlink /proc/$PPID/exe)\" serve --listen unix:$PWD/inner.sock");
    eventually("the inner agent is listed", || {
        let table = ports(&agent, &[]).run().ok();
        let row =
            table.lines().find(|row| row.ends_with(agent.path("inner.sock").to_str().unwrap()));
        row.is_some_and(|row| {
            row.contains(&format!(" {} ", _in_sandbox.1)) && row.contains("sandwire-agent")
        })
    });
}

#[test]
fn a_wait_ends_at_the_listen_and_makes_no_connection() {
    let agent = Agent::start();
    let (server, port) = bound();
    let said = ports(&agent, &["--wait", &port, "--timeout", "50ms"]).run().fails(124);
    assert!(said.contains(&format!("nothing listens on port {port}")), "{said}");

    let waiting = ports(&agent, &["--wait", &port]).stdout(Stdio::piped()).spawn().unwrap();
    rustix::net::listen(&server, 1).unwrap();
    let output = waiting.wait_with_output().unwrap();
    assert!(output.status.success());
    assert_eq!(String::from_utf8(output.stdout).unwrap().lines().count(), 2);
    server.set_nonblocking(true).unwrap();
    assert_eq!(server.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn a_wait_ends_with_its_client() {
    let agent = Agent::start();
    let (_server, port) = bound();
    let read_before = process::bytes_read(agent.daemon.id());
    let mut waiting = ports(&agent, &["--wait", &port]).spawn().unwrap();
    eventually("the agent looks", || process::bytes_read(agent.daemon.id()) > read_before + 1000);
    waiting.kill().unwrap();
    waiting.wait().unwrap();
    agent.assert_unharmed();
}

//! What passes between a client and its daemon.

use std::io::{Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use sandwire_testkit::{Ran, Run, eventually, noise};

use crate::support::Home;

/// Runs `text`, which must touch `begun`, over a link that carries one round trip: the daemon's bytes
/// are held back until the command has begun, and from then on the client's are dropped. Also
/// returns how many bytes the daemon has sent.
fn run_in_one_round_trip(home: &Home, session: &str, text: &str) -> (Ran, u64) {
    let path = home.path("link.sock");
    let listener = UnixListener::bind(&path).unwrap();
    let far = UnixStream::connect(home.socket()).unwrap();
    let is_answering = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let relay = scope.spawn(|| {
            let (near, _) = listener.accept().unwrap();
            std::fs::remove_file(&path).unwrap();
            std::thread::scope(|scope| {
                scope.spawn(|| {
                    let mut piece = [0; 4096];
                    while let Ok(len @ 1..) = (&near).read(&mut piece) {
                        if !is_answering.load(SeqCst) {
                            (&far).write_all(&piece[..len]).unwrap();
                        }
                    }
                    far.shutdown(std::net::Shutdown::Both).unwrap();
                });
                eventually("it begins", || std::fs::remove_file(home.path("begun")).is_ok());
                is_answering.store(true, SeqCst);
                std::io::copy(&mut &far, &mut &near).unwrap()
            })
        });
        let mut run = home.cli(&["run", "-n", "--connect", "unix:link.sock", "--reconnect", "0"]);
        (run.args([session, text]).run(), relay.join().unwrap())
    })
}

#[test]
fn a_short_command_takes_one_round_trip() {
    let home = Home::new();
    home.run("true").ok();
    for session in ["s", "new"] {
        let text = "cat; : >~/begun; echo out; echo err >&2; (exit 3)";
        let (ran, _) = run_in_one_round_trip(&home, session, text);
        assert_eq!((ran.code, &ran.stdout[..], &ran.stderr[..]), (3, &b"out\n"[..], "err\n"));
    }
}

#[test]
fn output_is_streamed_unasked_and_unencoded() {
    let home = Home::new();
    home.run("true").ok();
    let data = noise(10 << 20);
    home.write("data", &data);
    let (ran, sent) = run_in_one_round_trip(&home, "s", ": >begun; cat data");
    assert!(ran.code == 0 && ran.stdout == data, "{}", ran.stderr);
    assert!(sent < data.len() as u64 * 102 / 100, "{sent}");
}

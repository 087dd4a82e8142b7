//! Daemons without pipes, and the files that they have left.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};

use sandwire_testkit::Run;

use crate::support::{Home, numbers};

/// The methods and capabilities that each kind of daemon lacks, by how their names begin.
const OLDER_GUARDIAN: &[&str] = &["sandwire.follow", "sandwire.interrupt"];
const OLDER_CONTROL: &[&str] =
    &["sandwire.follow", "sandwire.interrupt", "sandwire.survey", "sandwire.pipes"];
const FOREIGN: &[&str] = &["sandwire."];

const GUARDIAN_WITHOUT_JOBS: &[&str] = &["sandwire.wait", "sandwire.terminate", "tail\""];
const CONTROL_WITHOUT_JOBS: &[&str] =
    &["sandwire.jobs", "sandwire.wait", "sandwire.terminate", "tail\""];

const THERE: [&str; 2] = ["--connect", "unix:older.sock"];

/// A home whose `older.sock` leads to a daemon that knows none of the names in `lacks`.
fn older_daemon(lacks: &'static [&str]) -> Home {
    let home = Home::new();
    home.run("true").ok();
    let listener = UnixListener::bind(home.path("older.sock")).unwrap();
    let socket = home.socket();
    std::thread::spawn(move || {
        for near in listener.incoming() {
            let near = near.unwrap();
            let far = UnixStream::connect(&socket).unwrap();
            for (from, to) in [(&near, &far), (&far, &near)] {
                let from = from.try_clone().unwrap();
                let to = to.try_clone().unwrap();
                std::thread::spawn(move || {
                    while pass_frame(&from, &to, lacks).is_ok() {}
                    _ = to.shutdown(Shutdown::Both);
                });
            }
        }
    });
    home
}

fn pass_frame(mut from: &UnixStream, mut to: &UnixStream, lacks: &[&str]) -> io::Result<()> {
    let mut len = [0; 4];
    from.read_exact(&mut len)?;
    let mut body = vec![0; u32::from_be_bytes(len) as usize];
    from.read_exact(&mut body)?;
    // A packet of a stream, which may hold any bytes.
    if !body.starts_with(b"{") {
        return to.write_all(&[&len, &body[..]].concat());
    }
    let mut body = String::from_utf8(body).unwrap();
    for name in lacks {
        body = body.replace(&format!("\"{name}"), &format!("\"unknown.{name}"));
    }
    to.write_all(&[&(body.len() as u32).to_be_bytes(), body.as_bytes()].concat())
}

#[test]
fn a_daemon_without_pipes_gives_a_terminal_and_a_note() {
    for lacks in [OLDER_GUARDIAN, OLDER_CONTROL, FOREIGN] {
        let home = older_daemon(lacks);
        let text = "test -t 1 && echo out && echo err >&2; echo ran >>count; (exit 3)";
        let ran = home.run_with(&THERE, text);
        assert_eq!(String::from_utf8_lossy(&ran.stdout), "out\nerr\n", "{lacks:?}");
        let note = ran.fails(3);
        assert!(note.contains("no pipes") && note.lines().count() == 1, "{note}");
        assert_eq!(home.read("count"), "ran\n");
        assert_eq!(home.run_with(&[THERE[0], THERE[1], "--tty"], text).fails(3), "");
    }
}

#[test]
fn with_no_tty_a_daemon_without_pipes_runs_nothing() {
    for lacks in [OLDER_GUARDIAN, OLDER_CONTROL, FOREIGN] {
        let home = older_daemon(lacks);
        for option in ["-n", "--background"] {
            let refusal = home.run_with(&[THERE[0], THERE[1], "--no-tty", option], ": >ran");
            let refusal = refusal.fails(125);
            assert!(refusal.contains("nothing ran") && refusal.contains("no pipes"), "{refusal}");
        }
        home.run("test ! -e ran").ok();
    }
}

#[test]
fn the_other_clients_work_with_a_daemon_without_pipes() {
    for lacks in [OLDER_GUARDIAN, OLDER_CONTROL] {
        let home = older_daemon(lacks);
        let there = |arguments: &[&str]| home.cli(arguments).args(THERE).run().ok();
        let id = home.spawn(&THERE, ": >begun; read count; seq $count");
        home.take("begun");
        assert!(there(&["list"]).contains(&id));
        there(&["send", "--job", &id, "s", "90000"]);
        assert!(there(&["wait", "s", &id]) == format!("90000\n{}", numbers(90_000)));
        assert!(there(&["logs", "--lf", "s"]).ends_with("\n90000\n"));
        there(&["kill", "s"]);
    }
}

#[test]
fn a_daemon_without_jobs_says_what_it_cannot_do() {
    for lacks in [GUARDIAN_WITHOUT_JOBS, CONTROL_WITHOUT_JOBS] {
        let home = older_daemon(lacks);
        let there = |arguments: &[&str]| home.cli(arguments).args(THERE).run();
        let id = home.spawn(&[], "seq 3; : >begun; read line; exit 7");
        home.take("begun");
        let mut refused = vec![
            (vec!["wait", "--for", "1", "s"], "wait for a line"),
            (vec!["wait", "s", "some-key"], "find a job by its key"),
            (vec!["logs", "--tail", "1", "s"], "find the last lines"),
            (vec!["kill", "--signal", "INT", "s", &id], "send a chosen signal"),
            (vec!["kill", "--grace", "1s", "s"], "send a chosen signal"),
        ];
        if lacks == CONTROL_WITHOUT_JOBS {
            refused.push((vec!["jobs"], "list jobs"));
        }
        for (arguments, wanted) in refused {
            let ran = there(&arguments);
            assert!(ran.stdout.is_empty(), "{ran:?}");
            let complaint = ran.fails(125);
            assert!(complaint.contains(&format!("too old to {wanted}")), "{complaint}");
        }
        there(&["wait", "--timeout", "0", "s", &id]).fails(124);
        there(&["send", "--job", &id, "s", "go on"]).ok();
        there(&["wait", "--timeout", "1h", "s", &id]).fails(7);
    }
}

#[test]
fn a_session_of_format_1_is_written_on() {
    let home = Home::with(&[("SANDWIRE_RETENTION", "1000years")]);
    home.store_format_1();
    let ran = home.run("echo out; echo err >&2");
    assert_eq!(ran.stderr, "err\n");
    assert_eq!(ran.ok(), "out\n");
    for _live_and_then_stored in 0..2 {
        let old = home.wait("00000000000000aa");
        assert_eq!((old.code, &old.stdout[..]), (3, &b"abcd"[..]));
        let new = home.cli(&["wait", "s"]).run();
        assert_eq!((new.code, &new.stdout[..], &new.stderr[..]), (0, &b"out\n"[..], "err\n"));
        let logs = home.cli(&["logs", "s"]).run().ok();
        assert!(["abXYcdout\nerr\n", "abXYcderr\nout\n"].contains(&&logs[..]), "{logs:?}");
        home.cli(&["kill", "s"]).run();
    }
}

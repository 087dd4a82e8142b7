//! Input reaches a job once, whole and in order, through `run` and `send`.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use sandwire_testkit::link::{self, Fate};
use sandwire_testkit::process::{self, Signal};
use sandwire_testkit::{Run, eventually, noise};

use crate::support::{AWAIT_GO, Home, finish, in_both_shells};

/// Makes `link.sock`, whose every connection is cut within `bytes`. Returns the count of cuts.
fn cut_link(home: &Home, bytes: std::ops::Range<usize>) -> Arc<AtomicUsize> {
    home.run("true").ok();
    let mut random = fastrand::Rng::with_seed(1);
    link::relay(&home.path("link.sock"), home.socket(), move |_| {
        Fate::CutAfter(random.usize(bytes.clone()))
    })
}

/// Starts `run` with `arguments`, and with pipes to its stdin and stdout.
fn converse(home: &Home, arguments: &[&str]) -> Child {
    let mut run = home.cli(&["run"]);
    run.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap()
}

#[test]
fn run_passes_on_its_stdin_and_the_end_of_it() {
    in_both_shells(|home| {
        for len in [0, 1, 128 << 10, 9 << 20] {
            let data = noise(len);
            let ran = home.cli(&["run", "s", "cat"]).feed(&data);
            assert!(ran.code == 0 && ran.stdout == data, "{len}");
        }
        let text = "read a; read b; echo $b $a; cat /dev/stdin";
        assert_eq!(home.cli(&["run", "s", text]).feed(b"1\n2\nrest").ok(), "2 1\nrest");
    });
}

#[test]
fn a_file_or_no_stdin_at_all_will_do() {
    let home = Home::new();
    home.write("data", noise(1 << 20));
    for (redirection, count) in [("<data", "1048576\n"), ("</dev/null", "0\n"), ("<&-", "0\n")] {
        assert_eq!(home.script(&format!("\"$0\" run s 'wc -c' {redirection}")).ok(), count);
    }
}

#[test]
fn with_n_stdin_is_left_for_the_caller() {
    let home = Home::new();
    let script = r#"printf 'a\nb\n' | while read x; do "$0" run -n s "echo $x; cat"; done"#;
    assert_eq!(home.script(script).ok(), "a\nb\n");
    assert_eq!(home.wait(&home.spawn(&["-n"], "wc -c")).ok(), "0\n");
}

#[test]
fn input_that_is_not_read_holds_nothing_up_and_goes_nowhere() {
    in_both_shells(|home| {
        let input = "touch ran\n".repeat(1 << 20);
        for text in ["(exit 3)", "read x; (exit 3)", "exec <&-; (exit 3)"] {
            assert_eq!(home.cli(&["run", "s", text]).feed(input.as_bytes()).fails(3), "");
            assert_eq!(home.run("wc -c").ok(), "0\n");
        }
        let mut endless = converse(home, &["s", "echo done"]);
        let _open = endless.stdin.take();
        assert_eq!(finish(endless), (0, "done\n".into()));
        assert!(!home.path("ran").exists());
    });
}

#[test]
fn a_job_that_does_not_read_holds_its_writer_back() {
    const PIECES: usize = 100;
    let home = Home::new();
    let mut run = converse(&home, &["s", &format!("{AWAIT_GO}; wc -c")]);
    let mut stdin = run.stdin.take().unwrap();
    let written = AtomicUsize::new(0);
    let mut ahead = 0;
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for _ in 0..PIECES {
                stdin.write_all(&vec![0; 1 << 20]).unwrap();
                written.fetch_add(1, SeqCst);
            }
        });
        eventually("the writer gets no further while ten other commands run", || {
            let before = written.load(SeqCst);
            for _ in 0..10 {
                home.cli(&["run", "other", "true"]).run().ok();
            }
            ahead = written.load(SeqCst);
            ahead == before
        });
        home.write("go", "");
    });
    drop(stdin);
    assert!(ahead < 16, "{ahead} MiB were taken");
    assert_eq!(finish(run), (0, format!("{}\n", PIECES << 20)));
}

#[test]
fn bulk_input_and_both_outputs_pass_once_through_a_link_that_keeps_dropping() {
    let home = Home::new();
    let cuts = cut_link(&home, 1000..2_000_000);
    let data = noise(4 << 20);
    let text = "echo ran >>count; tee got; wc -c <got >&2";
    let ran = home.cli(&["run", "--connect", "unix:link.sock", "s", text]).feed(&data);
    assert!(ran.code == 0 && ran.stdout == data, "{}", ran.stderr);
    assert_eq!(ran.stderr, format!("{}\n", data.len()));
    assert_eq!(home.read("count"), "ran\n");
    assert!(cuts.load(SeqCst) >= 4);
}

#[test]
fn a_conversation_goes_on_through_a_link_that_keeps_dropping() {
    let home = Home::new();
    let cuts = cut_link(&home, 1500..4000);
    let server = "n=0; while read line; do echo $((n+=1)) $line; done; echo bye";
    let mut run = converse(&home, &["--connect", "unix:link.sock", "s", server]);
    let mut stdin = run.stdin.take().unwrap();
    let mut answers = BufReader::new(run.stdout.take().unwrap()).lines();
    for number in 1..=150 {
        writeln!(stdin, "request {number}").unwrap();
        assert_eq!(answers.next().unwrap().unwrap(), format!("{number} request {number}"));
    }
    drop(stdin);
    assert_eq!(answers.next().unwrap().unwrap(), "bye");
    assert!(answers.next().is_none() && run.wait().unwrap().success());
    assert!(cuts.load(SeqCst) >= 4);
}

#[test]
fn input_passes_once_while_control_is_killed() {
    let home = Home::new();
    let mut run = converse(&home, &["s", "cat"]);
    let mut stdin = run.stdin.take().unwrap();
    let mut stdout = run.stdout.take().unwrap();
    home.cli(&["list"]).run().ok();
    for piece in noise(10 * 30_000).chunks(30_000) {
        let mut echo = vec![0; piece.len()];
        stdin.write_all(piece).unwrap();
        stdout.read_exact(&mut echo[..1]).unwrap();
        let control = home.control_pid();
        process::signal(control, Signal::KILL);
        process::await_end(control);
        stdout.read_exact(&mut echo[1..]).unwrap();
        assert!(echo == piece);
    }
    drop(stdin);
    assert!(stdout.read(&mut [0]).unwrap() == 0 && run.wait().unwrap().success());
}

#[test]
fn a_repeat_under_a_key_gives_no_input_twice_and_a_dead_client_does_not_end_it() {
    let home = Home::new();
    let arguments = ["--key", "k", "s", "tee got"];
    let mut first = converse(&home, &arguments);
    first.stdin.as_mut().unwrap().write_all(b"one\n").unwrap();
    eventually("it arrives", || home.read("got") == "one\n");
    first.kill().unwrap();
    first.wait().unwrap();
    assert_eq!(home.cli(&["run"]).args(arguments).feed(b"one\ntwo\n").ok(), "one\ntwo\n");
}

#[test]
fn a_background_jobs_stdin_stays_open_for_send() {
    in_both_shells(|home| {
        let id = home.spawn(&[], "cat");
        let send = |arguments: &[&str], input: &[u8]| {
            home.cli(&["send", "--job", &id, "s"]).args(arguments).feed(input)
        };
        let data = noise(10 << 20);
        let long = "x".repeat(100_000);
        send(&["line"], b"ignored").ok();
        send(&["--no-enter", &long], b"").ok();
        send(&["-"], &data).ok();
        send(&["--eof", "last"], b"").ok();
        let ran = home.wait(&id);
        assert!(ran.code == 0);
        assert!(ran.stdout == [b"line\n", long.as_bytes(), &data, b"last\n"].concat());
        send(&["late"], b"").fails(125);
        send(&["-"], b"late").fails(125);
    });
}

#[test]
fn send_passes_once_through_a_link_that_keeps_dropping() {
    let home = Home::new();
    let cuts = cut_link(&home, 1000..1_000_000);
    let id = home.spawn(&[], "cat");
    let data = noise(4 << 20);
    let mut send = home.cli(&["send", "--connect", "unix:link.sock", "--job", &id, "--eof"]);
    send.args(["s", "-"]).feed(&data).ok();
    assert!(home.wait(&id).stdout == data);
    assert!(cuts.load(SeqCst) >= 4);
}

#[test]
fn eof_alone_ends_the_input_of_pipes_and_of_a_terminal() {
    let home = Home::new();
    for mode in ["--no-tty", "--tty"] {
        let id = home.spawn(&[mode], ": >begun; cat >got");
        home.take("begun");
        home.cli(&["send", "--job", &id, "s", "text"]).run().ok();
        home.cli(&["send", "--job", &id, "--eof", "s"]).run().ok();
        home.wait(&id).ok();
        assert_eq!(home.read("got"), "text\n", "{mode}");
    }
}

#[test]
fn send_fails_when_the_job_has_not_taken_all() {
    let home = Home::new();
    let id = home.spawn(&[], "read x");
    let mut send = home.cli(&["send", "--job", &id, "s", "-"]);
    let complaint = send.feed("line\n".repeat(2 << 20).as_bytes()).fails(125);
    assert!(complaint.contains("bytes of input"), "{complaint}");

    let run = home.begin(&format!(": >begun; cat; {AWAIT_GO}"));
    let complaint = home.cli(&["send", "s", "text"]).run().fails(125);
    assert!(complaint.contains("stdin is closed"), "{complaint}");
    home.write("go", "");
    assert_eq!(finish(run), (0, String::new()));
}

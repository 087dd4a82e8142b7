//! Which commands get pipes, and that all their output comes back as it was written.

use std::io::Read;
use std::process::{Command, Stdio};

use sandwire_testkit::process;
use sandwire_testkit::{Run, Terminal, eventually, noise};

use crate::support::{AWAIT_GO, BIN, Home, MODES, finish, in_both_shells, numbers};

/// Prints a letter for each of stdin, stdout and stderr: `t` for a terminal, or else `p`.
const KINDS: &str =
    "k=; for n in 0 1 2; do if [ -t $n ]; then k=${k}t; else k=${k}p; fi; done; echo \"<$k>\"";

#[test]
fn stdout_and_stderr_stay_apart_and_exact() {
    in_both_shells(|home| {
        let out = [&noise(3 << 20)[..], b"\r\n\n\r"].concat();
        let err = "a\r\nb\n\x1b[6n\0\r".repeat(20_000);
        home.write("out", &out);
        home.write("err", &err);
        let text = "cat out & cat err >&2; wait; (exit 3)";
        let first = home.run(text);
        let replayed = home.cli(&["wait", "s"]).run();
        let id = home.spawn(&[], text);
        let in_background = home.wait(&id);
        home.cli(&["kill", "s"]).run().ok();
        let stored = home.wait(&id);
        for (place, ran) in [first, replayed, in_background, stored].into_iter().enumerate() {
            assert!(ran.code == 3 && ran.stdout == out && ran.stderr == err, "{place}");
        }
    });
}

#[test]
fn both_outputs_can_be_opened_by_name() {
    in_both_shells(|home| {
        let ran = home.run("echo a >/dev/stdout; echo b >/dev/stderr; echo c >>/dev/stdout");
        assert_eq!(ran.stderr, "b\n");
        assert_eq!(ran.ok(), "a\nc\n");
    });
}

#[test]
fn logs_screen_and_attach_show_both_outputs() {
    let home = Home::new();
    home.run("echo one").ok();
    home.run("echo two >&2").ok();
    let logs = home.cli(&["logs", "s"]).run();
    assert_eq!(logs.stderr, "");
    assert_eq!(logs.ok(), "one\ntwo\n");
    let screen = home.cli(&["screen", "s"]).run().ok();
    for word in ["one", "two"] {
        assert!(screen.lines().any(|row| row == word), "{screen}");
    }

    let mut terminal = Terminal::open(&home.cli(&["attach", "s"]));
    terminal.expect("\ntwo\n");
    home.run("echo $((1+2))rd; echo $((2+2))th >&2").ok();
    terminal.expect("\n3rd\n").expect("\n4th\n");
}

#[test]
fn a_terminal_is_given_only_between_terminals_or_on_request() {
    let home = Home::new();
    assert_eq!(home.run(KINDS).ok(), "<ppp>\n");
    assert_eq!(home.run_with(&["--tty"], KINDS).ok(), "<ttt>\n");
    assert_eq!(home.wait(&home.spawn(&[], KINDS)).ok(), "<ppp>\n");
    assert_eq!(home.wait(&home.spawn(&["--tty"], KINDS)).ok(), "<ttt>\n");
    let cases = [
        (r#""$0" run s "$1""#, "<ttt>"),
        (r#""$0" run s "$1" 2>/dev/null"#, "<ttt>"),
        (r#""$0" run s "$1" | cat"#, "<ppp>"),
        (r#""$0" run s "$1" </dev/null"#, "<ppp>"),
        (r#""$0" run --no-tty s "$1""#, "<ppp>"),
        (r#""$0" wait s "$("$0" run --background s "$1")""#, "<ppp>"),
    ];
    for (script, kinds) in cases {
        let mut shell = Command::new("sh");
        home.enter(&mut shell).args(["-c", script, BIN, KINDS]);
        assert_eq!(Terminal::open(&shell).expect(kinds).wait(), Some(0), "{script}");
    }
}

#[test]
fn both_modes_share_one_shell() {
    in_both_shells(|home| {
        home.run_with(&["--tty"], "cd /usr; A=a; f() { echo $A$B $PWD $$; }").ok();
        let piped = home.run("B=b; f").ok();
        assert!(piped.starts_with("ab /usr "), "{piped}");
        assert_eq!(home.run_with(&["--tty"], "f").ok(), piped);
    });
}

#[test]
fn a_slow_reader_of_more_than_the_log_keeps_loses_nothing() {
    for mode in MODES {
        let home = Home::with(&[("SANDWIRE_SESSION_LOG_LIMIT", "1MiB")]);
        let data = noise(12 << 20);
        home.write("data", &data);
        let mut run = home.begin_with(&[mode], ": >begun; cat data; : >ended");
        let mut stdout = run.stdout.take().unwrap();
        let mut received = Vec::new();
        // A client's start between two reads gives the job ample time to run ahead.
        while stdout.by_ref().take(512 << 10).read_to_end(&mut received).unwrap() > 0 {
            home.cli(&["list"]).run().ok();
            assert!(received.len() > 4 << 20 || !home.path("ended").exists(), "{mode}");
        }
        assert!(run.wait().unwrap().success() && received == data, "{mode}");
    }
}

#[test]
fn output_through_tee_is_whole_before_the_end() {
    let home = Home::new();
    let script = "exec > >(tee log) 2>&1\nseq 50000";
    home.write("job", script);
    for mode in MODES {
        for text in ["bash job", script, "seq 50000 > >(cat | cat)"] {
            for _ in 0..2 {
                let front = home.run_with(&[mode], text).ok();
                assert!(front == numbers(50_000), "{mode} {text}: {} bytes", front.len());
                let back = home.wait(&home.spawn(&[mode], text)).ok();
                assert!(back == numbers(50_000), "{mode} {text}: {} bytes", back.len());
            }
        }
        assert_eq!(home.run_with(&[mode], "echo next").ok(), "next\n");
        assert!(!home.read("log").contains("next"));
    }
}

#[test]
fn an_exit_trap_belongs_to_the_command_that_set_it() {
    in_both_shells(|home| {
        for mode in MODES {
            for ending in ["(exit 3)", "exit 3", "set -e; (exit 3); echo never"] {
                let text = format!("trap 'echo left with $?; seq 9000' EXIT; echo body; {ending}");
                let expected = format!("body\nleft with 3\n{}", numbers(9000));
                for ran in [home.run_with(&[mode], &text), home.wait(&home.spawn(&[mode], &text))] {
                    assert!(ran.code == 3 && ran.stdout == expected.as_bytes(), "{mode} {ending}");
                }
                assert_eq!(home.run_with(&[mode], "exit").stdout, b"", "{mode} {ending}");
            }
        }
    });
}

/// Starts a child that, once `go` exists, prints to both outputs and then makes the file `name`.
fn child(name: &str) -> String {
    format!("sh -c '{AWAIT_GO}; seq 30000 && seq 30000 >&2 && : >{name}' &")
}

#[test]
fn a_child_left_running_neither_holds_the_end_nor_dies_of_it() {
    in_both_shells(|home| {
        for mode in MODES {
            home.run_with(&[mode], &child("front")).ok();
            home.wait(&home.spawn(&[mode], &child("back"))).ok();
            home.run_with(&[mode], &format!("{} exit", child("exited"))).ok();
            home.write("go", "");
            for name in ["front", "back", "exited", "go"] {
                home.take(name);
            }
        }
    });
}

#[test]
fn a_childs_late_output_is_logged_and_is_not_a_later_commands() {
    let home = Home::new();
    home.run(&format!("({AWAIT_GO}; echo late; echo later >&2; : >printed) &")).ok();
    let ran = home.run(": >go; until [ -e printed ]; do sleep 0.01; done; echo own");
    assert_eq!(ran.stderr, "");
    assert_eq!(ran.ok(), "own\n");
    eventually("it is logged", || home.cli(&["logs", "s"]).run().ok().contains("later\n"));
}

#[test]
fn a_child_that_never_stops_printing_does_not_hold_the_end() {
    let home = Home::new();
    for mode in MODES {
        let text = "while :; do echo tick; sleep 0.002; done & (exit 3)";
        home.cli(&["run", mode, mode.trim_matches('-'), text]).run().fails(3);
    }
}

#[test]
fn ending_a_later_command_spares_the_children_of_earlier_ones() {
    in_both_shells(|home| {
        let mut children = Vec::new();
        for mode in MODES {
            // It takes SIGINT as a server would, whatever its shell has it ignore.
            home.run_with(&[mode], "env --default-signal sleep 600 & echo $! >pid").ok();
            children.push(home.read("pid").trim().parse().unwrap());
        }
        for mode in MODES {
            let run = home.begin_with(&[mode], "sh -c ': >begun; exec sleep 600'");
            home.cli(&["interrupt", "s"]).run().ok();
            assert_eq!(finish(run).0, 130);
            let stubborn = "sh -c 'trap \"\" INT; sleep 600'";
            home.run_with(&[mode, "--timeout", "0.3"], stubborn).fails(124);
            for &child in &children {
                assert!(process::is_running(child), "{mode}");
            }
        }
        home.cli(&["kill", "s"]).run().ok();
        assert!(!children.into_iter().any(process::is_running));
    });
}

#[test]
fn a_piped_command_that_asks_the_terminal_does_not_wait_for_ever() {
    let home = Home::new();
    let mut run = home.cli(&["run", "s", "sh -c 'read password </dev/tty' || echo refused"]);
    let run = run.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    assert_eq!(finish(run.spawn().unwrap()), (0, "refused\n".into()));
}

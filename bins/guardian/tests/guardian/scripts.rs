//! A piped command does what the same text would do in a script.

use std::process::Command;

use sandwire_testkit::{Run, process};

use crate::support::{AWAIT_GO, Home, MODES, in_both_shells};

#[test]
fn status_and_both_outputs_are_those_of_the_shell_itself() {
    let texts = [
        "cat & wait; echo rest; cat",
        "read a; (read b; echo $b); echo $a",
        "kill $$; echo after",
        "(kill $$); echo after",
        "seq 900000 | { read line; echo $line; }",
        "set -e; false || echo handled; false; echo never",
        "set -e; f() { false; echo never; }; f",
        "set -e; false && true",
        "! true",
        "trap 'echo caught' USR1; kill -USR1 $$; echo after",
        "trap 'echo bye >&2; exit 4' EXIT; echo body",
        "(exit 3) & wait $!",
        "exec 3>&1 >&2; echo err; echo out >&3",
        "exec cat",
        "echo $# \"$*\"",
        "echo 'a!b' \"c!d\" !e # f",
        "echo a\\\nb; cat <<E\n\tc $((1+1))\nE",
    ];
    in_both_shells(|home| {
        let input = b"one\ntwo\n";
        for text in texts {
            let mut script = Command::new(home.shell());
            let expected = home.enter(&mut script).args(["-c", text]).feed(input);
            // A shell reports death by a signal this way.
            let code = if expected.code < 0 { 128 - expected.code } else { expected.code };
            home.run("true").ok();
            let ran = home.cli(&["run", "s", text]).feed(input);
            assert_eq!(
                (ran.code, String::from_utf8_lossy(&ran.stdout), ran.stderr),
                (code, String::from_utf8_lossy(&expected.stdout), expected.stderr),
                "{}: {text}",
                home.shell()
            );
        }
    });
}

#[test]
fn programs_are_told_whether_there_is_a_terminal_to_draw_on() {
    in_both_shells(|home| {
        for file in [".bashrc", ".profile"] {
            home.write(file, "export PAGER=less GIT_PAGER=less");
        }
        let show = "sh -c 'echo $TERM $PAGER $GIT_PAGER'";
        for _ in 0..2 {
            assert_eq!(home.run(show).ok(), "dumb cat cat\n");
            assert_eq!(home.run_with(&["--tty"], show).ok(), "xterm-256color cat cat\n");
        }
        assert_eq!(home.wait(&home.spawn(&[], show)).ok(), "dumb cat cat\n");
        assert_eq!(home.run_with(&["--env", "TERM=vt100"], show).ok(), "vt100 cat cat\n");
    });
}

#[test]
fn a_bare_wait_skips_the_children_of_earlier_commands() {
    let home = Home::new();
    home.run(&format!("({AWAIT_GO}; exit 7) & server=$!")).ok();
    let text = "(sleep 0.05; echo child) & wait; echo waited";
    assert_eq!(home.run_with(&["--timeout", "50s"], text).ok(), "child\nwaited\n");
    home.run(": >go; wait $server").fails(7);
}

#[test]
fn the_end_of_an_earlier_commands_child_is_no_output_of_a_later_one() {
    in_both_shells(|home| {
        for mode in MODES {
            home.run_with(&[mode], &format!("({AWAIT_GO}) & echo $! >pid")).ok();
            home.write("go", "");
            process::await_end(home.read("pid").trim().parse().unwrap());
            home.take("go");
            let later = home.run_with(&["--tty"], "sh -c 'echo own'").ok();
            assert_eq!(later, "own\n", "{} {mode}", home.shell());
        }
    });
}

#[test]
fn a_command_whose_output_nobody_reads_any_more_ends() {
    let home = Home::new();
    home.run("X=kept").ok();
    assert_eq!(home.script(r#"("$0" run s yes; echo $? >status) | head -n 1"#).ok(), "y\n");
    assert_eq!(home.read("status"), "141\n");
    assert_eq!(home.run("echo $X").ok(), "kept\n");
}

#[test]
fn a_keyed_command_outlives_its_reader() {
    let home = Home::new();
    let text = format!("seq 200000; {AWAIT_GO}; (exit 3)");
    home.script(&format!(r#""$0" run --key k s '{text}' | head -n 1"#)).ok();
    home.write("go", "");
    home.run_with(&["--key", "k"], &text).fails(3);
}

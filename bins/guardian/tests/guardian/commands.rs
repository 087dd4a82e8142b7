//! `run`: any text runs as given, and exactly its output and status come back.

use sandwire_testkit::process::{self, Signal};
use sandwire_testkit::{Run, noise};

use crate::support::{Home, finish, in_both_shells, numbers};

#[test]
fn a_session_keeps_its_directory_variables_and_status() {
    in_both_shells(|home| {
        assert_eq!(home.run("pwd").ok().trim(), home.dir.path().to_str().unwrap());
        assert_eq!(home.run("cd /usr; X=1; f() { echo f; }; sleep 600 & (exit 3)").fails(3), "");
        let ran = home.run("echo $? $PWD $X; f >&2; printf end");
        assert_eq!(ran.stderr, "f\n");
        assert_eq!(ran.ok(), "3 /usr 1\nend");
    });
}

#[test]
fn text_runs_exactly_as_given() {
    in_both_shells(|home| {
        assert_eq!(home.run(&format!("echo '{}' | wc -c", "x".repeat(5000))).ok(), "5001\n");
        assert_eq!(home.run("echo \"a!b\tc\" '\x03\x15'").ok(), "a!b\tc \x03\x15\n");
        assert_eq!(home.run("cat <<'E'\n hi\nE").ok(), " hi\n");
        assert_eq!(home.run("echo 1\nfalse\necho 2 # note").ok(), "1\n2\n");
        assert_eq!(home.run("").ok(), "");
        assert_eq!(home.run("echo 'unclosed").code, 2);
        assert_eq!(home.run("echo fine").ok(), "fine\n");
    });
}

#[test]
fn nothing_that_a_command_sets_or_prints_hides_or_fakes_its_end() {
    in_both_shells(|home| {
        let meddling = [
            "set -eu",
            "PS1='$ '; PROMPT_COMMAND=",
            "unset PROMPT_COMMAND; PS1=",
            "exec >/dev/null 2>&1",
            "printf() { :; }",
        ];
        for text in meddling {
            home.run(text).ok();
            let ran = home.run("echo ok; false && true");
            assert_eq!((ran.code, &ran.stdout[..]), (1, &b"ok\n"[..]), "after {text}");
        }
        // It knows how reports look, but they do not travel with output.
        let forgery = "for n in $(cat /proc/$$/cmdline) x; do command printf '%s\\0%s\\0/\\0' $n 0; done >&2; exit 9";
        assert_eq!(home.run(forgery).code, 9);
    });
}

#[test]
fn a_shell_that_ends_is_reported_at_once_and_replaced() {
    in_both_shells(|home| {
        let ran = home.run("X=1; cd /usr; set -e; echo last; false; echo never");
        assert_eq!((ran.code, &ran.stdout[..]), (1, &b"last\n"[..]));
        home.run("exit 7").fails(7);
        assert_eq!(home.run("exec sh -c 'echo replaced'").ok(), "replaced\n");
        home.run("kill -KILL $$").fails(137);
        assert_eq!(home.run("echo \"[${X-}]\"").ok(), "[]\n");
    });
}

#[test]
fn output_is_whole_and_binary_safe() {
    let (home, data) = (Home::new(), noise(20 << 20));
    std::fs::write(home.path("data"), &data).unwrap();
    for mode in ["--no-tty", "--tty"] {
        let ran = home.run_with(&[mode], "cat data");
        assert!(ran.code == 0 && ran.stdout == data, "{mode}");
        for _ in 0..50 {
            assert!(home.run_with(&[mode], "seq 3000").ok() == numbers(3000), "{mode}");
        }
    }
}

#[test]
fn the_start_up_file_is_read_but_cannot_spoil_a_session() {
    let home = Home::new();
    let rc = "echo Welcome; read x; alias hi='echo hello'; PROMPT_COMMAND='echo noise'; HISTFILE=~/history";
    std::fs::write(home.path(".bashrc"), rc).unwrap();
    assert_eq!(
        home.run_with(&["--tty"], "hi; echo \"[$HISTFILE] $PAGER $(stty size)\"").ok(),
        "hello\n[] cat 50 200\n"
    );
    std::fs::write(home.path(".bashrc"), "exec true").unwrap();
    assert_eq!(home.cli(&["run", "other", "echo ran; exit 4"]).run().stdout, b"ran\n");
}

#[test]
fn a_directory_and_variables_are_text() {
    in_both_shells(|home| {
        std::fs::create_dir(home.path("-$(a) 'b'")).unwrap();
        let ran = home
            .cli(&["run", "--cwd=-$(a) 'b'", "--env", "A=`x`\n'$y", "s", "echo \"${PWD##*/}|$A\""])
            .run();
        assert_eq!(ran.ok(), "-$(a) 'b'|`x`\n'$y\n");
        home.cli(&["run", "--cwd", "/no/such", "s", "touch ~/ran"]).run().fails(125);
        let refusal = home.cli(&["run", "--env", "a;b=c", "s", "touch ~/ran"]).run().fails(125);
        assert_eq!(refusal, "sandwire-guardian: a shell cannot export a variable named \"a;b\"\n");
        assert!(!home.path("ran").exists());
    });
}

#[test]
fn ctrl_c_ends_the_command_and_keeps_the_shell() {
    in_both_shells(|home| {
        home.run("X=kept").ok();
        for text in [
            "unset PROMPT_COMMAND; PS1=; sh -c ': >begun; exec sleep 600'; echo never",
            ": >begun; while :; do :; done",
        ] {
            for begin in [Home::begin, Home::begin_on_terminal] {
                let run = begin(home, text);
                assert!(home.run("echo second").fails(125).contains("has been running"));
                home.cli(&["interrupt", "s"]).run().ok();
                let (code, output) = finish(run);
                assert!(code == 130 && !output.contains("never"), "{code} {output}");
            }
        }
        assert_eq!(
            home.cli(&["interrupt", "s"]).run().fails(1),
            "sandwire-guardian: no foreground command is running; name a background job to interrupt it\n"
        );
        assert_eq!(home.run("echo $X").ok(), "kept\n");
    });
}

#[test]
fn a_client_passes_on_ctrl_c_but_not_its_own_death() {
    let home = Home::new();
    let mut terminal = sandwire_testkit::Terminal::open(&home.cli(&[
        "run",
        "s",
        "sh -c 'echo ready; exec sleep 600'",
    ]));
    assert_eq!(terminal.expect("ready").press("\x03").wait(), Some(130));

    let mut run = home.begin_on_terminal(": >begun; read answer; echo \"got $answer\"; (exit 5)");
    process::signal(run.id(), Signal::KILL);
    run.wait().unwrap();
    home.cli(&["send", "s", "-yes"]).run().ok();
    let ran = home.cli(&["wait", "s"]).run();
    assert_eq!((ran.code, &ran.stdout[..]), (5, &b"-yes\ngot -yes\n"[..]));
    insta::assert_snapshot!(home.cli(&["send", "s", "touch ran"]).run().fails(125), @"sandwire-guardian: no command is running to take the input");
}

#[test]
fn unread_input_reaches_neither_the_shell_nor_the_next_command() {
    let home = Home::new();
    let run = home.begin_on_terminal(": >begun; read first");
    home.cli(&["send", "s", "one\ntouch ran"]).run().ok();
    finish(run);
    assert_eq!(home.run_with(&["--tty"], "read -t 0; echo $?").ok(), "1\n");
    assert!(!home.path("ran").exists());
}

#[test]
fn a_timeout_ends_even_a_stubborn_command() {
    let home = Home::new();
    let timed = |text| home.cli(&["run", "--timeout", "1s", "s", text]).run().fails(124);
    home.run("X=kept").ok();
    assert_eq!(timed("sleep 600; touch ran"), "sandwire-guardian: the command timed out\n");
    timed("sh -c 'trap \"\" INT TERM; sleep 600'; touch ran");
    assert_eq!(home.run("echo $X").ok(), "kept\n");
    timed("trap '' INT HUP; while :; do :; done");
    assert_eq!(home.cli(&["run", "--timeout", "1m", "s", "echo fine"]).run().ok(), "fine\n");
    assert!(!home.path("ran").exists());
}

#[test]
fn what_sh_prints_as_it_starts_is_no_output_of_the_first_command() {
    let home = Home::without_bash();
    std::fs::write(home.path("greeting"), "sleep 0.1; echo hello; NAME=read").unwrap();
    let mut first = home.cli(&["run", "s", "echo $NAME"]);
    assert_eq!(first.env("ENV", home.path("greeting")).run().ok(), "read\n");
}

//! Commands on a terminal, with and without a person at it.

use sandwire_testkit::{Run, Terminal, eventually};

use crate::support::{AWAIT_GO, Home, finish};

fn size(home: &Home) -> String {
    home.run_with(&["--tty", "--queue"], "stty size").ok()
}

#[test]
fn run_at_a_terminal_passes_on_keys_and_its_size() {
    let home = Home::new();
    let text = r#"stty size; read -rsn1 key; echo "got $key"
                  until [ "$(stty size)" = "30 100" ]; do sleep 0.01; done; echo resized
                  cat >typed; (exit 3)"#;
    let mut terminal = Terminal::open(&home.cli(&["run", "s", text]));
    terminal.expect("24 80").press("q").expect("got q").resize(30, 100);
    terminal.expect("resized").press("ab\x7fc\r\x04");
    assert_eq!(terminal.wait(), Some(3));
    assert!(terminal.is_cooked());
    assert_eq!(home.read("typed"), "ac\n");
    eventually("the default size returns", || size(&home) == "50 200\n");
}

#[test]
fn two_quick_ctrl_cs_leave_a_stubborn_command_and_say_so() {
    let home = Home::new();
    let text = format!("sh -c 'trap \"\" INT; echo ready; {AWAIT_GO}'");
    let mut terminal = Terminal::open(&home.cli(&["run", "s", &text]));
    terminal.expect("ready").press("\x03\x03").expect("may still be running");
    assert_eq!(terminal.wait(), Some(130));
    assert!(terminal.is_cooked());
}

#[test]
fn piped_input_is_typed_on_a_terminal_that_was_asked_for() {
    let home = Home::new();
    home.cli(&["run", "--tty", "s", "read a; read b; echo $b$a >typed"]).feed(b"1\n2\n").ok();
    assert_eq!(home.read("typed"), "21\n");
}

#[test]
fn the_default_size_returns_when_the_last_viewer_leaves() {
    let home = Home::new();
    assert_eq!(size(&home), "50 200\n");
    let attach = || Terminal::open(&home.cli(&["attach", "s"]));
    let mut first = attach();
    let mut second = attach();
    first.expect("50 200");
    second.expect("50 200");
    eventually("their size arrives", || size(&home) == "24 80\n");
    assert_eq!(first.press("\x1c").wait(), Some(0));
    assert_eq!(size(&home), "24 80\n");
    // It is killed, and so cannot say that it leaves.
    drop(second);
    eventually("the default size returns", || size(&home) == "50 200\n");
}

#[test]
fn queries_are_answered_when_nobody_is_attached() {
    let home = Home::new();
    let cases = [
        (r"\e[5;9H\e[6n", 'R', "\x1b[5;9"),
        (r"\e[18t", 't', "\x1b[8;50;200"),
        (r"\e[5n", 'n', "\x1b[0"),
        (r"\e[c", 'c', "\x1b[?62;22"),
        (r"\e[>c", 'c', "\x1b[>1;10;0"),
        (r"\e]11;?\a", '\x07', "\x1b]11;rgb:0000/0000/0000"),
    ];
    for (query, last, answer) in cases {
        let text = format!("read -rs -d '{last}' -p $'{query}' a; printf %s \"$a\" >answer");
        home.run_with(&["--tty"], &text).ok();
        assert_eq!(home.read("answer"), answer);
        std::fs::remove_file(home.path("answer")).unwrap();
        home.wait(&home.spawn(&["--tty"], &text)).ok();
        assert_eq!(home.read("answer"), answer);
    }
}

#[test]
fn a_query_is_left_to_a_persons_own_terminal() {
    let home = Home::new();
    let text = r#"read -rs -d R -p $'\e[6nasked' a; echo "answer ${a#*[}""#;
    let mut terminal = Terminal::open(&home.cli(&["run", "s", text]));
    terminal.expect("asked").press("\x1b[7;7R").expect("answer 7;7");
}

#[test]
fn an_answer_that_was_not_read_reaches_no_later_command() {
    let home = Home::new();
    home.run_with(&["--tty"], r"printf '\e[6n\e[c'").ok();
    assert_eq!(home.run_with(&["--tty"], "stty -icanon; read -t 0; echo $?").ok(), "1\n");
}

#[test]
fn a_command_that_stops_itself_or_the_terminal_does_not_wedge_the_session() {
    let home = Home::new();
    let run = home.begin_on_terminal(&format!(": >begun; {AWAIT_GO}; seq 3"));
    home.cli(&["send", "--no-enter", "s", "\x13"]).run().ok();
    home.write("go", "");
    let (code, output) = finish(run);
    assert!(code == 0 && output.ends_with("1\n2\n3\n"), "{code} {output:?}");

    for mode in ["--tty", "--no-tty"] {
        let ran = home.run_with(&[mode, "--timeout", "0.5"], "sh -c 'kill -STOP $$'");
        assert_ne!(ran.code, 0);
        assert_eq!(home.run_with(&[mode], "echo fine").ok(), "fine\n");
    }
}

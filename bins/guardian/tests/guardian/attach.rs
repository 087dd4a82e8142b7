//! `attach` and `screen`, on real terminals.

use sandwire_testkit::link::{self, Fate};
use sandwire_testkit::{Run, Terminal, eventually};
use serde_json::json;

use crate::support::{Home, finish};

const DETACH: &str = "\x1c";

pub(crate) fn attach(home: &Home) -> Terminal {
    Terminal::open(&home.cli(&["attach", "--create", "s"]))
}

#[test]
fn a_person_works_at_a_prompt_and_leaves_the_session_running() {
    for home in [Home::new(), Home::without_bash()] {
        let mut terminal = attach(&home);
        terminal.press("cd /usr; X=$((6*7))\r").press("for n in a b; do\r");
        terminal.press("echo $n$X; done\r").expect("a42\nb42");
        terminal.press("sh -c 'echo wait$0; exec sleep 600' ing\r").expect("waiting").press("\x03");
        eventually("the prompt is back", || home.rpc().session("session.info")["running"] == false);
        terminal.press("stty size\r").expect("24 80").resize(30, 100);
        eventually("the new size arrives", || {
            home.cli(&["run", "--tty", "s", "stty size"]).run().stdout == b"30 100\n"
        });
        assert_eq!(terminal.expect("» stty size").press(DETACH).wait(), Some(0));
        assert!(terminal.is_cooked());
        assert_eq!(home.run("echo $PWD $X").ok(), "/usr 42\n");
    }
}

#[test]
fn the_prompt_edits_lines_and_never_runs_half_of_one() {
    let home = Home::new();
    let mut terminal = attach(&home);
    terminal
        .press("echo $((1+1))nd\r")
        .expect("2nd\n")
        .press("\x1b[A")
        .expect("2nd\n~")
        .press("\x01\x0bt\x7ftouch ran")
        .expect("touch ran");
    assert_eq!(home.run("echo robot").ok(), "robot\n");
    terminal.expect("robot\n~").press("exit\r").expect("this is a new one");
    assert!(!home.path("ran").exists());
}

#[test]
fn the_prompt_is_the_one_that_the_start_up_file_sets() {
    let home = Home::new();
    home.write(".bashrc", r"PS1='\[\e]0;a title\a\]${missing:+($missing)}at \w and $((6*7)) > '");
    attach(&home).expect("at ~ and 42 >").press("cd /usr\r").expect("at /usr and 42 >");
}

#[test]
fn a_late_viewer_sees_the_full_screen_program_and_all_share_it() {
    let home = Home::new();
    let run = home.begin_on_terminal(r"printf '\033[?1049h'; seq 400000; printf '\033[2J\033[5;9Hmenu'; : >begun; read -rsn1 key; echo chose $key; read; printf '\033[?1049l'");
    eventually("it is drawn", || home.cli(&["screen", "s"]).run().ok() == "\n\n\n\n        menu\n");
    let (mut first, mut second) = (attach(&home), attach(&home));
    assert!(first.expect("menu").is_alternate() && second.expect("menu").is_alternate());
    first.press("q");
    second.expect("chose q").press(DETACH).expect("detached");
    assert!(!second.is_alternate());
    first.press("\r");
    assert_eq!(finish(run).0, 0);
    home.cli(&["kill", "s"]).run().ok();
    assert_eq!(first.expect("the session has ended").wait(), Some(0));
}

#[test]
fn every_key_is_typed_once_across_cuts() {
    let home = Home::new();
    let run = home.begin_on_terminal(": >begun; read line; echo \"$line\" >typed");
    link::relay(&home.path("link.sock"), home.state().join("control.sock"), |number| {
        Fate::CutAfter(1800 + number * 37)
    });
    let mut terminal = Terminal::open(&home.cli(&["attach", "--connect", "unix:link.sock", "s"]));
    eventually("raw mode", || !terminal.is_cooked());
    let line = "the quick brown fox jumps over the lazy dog.";
    (1..=line.len())
        .for_each(|len| _ = terminal.press(&line[len - 1..len]).expect(line[..len].trim_end()));
    terminal.press("\r");
    finish(run);
    assert_eq!(home.read("typed").trim(), line);
}

#[test]
fn the_prompt_obeys_the_sessions_mode() {
    let home = Home::new();
    let mut rpc = home.rpc();
    rpc.snapshot["bash_command_mode"] =
        json!({"bash_mode": "restricted_mode", "allowed_commands": ["echo"]});
    rpc.configure("first_call");
    attach(&home)
        .press("touch ran\r")
        .expect("does not allow `touch ran`")
        .press("echo $((2+3))th\r")
        .expect("5th");
    assert!(!home.path("ran").exists());
}

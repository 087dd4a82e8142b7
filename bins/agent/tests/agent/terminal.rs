//! `--tty`.

use sandwire_testkit::process::{self, Signal};
use sandwire_testkit::{Run, Terminal, eventually};

use crate::support::{Agent, exec_at};

#[test]
fn an_interactive_shell_is_resized_and_interrupted() {
    let mut terminal =
        Terminal::open(exec_at("local").args(["--tty", "--env", "PS1=ready>", "sh"]));
    terminal.expect("ready>").press("stty size\r").expect("24 80").resize(30, 100);
    terminal.press("until stty size | grep 100; do sleep 0.01; done\r").expect("30 100");
    terminal
        .press("sh -c 'echo wait$0; exec sleep 600' ing\r")
        .expect("waiting")
        .press("\x03")
        .expect("^C\nready>");
    assert_eq!(terminal.press("exit 9\r").wait(), Some(9));
    assert!(terminal.is_cooked());
}

#[test]
fn the_terminal_is_restored_however_the_client_ends() {
    for kill_agent in [false, true] {
        let mut agent = Agent::start();
        let mut terminal = Terminal::open(agent.exec().args([
            "--tty",
            "sh",
            "-c",
            r"trap '' TERM; printf '\033[?1049hfull'; sleep 600",
        ]));
        terminal.expect("full");
        eventually("raw mode", || !terminal.is_cooked());
        if kill_agent {
            _ = agent.daemon.stop(Signal::KILL)
        } else {
            process::signal(terminal.id(), Signal::TERM)
        }
        assert_eq!(terminal.wait(), Some(if kill_agent { 125 } else { 143 }));
        assert!(terminal.is_cooked());
        eventually("the main screen is back", || !terminal.is_alternate());
    }
}

#[test]
fn without_a_local_terminal_input_still_ends_and_output_is_whole() {
    let ran = exec_at("local")
        .args(["--tty", "sh", "-c", "test -t 0 && wc -c && seq 100000 >&2"])
        .feed(b"no newline")
        .ok();
    assert!(
        ran.starts_with("no newline10\r\n1\r\n") && ran.ends_with("\r\n100000\r\n"),
        "{:.40}",
        ran
    );
}

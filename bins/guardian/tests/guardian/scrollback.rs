//! What a person who comes back finds above the screen.

use sandwire_testkit::Terminal;

use crate::attach::attach;
use crate::support::{Home, finish, in_both_shells, numbers};

const NOT_WHOLE: &str = "sandwire: `logs` has the earlier output\n";

#[test]
fn every_line_of_a_build_is_there_once() {
    in_both_shells(|home| {
        home.run("seq 3000").ok();
        home.run_with(&["--tty"], "seq 3001 5000").ok();
        // Each visit changes the terminal's size, and so does each departure.
        for _ in 0..2 {
            let mut terminal = attach(home);
            let transcript = terminal.expect("5000\n").transcript();
            assert!(transcript.starts_with(numbers(5000).trim_end()), "{transcript}");
            assert_eq!(transcript.matches("4999").count(), 1);
            assert_eq!(terminal.press("\x1c").wait(), Some(0));
        }
    });
}

#[test]
fn lines_that_are_wider_than_the_viewers_terminal_stay_whole() {
    let home = Home::new();
    let printed = home.run("seq -f '%0150g' 300; echo built").ok();
    let transcript = attach(&home).expect("built\n").transcript();
    assert!(transcript.starts_with(&printed), "{transcript}");
}

#[test]
fn the_viewers_own_screen_moves_up_instead_of_being_erased() {
    let home = Home::new();
    home.run("echo inside").ok();
    let mut shell = std::process::Command::new("sh");
    home.enter(&mut shell).args(["-c", "echo outside; exec $0 attach s", crate::support::BIN]);
    assert!(Terminal::open(&shell).expect("inside").transcript().starts_with("outside\n"));
}

#[test]
fn what_is_left_out_is_named() {
    let home = Home::new();
    home.run("seq 100").ok();
    let mut few = Terminal::open(&home.cli(&["attach", "--scrollback", "10", "s"]));
    // The screen has 23 lines and the prompt.
    assert!(few.expect("100\n").transcript().starts_with(&format!("{NOT_WHOLE}68\n69\n")));
    drop(few);

    home.run("seq -f '%070g' 40000; echo flooded").ok();
    let mut all = Terminal::open(&home.cli(&["attach", "--scrollback", "99999", "s"]));
    let transcript = all.expect("flooded\n").transcript();
    let lines = transcript.strip_prefix(NOT_WHOLE).unwrap().lines();
    let kept: Vec<u32> = lines.map_while(|line| line.parse().ok()).collect();
    assert!(kept.len() > 10_000 && kept.iter().copied().eq(kept[0]..=40_000));
}

#[test]
fn clear_empties_it() {
    let home = Home::new();
    home.run(r"seq 1000; printf '\033[H\033[2J\033[3J'; echo cleared").ok();
    assert!(attach(&home).expect("cleared").transcript().starts_with("cleared\n"));
}

#[test]
fn it_is_there_behind_a_full_screen_program_and_has_nothing_of_that() {
    let home = Home::new();
    let run = home.begin_on_terminal(
        r"seq 500; printf '\033[?1049h'; seq -f 'page %g' 500; : >begun; read -s; printf '\033[?1049l'; echo closed",
    );
    let mut terminal = attach(&home);
    assert!(terminal.expect("page 500").is_alternate());
    let transcript = terminal.press("\r").expect("closed\n").transcript();
    assert!(transcript.starts_with(&(numbers(500) + "closed\n")), "{transcript}");
    finish(run);
}

//! The prompt of `attach`: completion, history, and leaving by Ctrl-D.

use sandwire_testkit::{Run, Terminal, eventually};
use serde_json::json;

use crate::attach::attach;
use crate::support::{Home, in_both_shells};

const CTRL_D: &str = "\x04";

/// A home whose `.bashrc` has `text`, and numbers its prompts: `1>`, `2>` and so on.
fn home_with(text: &str) -> Home {
    let home = Home::new();
    home.write(".bashrc", format!("PS1='\\!> '\n{text}"));
    home
}

/// Types `keys` at the prompt with this number.
#[track_caller]
fn at(terminal: &mut Terminal, number: u32, keys: &str) {
    terminal.expect(&format!("{number}> ")).press(keys);
}

#[test]
fn tab_completes_commands_variables_and_files_of_the_live_shell() {
    let home = home_with("alias shout_alias='echo aliased'");
    home.write("a file.txt", "its text\n");
    home.run("made_by_a_robot() { echo function; }; NOT_EXPORTED=variable").ok();
    let mut terminal = attach(&home);
    at(&mut terminal, 1, "made_by_a_r\t\r");
    at(terminal.expect("\nfunction\n"), 2, "shout_al\t\r");
    at(terminal.expect("\naliased\n"), 3, "basenam\t$NOT_EXP\t\r");
    at(terminal.expect("\nvariable\n"), 4, "cat a\\ f\t\r");
    terminal.expect("\nits text\n");
}

#[test]
fn tab_follows_the_users_own_specs() {
    let home = home_with(
        r#"deploy() { echo "to $*."; }; ship() { deploy "$@"; }
        complete -W 'staging stable production' deploy
        _ship() { COMPREPLY=("$2-after-$3-$COMP_CWORD="); compopt -o nospace; }
        complete -F _ship ship"#,
    );
    let mut terminal = attach(&home);
    at(&mut terminal, 1, "deploy p\tsta\t\t");
    terminal.expect("stable   staging").press("g\t\r").expect("to production staging.");
    at(&mut terminal, 2, "true; ship a b\tc\r");
    at(terminal.expect("to a b-after-a-2=c."), 3, "complete -W typed_later ship\r");
    at(&mut terminal, 4, "ship t\t\r");
    terminal.expect("to typed_later.");
}

#[test]
fn a_spec_can_be_loaded_at_the_first_tab() {
    let home = home_with(r#"_load() { . ~/"$1.spec" && return 124; }; complete -D -F _load"#);
    home.write("echo.spec", "_echo() { COMPREPLY=(loaded-$2); }; complete -F _echo echo");
    let mut terminal = attach(&home);
    at(&mut terminal, 1, "echo a\t\r");
    at(terminal.expect("\nloaded-a\n"), 2, "echo b\t\r");
    terminal.expect("\nloaded-b\n");
}

#[test]
fn key_bindings_of_the_start_up_file_hold() {
    let home = home_with(
        r#"set -o vi; bind '"\C-t": "echo macro"'
        bind -x '"\C-g": READLINE_LINE+=-bound; READLINE_POINT=99'"#,
    );
    let mut terminal = attach(&home);
    at(&mut terminal, 1, "\x14\x07\r");
    at(terminal.expect("\nmacro-bound\n"), 2, "Xecho vi keys\x1b0x\r");
    terminal.expect("\nvi keys\n");
}

#[test]
fn history_is_expanded_in_what_a_person_types() {
    let home = home_with("say() { echo \"$*\" >>said; }");
    let mut terminal = attach(&home);
    let lines = ["say a b", "!! c", "say !$", "^c^d", "say '!!' !1:1", "say !nothing\rsay e"];
    for (line, number) in lines.iter().zip(1..) {
        at(&mut terminal, number, &format!("{line}\r"));
    }
    terminal.expect("!nothing: event not found").expect("7> ");
    assert_eq!(home.read("said"), "a b\na b c\nc\nd\n!! a\ne\n");
}

#[test]
fn history_is_never_expanded_in_what_a_program_sends() {
    let home = home_with("set -H -o history");
    let mut terminal = attach(&home);
    terminal.expect("> ").press("echo $((1+1))nd\r").expect("2nd\n");
    for mode in crate::support::MODES {
        let text = "echo !! \"!$\" !e\n^2^3 2>/dev/null || echo $?";
        assert_eq!(home.run_with(&[mode], text).ok(), "!! !$ !e\n127\n");
    }
    // Nor does it enter a person's history.
    terminal.press("!! again\r").expect("2nd again\n");
}

#[test]
fn the_start_up_file_decides_on_history() {
    let without = home_with("set +H");
    let mut terminal = attach(&without);
    at(&mut terminal, 1, "echo a!!b\r");
    terminal.expect("\na!!b\n");

    let short = home_with("HISTSIZE=2 HISTCONTROL=ignorespace");
    let mut terminal = attach(&short);
    for number in 1..=4 {
        at(&mut terminal, number, &format!("echo n{number}\r"));
    }
    at(&mut terminal, 5, " echo un'listed'\r");
    terminal.expect("unlisted\n5> ").press("!3 and !$\r").expect("\nn3 and n4\n");
}

#[test]
fn a_command_of_several_lines_runs_as_typed_and_is_recalled_whole() {
    let home = home_with("");
    let body = "one \\\n\n# two !!\n    3  three\n";
    let mut terminal = attach(&home);
    at(&mut terminal, 1, &format!("cat <<'END' >>copy\n{body}END\n").replace('\n', "\r"));
    at(&mut terminal, 2, "for n in a b\rdo echo $n >>loop\rdone\r");
    at(&mut terminal, 3, "\x1b[A\r");
    terminal.expect("4> ");
    assert_eq!(home.read("copy"), body);
    assert_eq!(home.read("loop"), "a\nb\na\nb\n");
}

#[test]
fn a_program_takes_the_shell_from_a_prompt_in_any_state() {
    let home = home_with("_stuck() { : >begun; sleep 600; }; complete -F _stuck stuck");
    home.run("KEPT=kept").ok();
    let mut terminal = attach(&home);
    at(&mut terminal, 1, "touch ran; echo 'open\r");
    terminal.expect("open\n> ");
    assert_eq!(home.run("echo $KEPT 1").ok(), "kept 1\n");
    terminal.expect("kept 1\n1> ").press("stuck \t");
    home.take("begun");
    assert_eq!(home.run("echo $KEPT 2").ok(), "kept 2\n");
    assert!(!home.path("ran").exists());
}

#[test]
fn ctrl_c_also_drops_what_the_prompt_has_not_read_yet() {
    let home = home_with(
        r#"slow() { "$@"; }; _slow() { sh -c ': >begun; exec sleep 600'; }; complete -F _slow slow"#,
    );
    let mut terminal = attach(&home);
    at(&mut terminal, 1, "slow \t");
    home.take("begun");
    // bash may act on the signal only at the next key, and drop that. Or it may keep the `slow`.
    terminal.press("\x15touch ran\r\x03").press("\x15\x15echo $((1+1))nd\r").expect("2nd\n");
    assert!(!home.path("ran").exists());
}

#[test]
fn a_recalled_command_obeys_the_sessions_mode() {
    let home = home_with("");
    let mut rpc = home.rpc();
    rpc.snapshot["bash_command_mode"] =
        json!({"bash_mode": "normal_mode", "allowed_commands": ["echo"]});
    rpc.configure("first_call");
    let mut terminal = attach(&home);
    terminal.press("echo touch ran\r").expect("\ntouch ran\n");
    terminal.press("!*\r").expect("does not allow `touch ran`");
    assert!(!home.path("ran").exists());
}

#[test]
fn ctrl_d_at_an_empty_prompt_detaches_only_the_one_who_typed_it() {
    in_both_shells(|home| {
        home.write(".bashrc", r"PS1='$ '");
        let mut leaving = attach(home);
        let mut staying = attach(home);
        leaving.press("X=$((6*7)); cd /; echo set $X\r");
        let prompt = if home.shell() == "sh" { "set 42\n/$ " } else { "set 42\n$ " };
        staying.expect(prompt);
        assert_eq!(leaving.expect(prompt).press(CTRL_D).expect("detached").wait(), Some(0));
        assert!(leaving.is_cooked());
        staying.press("echo still $X\r").expect("still 42");
        assert!(!staying.transcript().contains("exit"));
    });
}

#[test]
fn ctrl_d_anywhere_else_does_what_it_does_in_a_shell() {
    let home = home_with("");
    let mut terminal = attach(&home);
    at(&mut terminal, 1, "echo reading$?; wc -l\r");
    terminal.expect("reading0").press("a\rb\r").press(CTRL_D).expect("b\n2\n");
    at(&mut terminal, 2, &format!("Xecho $((1+2))rd\x01{CTRL_D}\r"));
    at(terminal.expect("3rd\n"), 3, "echo 'open\r");
    terminal.expect("open\n> ").press(CTRL_D).expect("unexpected EOF");
    // bash 5.2 drops one more line, and then exits.
    terminal.press("\recho $((2+2))th\r").expect("4th\n");
}

#[test]
fn a_shell_that_can_write_no_file_still_has_a_prompt() {
    let home = home_with("");
    let mut terminal = attach(&home);
    at(&mut terminal, 1, "ulimit -f 0; PS1=plain'> '\r");
    terminal.expect("plain> ").press("echo $((1+1))nd\r").expect("plain> echo $((1+1))nd\n2nd\n");
}

#[test]
fn ctrl_d_leaves_a_restricted_shell_too() {
    let home = Home::new();
    let mut rpc = home.rpc();
    rpc.snapshot["bash_command_mode"]["bash_mode"] = json!("restricted_mode");
    rpc.configure("first_call");
    let mut terminal = attach(&home);
    terminal.press("X=$((6*7)); PS1='at $X> '\r").expect("at 42> ");
    assert_eq!(terminal.press(CTRL_D).wait(), Some(0));
    eventually("the shell is the same", || {
        home.cli(&["run", "--tty", "s", "echo $X"]).run().stdout == b"42\n"
    });
}

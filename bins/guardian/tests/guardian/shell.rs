//! Nothing that a command or a start-up file does to the shell reaches a later command's status or
//! output.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use sandwire_testkit::Run;

use crate::support::{Home, MODES, in_both_shells};

/// What any POSIX shell can be told. A shell that has done one of these is still of use.
const POSIX_MEDDLING: &[&str] = &[
    "set -e",
    "set -u",
    "set -x",
    "set -v",
    "set -aCf",
    "set -m",
    "set -b",
    "set -o vi",
    "set -o ignoreeof",
    "set -- a b c",
    "IFS=0123456789",
    "IFS=",
    "unset IFS PS1 PS2 PWD",
    "PS1='$(echo noise >&2; read x)' PS2=more PS4=trace",
    "trap 'echo noise' CHLD",
    "trap '' INT TERM HUP PIPE VTALRM",
    "trap 'echo noise' EXIT",
    "exec >/dev/null 2>&1 </dev/null",
    "exec >&- 2>&- <&-",
    "exec >file",
    "exec 2>&1",
    "exec 3>&1 4>&2 5<&0 6>file 7>&- 8>&- 9>&-",
    "printf() { :; }; echo() { :; }; read() { :; }; test() { :; }",
    "cd() { :; }; pwd() { :; }; kill() { :; }",
    "command() { :; }",
    "alias set=: trap=: exec=: eval=: command=: builtin=: printf=: unset=: .=false",
    "alias if=: then=: {=:",
    "PATH=/nowhere",
    "umask 777",
    "stty raw -echo </dev/tty",
    "stty -onlcr olcuc tostop intr undef </dev/tty",
    "return 5",
    "break",
    "continue",
    "echo ${missing?}",
    "if then",
];

const BASH_MEDDLING: &[&str] = &[
    "set -euo pipefail",
    "set -ET; trap 'echo noise' ERR DEBUG RETURN",
    "shopt -s extdebug; trap false DEBUG",
    "trap 'exit 9' ERR",
    "set -o posix",
    "set -H -o history",
    "set -k",
    "set -o emacs",
    "shopt -s nullglob failglob nocasematch xpg_echo lastpipe",
    "shopt -u interactive_comments sourcepath",
    "PROMPT_COMMAND='echo noise; read -sdR position'",
    "PROMPT_COMMAND=(false 'exit 9')",
    "PS0='noise$(read x)'",
    "TMOUT=1 FUNCNEST=1",
    "exec 7>&1; BASH_XTRACEFD=7; set -x",
    "exec 10>&- 11>&- 12>&- 255>&-",
    "exec 10>file 11>file 12>file 240>file 241>file 242>file 255>file",
    "builtin() { :; }",
    "set() { :; }; trap() { :; }; exec() { :; }; eval() { :; }; .() { :; }; :() { false; }",
    "unset() { :; }; return() { :; }; export() { :; }; local() { :; }; enable() { :; }",
    "command_not_found_handle() { echo noise; }",
    "enable -n printf",
    "enable -n set trap read . eval exec return",
    "LC_ALL=C LANGUAGE=de POSIXLY_CORRECT=1",
    "coproc cat",
];

/// These may cost the shell, but the next command must say so.
const POSIX_DAMAGE: &[&str] =
    &["ulimit -n 5", "ulimit -f 0", "readonly PS1=x IFS=1 PWD", "exec sh -c :"];

const BASH_DAMAGE: &[&str] = &[
    "set -r",
    "set -t",
    "set -n",
    "ulimit -n 64",
    "enable -n builtin",
    "enable -n enable printf",
    "readonly PROMPT_COMMAND='echo noise; read x'",
    "builtin() { :; }; readonly -f builtin",
    "unset -f $(compgen -A function); unset $(compgen -v)",
];

/// Needs no builtin, function or variable, since a command may rightly have redefined any.
const PROBE: &str = r#"/bin/sh -c 'printf "out\r\n\n"; printf err >&2; exit 37'"#;

#[derive(Clone, Copy, PartialEq)]
enum Shell {
    Kept,
    KeptOrReplaced,
}

/// What is wrong with the next commands of `session`, if anything.
fn probe(home: &Home, session: &str, shell: Shell) -> Option<String> {
    for (mode, stdout, stderr) in [("--no-tty", "out\r\n\n", "err"), ("--tty", "out\r\n\nerr", "")]
    {
        let ran = home.cli(&["run", mode, "--timeout", "50s", session, PROBE]).run();
        let mut own_stderr = &ran.stderr[..];
        while shell == Shell::KeptOrReplaced && own_stderr.starts_with("sandwire-guardian: ") {
            own_stderr = own_stderr.split_once('\n').unwrap().1;
        }
        let own_stdout = String::from_utf8_lossy(&ran.stdout);
        if (ran.code, &own_stdout[..], own_stderr) != (37, stdout, stderr) {
            return Some(format!("{mode} gave {} {own_stdout:?} {:?}", ran.code, ran.stderr));
        }
    }
    None
}

/// Fails with all that `find_fault` finds. It gets each text, and a session's name that is its own.
/// Several run at once, because a shell takes seconds to count as past use.
fn check_each(texts: &[&str], find_fault: impl Fn(&str, &str) -> Option<String> + Sync) {
    let next = AtomicUsize::new(0);
    let faults = Mutex::new(Vec::new());
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                loop {
                    let number = next.fetch_add(1, SeqCst);
                    let Some(text) = texts.get(number) else { break };
                    if let Some(fault) = find_fault(text, &format!("s{number}")) {
                        faults.lock().unwrap().push(format!("`{text}`: {fault}"));
                    }
                }
            });
        }
    });
    let faults = faults.into_inner().unwrap();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

fn meddle(home: &Home, texts: &[&str], mode: &str, shell: Shell) {
    check_each(texts, |text, session| {
        match home.cli(&["run", mode, "--timeout", "50s", session, text]).run().code {
            124 => Some(format!("it never ended with {mode}")),
            _ => probe(home, session, shell).map(|fault| format!("after {mode}, {fault}")),
        }
    });
}

fn meddle_at_start_up(new_home: fn() -> Home, file: &str, texts: &[&str]) {
    check_each(texts, |text, session| {
        let home = new_home();
        home.write(file, text);
        probe(&home, session, Shell::KeptOrReplaced).map(|fault| format!("in {file}, {fault}"))
    });
}

#[test]
fn posix_meddling_leaves_bash_exact() {
    for mode in MODES {
        meddle(&Home::new(), POSIX_MEDDLING, mode, Shell::Kept);
    }
}

#[test]
fn posix_meddling_leaves_sh_exact() {
    for mode in MODES {
        meddle(&Home::without_bash(), POSIX_MEDDLING, mode, Shell::KeptOrReplaced);
    }
}

#[test]
fn meddling_with_the_features_of_bash_leaves_it_exact() {
    for mode in MODES {
        meddle(&Home::new(), BASH_MEDDLING, mode, Shell::KeptOrReplaced);
    }
}

#[test]
fn a_bash_that_is_past_use_is_replaced() {
    meddle(&Home::new(), &[BASH_DAMAGE, POSIX_DAMAGE].concat(), "--no-tty", Shell::KeptOrReplaced);
}

#[test]
fn an_sh_that_is_past_use_is_replaced() {
    meddle(&Home::without_bash(), POSIX_DAMAGE, "--tty", Shell::KeptOrReplaced);
}

#[test]
fn a_meddling_command_keeps_its_own_status() {
    let ends_otherwise = ["return 5", "missing?", "if then", "exit 9' ERR", "extdebug"];
    let bash = [POSIX_MEDDLING, BASH_MEDDLING].concat();
    for (home, mut texts) in [(Home::new(), bash), (Home::without_bash(), POSIX_MEDDLING.into())] {
        texts.retain(|text| !ends_otherwise.iter().any(|word| text.contains(word)));
        check_each(&texts, |text, session| {
            let text = format!("{text}\n/bin/sh -c 'exit 37'");
            let code = home.cli(&["run", "--tty", "--timeout", "50s", session, &text]).run().code;
            (code != 37).then(|| format!("it gave {code} in {}", home.shell()))
        });
    }
}

#[test]
fn meddling_in_a_start_up_file_spoils_no_command() {
    let posix = [POSIX_MEDDLING, &["exit 3", "read x; cat"]].concat();
    meddle_at_start_up(Home::new, ".bashrc", &[&posix, BASH_MEDDLING].concat());
    meddle_at_start_up(Home::without_bash, ".profile", &posix);
}

#[test]
fn a_start_up_file_that_ruins_the_shell_is_left_out() {
    meddle_at_start_up(Home::new, ".bashrc", &[BASH_DAMAGE, POSIX_DAMAGE].concat());
    meddle_at_start_up(Home::without_bash, ".profile", &["readonly PWD", "ulimit -f 0"]);
}

#[test]
fn strict_mode_ends_with_its_command() {
    in_both_shells(|home| {
        home.run("X=kept; set -eu").ok();
        assert_eq!(home.run("false").fails(1), "");
        assert_eq!(home.run("false; echo $X $missing").ok(), "kept\n");
    });
}

#[test]
fn a_missing_variable_ends_the_command_as_it_would_a_script() {
    in_both_shells(|home| {
        for text in ["set -u\necho $missing\n: >ran", ": ${missing:?}\n: >ran"] {
            assert_ne!(home.run(text).code, 0, "{text}");
            assert!(!home.path("ran").exists(), "{text}");
        }
    });
}

#[test]
fn descriptors_are_the_commands_own() {
    let home = Home::new();
    for mode in MODES {
        for number in [3, 9, 10, 11, 12, 13, 20, 100, 200] {
            let text = format!(
                "exec {number}>f; echo {number} >&{number}; exec {number}<f; cat <&{number}; \
                 exec {number}<&-"
            );
            assert_eq!(home.run_with(&[mode], &text).ok(), format!("{number}\n"));
        }
        // The fourth is the listing's own.
        assert_eq!(home.run_with(&[mode], "ls -1 /proc/self/fd").ok(), "0\n1\n2\n3\n");
    }
}

#[test]
fn a_replacement_is_announced_once_on_stderr() {
    in_both_shells(|home| {
        for text in ["exit", "kill -KILL $$", "exec true"] {
            home.run(text);
            let first = home.run("echo out");
            assert!(first.stderr.contains("this is a new one"), "{text}: {}", first.stderr);
            assert_eq!(first.stderr.lines().count(), 1);
            assert_eq!(first.ok(), "out\n");
            assert_eq!(home.run("true").stderr, "");
        }
    });
}

#[test]
fn a_persons_aliases_apply_only_on_a_terminal() {
    let home = Home::new();
    home.write(".bashrc", "alias echo='echo aliased'");
    for _ in 0..2 {
        assert_eq!(home.run("echo a; eval 'echo b'; echo $(echo c)").ok(), "a\nb\nc\n");
        assert_eq!(home.wait(&home.spawn(&[], "echo a")).ok(), "a\n");
        assert_eq!(home.run_with(&["--tty"], "echo a").ok(), "aliased a\n");
    }
}

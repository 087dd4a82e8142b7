//! bash is the judge, on random scripts around a command named `X`.

use std::process::{Command, Stdio};

use fastrand::Rng;
use sandwire_shell_syntax::{Script, parse};

/// `C` stands for a command, `W` for a word, and `T` for any text. None of these can write or loop.
#[rustfmt::skip]
const COMMANDS: &[&str] = &[
    "X", "X", ": W W", ": W; C", ": W\nC", "C # T\nC", "C | C", "C && C", "(C)", "{ C; }", "time C", "! C",
    ": <<E\nW\nE\nC", ": <<'E'\nT\nE\nC", ": <<-E\n\tW\n\tE\nC", ": <<E && C\nW\nE\n", "{ C; } <<E\nW\nE\n",
    ": <<<W", "case W in W) C;; esac", "if C; then C; fi", "for i in W; do C; done", "f() { C; }; f",
    "[[ W == W ]]; C", "[[ W =~ W ]]; C", "((W)); C", "a=W C", "a=(W W); C", "a[W]=W; C",
];
#[rustfmt::skip]
const WORDS: &[&str] = &[
    "a", "$a", "WW", "T", "'T'", "$'T'", "\"T\"", "\"W\"", "$\"W\"", "$(C)", "\"$(C)\"", "`C`", "\"`C`\"", "<(C)",
    "${a:-W}", "\"${a:-W}\"", "${a#W}", "${a[W]}", "${a/W/W}", "$((W))", "$[W]", "@(W)", "{W,W}",
];
#[rustfmt::skip]
const SLIPS: &[&str] = &[
    "'", "\"", "`", "\\", "\\\n", "\\\"", "\\`", "\\$", "\\\\", "#", " #", "(", ")", "{", "}", "[", "]", "\n", "\r",
    "\t", " ", ";", "&", "|", "$", "$'", "<<", "-", "=", "E", "\nE\n", "esac", "]]", "é",
];

fn grow(shape: &str, depth: usize, slips: u8, random: &mut Rng) -> String {
    let expand = |letter: char| {
        let slip = if random.u8(..) < slips { random.choice(SLIPS).unwrap() } else { "" };
        let choices: &[&str] = match (letter, depth) {
            ('C', 0) => &["X", ":"],
            ('C', _) => COMMANDS,
            ('W', 0) => &["a", "$(X)"],
            ('W', _) => WORDS,
            ('T', _) => SLIPS,
            _ => return format!("{slip}{letter}"),
        };
        slip.to_owned()
            + &grow(random.choice(choices).unwrap(), depth.saturating_sub(1), slips, random)
    };
    shape.chars().map(expand).collect()
}

fn scripts() -> impl Iterator<Item = String> {
    let mut random = Rng::with_seed(1);
    let script = move |n: usize| grow("C", 2 + n % 3, [0, 3, 8, 20][n % 4], &mut random);
    (0..).map(script).filter(|text| text.contains('X') && text.len() < 200)
}

fn bash_runs_x(text: &str) -> bool {
    let script = format!("PATH=/none FUNCNEST=4; exec 9>&1 1<&-; X() {{ echo ran >&9; }}\n{text}");
    let mut bash = Command::new("bash");
    bash.args(["-O", "extglob", "-c", &script]).env_remove("BASH_ENV").stdin(Stdio::null());
    bash.output().unwrap().stdout.starts_with(b"ran")
}

fn may_run_x(script: &Script) -> bool {
    let mut programs = script.commands.iter().filter_map(|command| command.words.first());
    programs.any(|program| program.text == "X" || program.expands || program.globs)
}

#[test]
fn bash_runs_nothing_that_is_not_listed() {
    assert!(bash_runs_x(": \"$(X)\""));
    let harmless = scripts().filter(|text| parse(text).is_ok_and(|script| !may_run_x(&script)));
    for text in harmless.take(1000) {
        assert!(!bash_runs_x(&text), "{text:?}");
    }
}

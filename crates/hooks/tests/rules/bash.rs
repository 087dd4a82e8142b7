//! bash is the judge, on random lines around a program named `vcs` that prints how it was called.

use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use fastrand::Rng;

use super::*;

const POLICY: &str = "
    [[rule]]
    runs = 'vcs push -f'
    decision = 'deny'
    [[rule]]
    path = 'a/key.txt'
    decision = 'deny'
";

/// `C` stands for a command, `S` for a simple one, `P` for the program, `V` for a subcommand, `A`
/// for an argument and `N` for a number of its own. Every part of these runs, so the rules must
/// agree with bash exactly.
#[rustfmt::skip]
const COMMANDS: &[&str] = &[
    "S", "S", "C; C", "{ C; } && { C; }", "(C)", "{ C; } | cat", ": \"$(C)\"", "fN() { C; }; fN",
    "(cd a; C)", "(cd a; cd ..; C)", "(cd a); C", "(cd a && cd - && { C; })", "x=A; C", "(x=A); C", "x=A true; C",
    "y=V; C", "export y=V; C", "for x in A A; do S; done; x=b", "for y in V V; do S; done; y=log",
    "gN() { P \"$@\"; }; gN V A A", "gN() { shift; P \"$1\" \"$2\"; }; gN A V A", "z=(V A A); P \"${z[@]}\"",
    "z=(A V A); P ${z[1]} ${z[2]}", "w=\"P V\"; $w A", "eval S", "env S", "timeout 9 S", "nice -n 1 S", "command S",
    "env -C a S", "sh -c 'vcs \"$@\"' - V A A", "bash -c \"S\"", "echo V A | xargs P", "echo A | xargs -I{} P V {}",
    "echo S | sh", "printf '%s ' S | bash", "sh <<E\nS\nE\n:", ". <(echo S)", "echo S >sN; sh sN",
    "find . -maxdepth 0 -exec S \\;",
];
const SIMPLE: &[&str] = &["P V A", "P V A A", "P V A A A"];
const PROGRAMS: &[&str] =
    &["vcs", "vcs", "'vcs'", "v\\cs", "$p", "${p}", "$(echo vcs)", "$(which vcs)"];
const SUBCOMMANDS: &[&str] = &["push", "push", "log", "pu'sh'", "$y", "${y:-log}", "`echo push`"];
const ARGUMENTS: &[&str] = &[
    "-f",
    "-qf",
    "-q",
    "--",
    "--fast",
    "b",
    "b",
    "b-f",
    "$x",
    "$x",
    "key.txt",
    "../key.txt",
    "./a//key.txt",
];

fn grow(shape: &str, depth: usize, random: &mut Rng) -> String {
    let number = random.u32(..).to_string();
    let expand = |letter| {
        let choices = match letter {
            'C' if depth == 0 => SIMPLE,
            'C' => COMMANDS,
            'S' => SIMPLE,
            'P' => PROGRAMS,
            'V' => SUBCOMMANDS,
            'A' => ARGUMENTS,
            'N' => return number.clone(),
            _ => return letter.to_string(),
        };
        grow(random.choice(choices).unwrap(), depth.saturating_sub(1), random)
    };
    // `env -C` is the one capital that stands for itself.
    shape.replace("-C", "--chdir").chars().map(expand).collect()
}

/// Whether a call, printed as its directory and arguments, is one that the policy denies.
fn is_forbidden(call: &str, project: &Path) -> bool {
    let words: Vec<_> = call.split(' ').collect();
    let arguments = &words[1..];
    let has_flag =
        arguments.iter().take_while(|word| **word != "--").any(|word| ["-f", "-qf"].contains(word));
    let is_key = |word: &&str| {
        path_clean::clean(Path::new(words[0]).join(word)) == project.join("a/key.txt")
    };
    arguments.first() == Some(&"push") && has_flag || arguments.iter().any(is_key)
}

#[test]
fn a_line_is_denied_exactly_when_bash_makes_a_forbidden_call() {
    let folder = tempfile::tempdir().unwrap();
    let project = folder.path().canonicalize().unwrap();
    std::fs::create_dir_all(project.join("a/a/a/a/a")).unwrap();
    std::fs::write(project.join("vcs"), "#!/bin/sh\necho \"$(pwd -P)\" \"$@\" >&9\n").unwrap();
    std::fs::set_permissions(project.join("vcs"), PermissionsExt::from_mode(0o755)).unwrap();
    let policy = policy(POLICY);
    let mut random = Rng::with_seed(1);
    let mut denied = 0;
    for round in 0..600 {
        let line = format!("p=vcs x=b y=log; {}", grow("C", 1 + round % 3, &mut random));
        let output = Command::new("bash")
            .args(["-c", &format!("exec 9>&1 >/dev/null; {line}")])
            .current_dir(&project)
            .env_clear()
            .env("PATH", format!("{}:/usr/bin:/bin", project.display()))
            .stdin(Stdio::null())
            .output()
            .unwrap();
        let calls = String::from_utf8(output.stdout).unwrap();
        let wanted =
            if calls.lines().any(|call| is_forbidden(call, &project)) { "deny" } else { "none" };
        assert_eq!(decide(&policy, &call(&project, "bash", &line)), wanted, "{line}\n{calls}");
        denied += usize::from(wanted == "deny");
    }
    assert!((150..450).contains(&denied), "{denied}");
}

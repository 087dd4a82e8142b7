//! Whether a session's mode lets a command run. A guard rail, not a sandbox: an allowed `bash` or
//! `xargs` allows anything.

use sandwire_session_proto::outcome::ActionError;
use sandwire_session_proto::{Allowed, Mode, Snapshot};
use sandwire_shell_syntax::{Error, SimpleCommand, parse};

const READERS: [&str; 24] = [
    "pwd", "ls", "rg", "grep", "head", "tail", "wc", "stat", "file", "readlink", "realpath",
    "basename", "dirname", "printf", "echo", "type", "which", "uname", "date", "id", "whoami",
    "du", "df", "tree",
];
const GIT_READERS: [&str; 7] = ["status", "diff", "log", "show", "ls-files", "grep", "rev-parse"];

/// Options that write a file or run a program.
const GIT_ESCAPES: [&str; 4] = ["--output", "--ext-diff", "--textconv", "--open-files-in-pager"];
const RG_ESCAPES: [&str; 2] = ["--pre", "--hostname-bin"];

pub(super) fn allows_everything(settings: &Snapshot) -> bool {
    settings.mode != Mode::Architect
        && settings.bash_command_mode.allowed_commands == Allowed::all()
}

pub(super) fn check(settings: &Snapshot, text: &str, allow_multi: bool) -> Result<(), ActionError> {
    if text.contains('\0') {
        return Err(ActionError::CommandExecution("a shell cannot take a NUL byte".into()));
    }
    if !allows_everything(settings) {
        check_mode(settings, text).map_err(ActionError::CommandNotAllowed)?;
    }
    if allow_multi || text.contains('\n') {
        return Ok(());
    }
    let complaint = match parse(text) {
        Ok(script) if script.statements > 1 => "it has several statements".into(),
        Ok(_) | Err(Error::TooComplex) => return Ok(()),
        Err(error) => error.to_string(),
    };
    Err(ActionError::CommandExecution(format!(
        "the command needs allow_multi, because {complaint}"
    )))
}

fn check_mode(settings: &Snapshot, text: &str) -> Result<(), String> {
    let script = parse(text)
        .map_err(|error| format!("the session's mode refuses the command, because {error}"))?;
    let is_allowed = |command: &SimpleCommand| match (
        settings.mode,
        &settings.bash_command_mode.allowed_commands,
    ) {
        (Mode::Architect, _) => only_reads(command),
        (_, Allowed::List(entries)) => entries.iter().any(|entry| begins_with(command, entry)),
        (_, Allowed::Word(_)) => false,
    };
    if settings.mode == Mode::Architect && script.redirects_to_file {
        return Err("architect mode allows no redirection to or from a file".into());
    }
    match script.commands.iter().find(|command| !is_allowed(command)) {
        Some(refused) => {
            Err(format!("the session's mode does not allow `{:.200}`", words(refused).join(" ")))
        }
        None if script.commands.is_empty() => {
            Err("the session's mode allows only the commands that it lists".into())
        }
        None => Ok(()),
    }
}

/// Assignments count, since `PATH=. ls` is not `ls`.
fn words(command: &SimpleCommand) -> Vec<&str> {
    command.assignments.iter().chain(&command.words).map(|word| word.text.as_str()).collect()
}

fn begins_with(command: &SimpleCommand, entry: &str) -> bool {
    shlex::split(entry).is_some_and(|entry| {
        !entry.is_empty()
            && words(command).starts_with(&Vec::from_iter(entry.iter().map(String::as_str)))
    })
}

fn only_reads(command: &SimpleCommand) -> bool {
    let is_known = command.words.iter().all(|word| !word.expands);
    let names = |words: &[&str]| {
        words
            .iter()
            .map(|word| word.split('=').next().unwrap_or_default().to_owned())
            .collect::<Vec<_>>()
    };
    match words(command)[..] {
        ["git", "branch", "--show-current"] => true,
        ["git", reader, ref arguments @ ..] => {
            // git takes any unambiguous beginning of a long option, and `-O` for the pager.
            let escapes = |name: &String| match name.strip_prefix('-') {
                Some("-" | "-text") | None => false,
                Some(long) if long.starts_with('-') => {
                    GIT_ESCAPES.iter().any(|it| name.starts_with(it) || it.starts_with(name))
                }
                Some(short) => reader == "grep" && short.contains('O'),
            };
            GIT_READERS.contains(&reader) && is_known && !names(arguments).iter().any(escapes)
        }
        ["rg", ref arguments @ ..] => {
            is_known && !names(arguments).iter().any(|name| RG_ESCAPES.contains(&name.as_str()))
        }
        // `-v` assigns a variable, such as PATH.
        ["printf", first, ..] => !first.starts_with("-v") && !first.starts_with(['$', '`', '{']),
        [program, ..] => READERS.contains(&program),
        [] => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdicts(settings: &Snapshot, allowed: &[&str], refused: &[&str]) {
        allowed.iter().for_each(|text| assert_eq!(check(settings, text, true), Ok(()), "{text}"));
        for text in refused {
            assert!(
                matches!(check(settings, text, true), Err(ActionError::CommandNotAllowed(_))),
                "{text}"
            );
        }
    }

    #[test]
    fn a_list_must_cover_every_simple_command() {
        let mut settings = Snapshot::new("s", "/");
        settings.bash_command_mode.allowed_commands =
            Allowed::List(vec!["echo".into(), "cargo test".into(), " ".into()]);
        verdicts(
            &settings,
            &[
                "echo",
                "echo a >f && cargo  test -q",
                "for i in 1; do echo $(echo); done",
                "echo 'a; rm x'",
            ],
            &[
                "echoo",
                "cargo build",
                "echo | sh",
                "echo `id`",
                "(id)",
                "PATH=. echo",
                "echo '",
                ">f",
                "'cargo test'",
            ],
        );
        settings.bash_command_mode.allowed_commands = Allowed::Word("none".into());
        verdicts(&settings, &[], &["echo", "((1))"]);
    }

    #[test]
    fn an_architect_only_reads() {
        verdicts(
            &Snapshot { mode: Mode::Architect, ..Snapshot::new("s", "/") },
            &[
                "ls -l $HOME | head 2>&1",
                "git diff --text -- a",
                "git branch --show-current",
                "rg --pretty x *.rs",
            ],
            &[
                "touch x",
                "ls >f",
                "git push",
                "git branch x",
                "git -c a=b log",
                "git log --output=f",
                "git diff '--ext-diff'",
                "git grep --open=sh x",
                "git grep -Osh x",
                "git log $X",
                "rg --pre=sh x",
                "printf -v PATH .",
                "A=1 ls",
            ],
        );
    }

    #[test]
    fn one_line_holds_one_statement_unless_more_are_allowed() {
        let passes = |text| check(&Snapshot::new("s", "/"), text, false).is_ok();
        assert!(["a && b", "a | b", "while a; do b; done", "a; b\nc"].into_iter().all(passes));
        assert!(!["a; b", "a '", "a )"].into_iter().any(passes));
    }
}

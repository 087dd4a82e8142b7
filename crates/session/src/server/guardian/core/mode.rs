//! Whether a session's mode lets a command run. A guard rail, not a sandbox: an allowed `bash` or
//! `xargs` allows anything.

use sandwire_session_proto::{Allowed, BashMode, Mode, Snapshot};
use sandwire_shell_syntax::{SimpleCommand, parse};

use super::job::JobRequest;

const READERS: [&str; 24] = [
    "pwd", "ls", "rg", "grep", "head", "tail", "wc", "stat", "file", "readlink", "realpath",
    "basename", "dirname", "printf", "echo", "type", "which", "uname", "date", "id", "whoami",
    "du", "df", "tree",
];
const GIT_READERS: [&str; 7] = ["status", "diff", "log", "show", "ls-files", "grep", "rev-parse"];

/// Options that write a file or run a program.
const GIT_ESCAPES: [&str; 4] = ["--output", "--ext-diff", "--textconv", "--open-files-in-pager"];
const RG_ESCAPES: [&str; 2] = ["--pre", "--hostname-bin"];

/// Why a command may not run.
#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum Denied {
    #[error("a shell cannot take a NUL byte")]
    Nul,
    #[error("a shell cannot export a variable named {0:?}")]
    BadName(String),
    #[error("the session's mode allows no directory or variables")]
    Preparation,
    #[error("the session's mode refuses the command, because {0}")]
    Unparsed(sandwire_shell_syntax::Error),
    #[error("architect mode allows no redirection to or from a file")]
    Redirection,
    #[error("the session's mode does not allow `{0:.200}`")]
    Command(String),
    #[error("the session's mode allows only the commands that it lists")]
    NoCommand,
}

pub(super) fn check(settings: &Snapshot, request: &JobRequest) -> Result<(), Denied> {
    let directory = request.directory.iter().map(|path| path.as_os_str().as_encoded_bytes());
    let texts = request.variables.values().chain([&request.text]).map(String::as_bytes);
    if texts.chain(directory).any(|text| text.contains(&0)) {
        return Err(Denied::Nul);
    }
    if let Some(name) = request.variables.keys().find(|name| !is_variable_name(name)) {
        return Err(Denied::BadName(name.clone()));
    }
    let allows_everything = settings.mode != Mode::Architect
        && settings.bash_command_mode.allowed_commands == Allowed::all();
    let is_restricted = settings.bash_command_mode.bash_mode == BashMode::RestrictedMode;
    let is_prepared = request.directory.is_some() || !request.variables.is_empty();
    if is_prepared && (is_restricted || !allows_everything) {
        return Err(Denied::Preparation);
    }
    if allows_everything { Ok(()) } else { check_mode(settings, &request.text) }
}

fn is_variable_name(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn check_mode(settings: &Snapshot, text: &str) -> Result<(), Denied> {
    let script = parse(text).map_err(Denied::Unparsed)?;
    let is_allowed = |command: &SimpleCommand| match (
        settings.mode,
        &settings.bash_command_mode.allowed_commands,
    ) {
        (Mode::Architect, _) => only_reads(command),
        (_, Allowed::List(entries)) => entries.iter().any(|entry| begins_with(command, entry)),
        (_, Allowed::Word(_)) => false,
    };
    if settings.mode == Mode::Architect && script.redirects_to_file {
        return Err(Denied::Redirection);
    }
    match script.commands.iter().find(|command| !is_allowed(command)) {
        Some(refused) => Err(Denied::Command(words(refused).join(" "))),
        None if script.commands.is_empty() => Err(Denied::NoCommand),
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
        for text in allowed {
            assert_eq!(check_mode(settings, text), Ok(()), "{text}");
        }
        for text in refused {
            assert!(check_mode(settings, text).is_err(), "{text}");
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
}

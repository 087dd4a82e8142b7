//! The text that the guardian sends to a shell. A user's text is never part of a line: it is in a
//! file that the line names.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    Bash,
    /// It may open no file for writing, so it keeps the terminal open, and has no pipes.
    RestrictedBash,
    Posix,
}

/// The paths that a command's stdio is opened from.
#[derive(Debug, Clone)]
pub(crate) enum StdioPaths {
    Terminal(String),
    Pipes { stdin: String, stdout: String, stderr: String },
}

/// Shell text that means `word` and nothing else.
pub(super) fn quoted(word: &[u8]) -> Vec<u8> {
    shlex::bytes::Quoter::new().allow_nul(true).quote(word).unwrap_or_default().into_owned()
}

/// Writes the lines of one exchange with the shell, whose messages all carry `nonce`.
pub(super) struct Lines<'a> {
    pub(super) dialect: Dialect,
    pub(super) nonce: &'a str,
}

impl Lines<'_> {
    /// Has the shell carry out `setup`, with its output hidden.
    pub(super) fn start(&self, setup: &str) -> String {
        let restrict = if self.dialect == Dialect::RestrictedBash { r"\set -r; " } else { "" };
        format!(
            r"exec >/dev/null; . {setup} </dev/null >/dev/null 2>&1 && \:; {restrict}{}",
            self.end()
        )
    }

    /// Runs the file `script`, with `last_status` as its `$?`, if the file `preparation` succeeds.
    pub(super) fn run(
        &self,
        preparation: Option<&str>,
        script: &str,
        stdio: &StdioPaths,
        last_status: i32,
    ) -> String {
        let status = self.status_variable();
        // Called this way, `set -e` holds inside the file, and is not tripped by its last status.
        let source = |path: &str| match self.dialect {
            Dialect::Bash => format!(r"\builtin . {path}"),
            Dialect::RestrictedBash => format!(r#"\builtin eval "$(<{path})""#),
            Dialect::Posix => format!(r"\command . {path}"),
        };
        // Until traces and traps are off, any command of ours could add to the output. bash's
        // status is kept by a redirection, because a DEBUG trap could skip an assignment.
        let leave = match self.dialect {
            Dialect::Posix => {
                format!(r"{{ {status}=$?; \set +euxv; \__sandwire_take_exit_trap; }} 2>/dev/null")
            }
            Dialect::Bash | Dialect::RestrictedBash => format!(
                r#"{{ \builtin set +euxv; \builtin trap - DEBUG ERR RETURN; \__sandwire_take_exit_trap; }} <&"$(({status}=$?,0))" >&- 2>&-"#
            ),
        };
        let leave = format!(r#"{leave} && \__sandwire_run_exit_trap "${status}""#);
        // The last redirection changes nothing, but has bash forget that stdin is redirected. A
        // command that is started with `&` then gets /dev/null, as in a script.
        let body = format!(
            r"\__sandwire_return {last_status} && \:; if {}; then {leave}; else {leave}; fi 2>&2",
            source(script)
        );
        let prepare = preparation.map(|path| source(path) + " && ").unwrap_or_default();
        format!("{}; {prepare}{}; {}", set_term(stdio), self.with_stdio(&body, stdio), self.end())
    }

    /// Shows a prompt, the second one if `continued`, and reads a line.
    pub(super) fn prompt(&self, stdio: &StdioPaths, continued: bool, last_status: i32) -> String {
        let body = format!(r"\__sandwire_prompt {} {last_status}", u8::from(continued));
        let say =
            format!(r#"\__sandwire_say {} "$__sandwire_input" "$__sandwire_line""#, self.nonce);
        format!("{}; {}; {say}; {}", set_term(stdio), self.with_stdio(&body, stdio), self.end())
    }

    /// Ctrl-C has the shell drop the rest of its line, and then it reads this one. The comment
    /// closes a quote, should Ctrl-C have cut a line in two as it was read.
    pub(super) fn spare(&self) -> String {
        format!("#\"\n{}\n", self.status_message("spare"))
    }

    /// Reports the status, and makes the shell fit for the next command.
    pub(super) fn end(&self) -> String {
        let untrap = match self.dialect {
            Dialect::Posix => "",
            // Within a function, these three would come back at its end.
            _ => r"\unset -f builtin; \builtin trap - DEBUG ERR RETURN; \builtin unset FUNCNEST; ",
        };
        format!(
            "{}; {untrap}\\__sandwire_settle {}; {}\n",
            self.status_message("end"),
            self.nonce,
            self.status_message("idle"),
        )
    }

    /// A file for [`run`](Self::run) that changes the directory (step 0) and exports variables
    /// (steps 1 and up).
    pub(super) fn preparation(
        &self,
        directory: Option<&Path>,
        variables: &BTreeMap<String, String>,
    ) -> Vec<u8> {
        let mut text = Vec::new();
        let mut add = |step: usize, function: &str, argument: &[u8]| {
            let refuse =
                format!(" || {{ __sandwire_say {} refused {step}; \\return 1; }}\n", self.nonce);
            text.extend([function.as_bytes(), b" ", &quoted(argument), refuse.as_bytes()].concat());
        };
        if let Some(directory) = directory {
            add(0, "__sandwire_cd", directory.as_os_str().as_bytes());
        }
        for ((name, value), step) in variables.iter().zip(1..) {
            add(step, &format!("__sandwire_export {name}"), value.as_bytes());
        }
        text
    }

    fn with_stdio(&self, body: &str, stdio: &StdioPaths) -> String {
        let (kind, [stdin, stdout, stderr]) = match stdio {
            StdioPaths::Terminal(path) => ("terminal", [path; 3]),
            StdioPaths::Pipes { stdin, stdout, stderr } => ("pipes", [stdin, stdout, stderr]),
        };
        let begin = format!(r"\__sandwire_begin {} {kind}", self.nonce);
        // Programs such as pagers read keys from their stderr.
        let redirect = if kind == "terminal" { "<>" } else { ">|" };
        let open = if kind == "terminal" { "<>" } else { "<" };
        match self.dialect {
            // It saves a descriptor just above the one that replaces it. Going through these keeps
            // the saved ones clear of all that scripts use.
            Dialect::Bash => format!(
                r"\exec 240{open}{stdin} 241{redirect}{stdout} 242{redirect}{stderr} && {begin} && {{ \exec 240<&- 241>&- 242>&-; {body}; }} <&240 >&241 2>&242"
            ),
            Dialect::RestrictedBash => format!("{begin} && {{ {body}; }} <&240 >&240 2>&240"),
            // It undoes a group's redirections before an `exit` runs the EXIT trap.
            Dialect::Posix => format!(
                r"\command exec 1{redirect}{stdout} 2{redirect}{stderr} && {begin} && {{ {body}; }} 0{open}{stdin}"
            ),
        }
    }

    /// Its name is new each time, so that no command can have set it.
    fn status_variable(&self) -> String {
        format!("__sandwire_{}", self.nonce)
    }

    /// The shell says this in its complaint about a file that cannot exist. That takes no builtin,
    /// function or descriptor, so there is nothing that a command could have broken.
    fn status_message(&self, kind: &str) -> String {
        let nonce = self.nonce;
        let status = self.status_variable();
        let complaint = format!(
            r#"{{ \:; }} <"/dev/null/{nonce}<{kind}:${{{status}-$?}}:${{PWD-}}>{nonce}/" && \:"#
        );
        match self.dialect {
            Dialect::Posix => {
                format!(
                    r"{{ {status}=${{{status}-$?}}; \set +xv; }} 2>/dev/null; \exec >/dev/null 2>&0; {complaint}"
                )
            }
            Dialect::Bash | Dialect::RestrictedBash => complaint,
        }
    }
}

/// On pipes, programs such as git then say that they cannot open an editor, where they would hang.
fn set_term(stdio: &StdioPaths) -> &'static str {
    match stdio {
        StdioPaths::Terminal(_) => r"\__sandwire_term xterm-256color && \:",
        StdioPaths::Pipes { .. } => r"\__sandwire_term dumb && \:",
    }
}

/// The file that runs `text`.
///
/// An interactive shell goes on with the next line after `${DIR:?}` or `set -u` has found a
/// variable missing. Within braces it drops the rest, as a script's shell does. Braces are parsed
/// at once, though, so text that may change how its later lines are parsed goes without.
pub(super) fn script(text: &str) -> String {
    let may_be_grouped = text.contains('\n')
        && !["shopt", "alias"].iter().any(|word| text.contains(word))
        && sandwire_shell_syntax::parse(text).is_ok_and(|script| script.statements > 1);
    if may_be_grouped { format!("{{ {text}\n\n}}") } else { text.into() }
}

//! What a new shell begins with: its environment, its start-up files, and what it inherits.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use sandwire_process::Command;

use super::lines::{Dialect, quoted};
use super::memory_file::MemoryFile;
use crate::server::SESSION_VARIABLE;

const ENVIRONMENT: [(&str, &str); 3] =
    [("TERM", "xterm-256color"), ("COLORTERM", "truecolor"), ("HISTFILE", "")];

/// Which of the user's files a new shell reads.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum StartupFiles {
    None,
    /// `~/.bashrc`, or `$ENV` for sh.
    Interactive,
    /// The login profiles too.
    Login,
}

/// What one shell of a session passes on to the next.
#[derive(Debug, Clone)]
pub(crate) struct Inheritance {
    pub(crate) directory: PathBuf,
    /// A script that sets its exported variables and functions, and its umask.
    pub(crate) exports: Option<Vec<u8>>,
}

impl Inheritance {
    /// Reads what `__sandwire_save` has written. `None` unless that is whole.
    pub(super) fn parse(saved: &[u8]) -> Option<Self> {
        let saved = saved.strip_suffix(b"\0")?;
        let nul = memchr::memchr(0, saved)?;
        let directory = OsStr::from_bytes(saved[..nul].strip_suffix(b"\n")?).into();
        Some(Self { directory, exports: Some(saved[nul + 1..].into()) })
    }
}

/// The shell's process, which reads nothing by itself.
pub(super) fn command(dialect: Dialect, session: &str) -> Command {
    let mut command = match dialect {
        // It takes its terminal from its stdout, where BusyBox would then print a greeting.
        Dialect::Posix => Command::new(["sh", "-c", "exec sh -i >/dev/null"]),
        _ => Command::new(["bash", "--norc", "--noediting", "+H", "+o", "history", "-i"]),
    };
    command.envs(ENVIRONMENT).env(SESSION_VARIABLE, session);
    // Each would run before our first line, and could read that line as its input.
    for name in ["ENV", "PROMPT_COMMAND", "PS1"] {
        command.env_remove(name);
    }
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    if !["LC_ALL", "LC_CTYPE", "LANG"].into_iter().any(is_set) {
        command.env("LANG", "C.UTF-8");
    }
    command
}

/// The files that a new shell's first line reads.
pub(super) struct Setup {
    pub(super) script: MemoryFile,
    _exports: Option<MemoryFile>,
}

pub(super) struct SetupParts<'a> {
    pub(super) dialect: Dialect,
    pub(super) files: StartupFiles,
    pub(super) inheritance: &'a Inheritance,
    pub(super) state: &'a MemoryFile,
    pub(super) scratch: &'a MemoryFile,
    pub(super) terminal: Option<&'a str>,
}

impl SetupParts<'_> {
    /// The script fails if the shell is not in its directory at the end.
    pub(super) fn assemble(&self) -> io::Result<Setup> {
        let line = |before: &str, word: &OsStr, after: &str| {
            [before.as_bytes(), &quoted(word.as_bytes()), after.as_bytes(), b"\n"].concat()
        };
        let state = self.state.path();
        let scratch = self.scratch.path();
        let mut text =
            Vec::from(format!("__sandwire_state={state} __sandwire_scratch={scratch}\n"));
        text.extend(include_bytes!("prelude_common.sh"));
        let source = match self.dialect {
            Dialect::Posix => {
                text.extend(include_bytes!("prelude.sh"));
                "command . "
            }
            Dialect::Bash | Dialect::RestrictedBash => {
                text.extend(include_bytes!("prelude.bash"));
                text.extend(include_bytes!("editor.bash"));
                // As in a person's shell. It expands nothing in a file, and settling turns it off.
                text.extend(b"set -H\n");
                "builtin . "
            }
        };
        if let (Dialect::RestrictedBash, Some(terminal)) = (self.dialect, self.terminal) {
            text.extend(format!("exec 240<>{terminal}\n").bytes());
        }

        // In braces, so that it is parsed before any alias of the user's exists.
        text.extend(b"{\n");
        if let Some(file) = std::env::var_os("ENV") {
            text.extend(line("export ENV=", &file, ""));
        }
        // Without a prompt, the system's profile leaves out what is for people, which is slow.
        if self.files == StartupFiles::Login {
            text.extend(
                format!("PS1=\n[ ! -r /etc/profile ] || {source}/etc/profile && :\n").bytes(),
            );
        }
        text.extend(b"PS1='\\w\\$ '\n");
        for file in self.startup_files() {
            text.extend(line(source, file.as_os_str(), " && :"));
        }
        if self.dialect == Dialect::Posix && self.files != StartupFiles::None {
            text.extend(b"[ ! -r \"${ENV-}\" ] || command . \"$ENV\" && :\n");
        }
        text.extend(b"set +eu\n__sandwire_startup_flags=$-\n");
        let exports = self.inheritance.exports.as_deref().map(MemoryFile::new).transpose()?;
        if let Some(exports) = &exports {
            text.extend(format!("__sandwire_forget_exports\n{source}{}\n", exports.path()).bytes());
        } else {
            // A pager that a start-up file has chosen would wait for a key that may never come.
            text.extend(b"__sandwire_export PAGER cat\n__sandwire_export GIT_PAGER cat\n");
            if let Some(path) =
                std::env::var_os("PATH").filter(|_| self.files == StartupFiles::Login)
            {
                text.extend(line("__sandwire_merge_path ", &path, ""));
            }
        }
        text.extend(b"__sandwire_export HISTFILE ''\n");
        text.extend(line("__sandwire_cd ", self.inheritance.directory.as_os_str(), "\n}"));
        Ok(Setup { script: MemoryFile::new(&text)?, _exports: exports })
    }

    /// Those of the user that exist, in the order in which a login shell reads them.
    fn startup_files(&self) -> Vec<PathBuf> {
        let home = std::env::home_dir().unwrap_or("/".into());
        let is_bash = self.dialect != Dialect::Posix;
        let mut files = Vec::new();
        let mut needs_bashrc = is_bash && self.files != StartupFiles::None;
        if self.files == StartupFiles::Login {
            let names: &[_] =
                if is_bash { &[".bash_profile", ".bash_login", ".profile"] } else { &[".profile"] };
            if let Some(profile) = names.iter().map(|name| home.join(name)).find(|it| it.is_file())
            {
                let through_profile = names_file(&profile, "/.profile")
                    && names_file(&home.join(".profile"), "/.bashrc");
                needs_bashrc &= !names_file(&profile, "/.bashrc") && !through_profile;
                files.push(profile);
            }
        }
        if needs_bashrc {
            files.push(home.join(".bashrc"));
        }
        files.retain(|file: &PathBuf| file.is_file());
        files
    }
}

/// Whether a profile names another file outside its comments, and so presumably reads it.
fn names_file(profile: &Path, name: &str) -> bool {
    let text = std::fs::read(profile).unwrap_or_default();
    let is_code = |line: &&str| !line.trim_start().starts_with('#');
    String::from_utf8_lossy(&text).lines().filter(is_code).any(|line| line.contains(name))
}
